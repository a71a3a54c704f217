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
	"github.com/weirflow/weir/structs"
)

// The values of imagePullPolicy.
const (
	pullAlways       = "Always"
	pullIfNotPresent = "IfNotPresent"
	pullNever        = "Never"
)

// localImage is what matters of an image that the engine has.
type localImage struct {
	id, user, dir string
	hasCommand    bool
}

// image returns a job's image, pulled first if its policy says so.
func (d *dockerDriver) image(ctx context.Context, engine *traits, job *driver.Job) (localImage, error) {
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
	found, err := d.lookUp(ctx, given)
	if err != nil {
		return localImage{}, err
	}
	policy := pull.Policy
	if policy == "" {
		policy = defaultPolicy(engine, name, found)
	}
	if policy == pullAlways || found == nil && policy != pullNever {
		logins, err := credentials(pull.Configs, name)
		if err == nil {
			err = d.pull(ctx, name, logins, job.ReportWait)
		}
		if err != nil {
			return localImage{}, d.failure(fmt.Sprintf("cannot pull the image %q", given), err)
		}
		found, err = d.lookUp(ctx, name.String())
		if err != nil {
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

// lookUp returns nil if the engine lacks the image.
func (d *dockerDriver) lookUp(ctx context.Context, name string) (*image.InspectResponse, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := d.api.ImageInspect(ctx, name)
	if errdefs.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, d.failure(fmt.Sprintf("looking for the image %q", name), err)
	}
	return &answer.InspectResponse, nil
}

// defaultPolicy is Kubernetes', except that an image which was built or tagged here is not replaced by a stranger of its name.
func defaultPolicy(engine *traits, name reference.Named, found *image.InspectResponse) string {
	if tagged, ok := name.(reference.Tagged); !ok || tagged.Tag() != "latest" {
		return pullIfNotPresent
	}
	// Podman gives every image a digest for each of its names, but keeps what it builds under this one.
	if found != nil && engine.podman && reference.Domain(name) == "localhost" {
		return pullIfNotPresent
	}
	isOrigin := func(digest string) bool {
		repository, _, _ := strings.Cut(digest, "@")
		return repository == name.Name() || repository == reference.FamiliarName(name)
	}
	if found != nil && !slices.ContainsFunc(found.RepoDigests, isOrigin) {
		return pullIfNotPresent
	}
	return pullAlways
}
