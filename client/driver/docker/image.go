package docker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/image"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/structs"
)

// localImage is what the driver needs to know of an image that the engine has.
type localImage struct {
	id, user, dir string
	hasCommand    bool
}

// ensureImage returns a job's image, and pulls it first if its policy says so.
func (d *dockerDriver) ensureImage(ctx context.Context, info *engineInfo, job *driver.Job) (localImage, error) {
	given := job.Task.Image
	if given == "" {
		return localImage{}, errors.New("the docker driver needs `image`")
	}
	name, err := reference.ParseDockerRef(given)
	if err != nil {
		return localImage{}, fmt.Errorf("the image name %q is not valid: %w", given, err)
	}
	var pull structs.Pull
	if job.Task.Pull != nil {
		pull = *job.Task.Pull
	}
	found, err := d.inspectImage(ctx, given)
	if err != nil {
		return localImage{}, err
	}
	policy := pull.Policy
	if policy == "" {
		policy = pulls.DefaultPolicy(name, isLocal(info, name, found))
	}
	if policy == pulls.Always || found == nil && policy != pulls.Never {
		logins, err := pulls.Logins(pull.Configs, name)
		if err == nil {
			err = d.pull(ctx, name, logins, job.ReportWait)
		}
		if err != nil {
			return localImage{}, d.wrapError(fmt.Sprintf("cannot pull the image %q", given), err)
		}
		if found, err = d.inspectImage(ctx, name.String()); err != nil {
			return localImage{}, err
		}
	}
	if found == nil {
		return localImage{}, fmt.Errorf("the image %q is not on the node, and imagePullPolicy is %s", given, policy)
	}
	local := localImage{id: found.ID}
	if config := found.Config; config != nil {
		local.user, local.dir, local.hasCommand = config.User, config.WorkingDir, len(config.Entrypoint)+len(config.Cmd) > 0
	}
	return local, nil
}

// inspectImage returns nil if the engine lacks the image.
func (d *dockerDriver) inspectImage(ctx context.Context, name string) (*image.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := d.api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, d.wrapError(fmt.Sprintf("looking for the image %q", name), err)
	}
	return &answer.InspectResponse, nil
}

// isLocal reports whether an image was built or tagged on this machine.
func isLocal(info *engineInfo, name reference.Named, found *image.InspectResponse) bool {
	// Podman gives every image a digest for each of its names, so what it has built shows only by the domain localhost.
	if found != nil && info.podman && reference.Domain(name) == "localhost" {
		return true
	}
	// An image that was pulled has a digest from its repository.
	isOrigin := func(digest string) bool {
		repository, _, _ := strings.Cut(digest, "@")
		return repository == name.Name() || repository == reference.FamiliarName(name)
	}
	return found != nil && !slices.ContainsFunc(found.RepoDigests, isOrigin)
}
