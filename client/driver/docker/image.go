package docker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/containerd/errdefs"
	"github.com/distribution/reference"
	"github.com/moby/moby/api/types/image"
	"github.com/moby/moby/client"
	"github.com/moby/moby/client/pkg/versions"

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
		policy = pulls.DefaultPolicy(name, false)
		// Only now is it worth asking where the image came from, which may take a request to its registry.
		if policy == pulls.Always && found != nil {
			policy = pulls.DefaultPolicy(name, !d.wasPulled(ctx, info, name, found, pull.Configs))
		}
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

// wasPulled reports whether an image came from the repository in its name, as opposed to being built or tagged on this machine.
func (d *dockerDriver) wasPulled(ctx context.Context, info *engineInfo, name reference.Named, found *image.InspectResponse, configs []string) bool {
	// Podman and containerd give every image a digest for each of its names, so there a digest proves nothing.
	switch {
	case info.podman && reference.Domain(name) == "localhost":
		return false
	case info.containerdStore && versions.LessThan(d.api.ClientVersion(), identityVersion):
		return d.registryHas(ctx, name, found.ID, configs)
	case info.containerdStore:
		return found.Identity != nil && slices.ContainsFunc(found.Identity.Pull, func(from image.PullIdentity) bool { return isRepository(from.Repository, name) })
	}
	return slices.ContainsFunc(found.RepoDigests, func(digest string) bool {
		repository, _, _ := strings.Cut(digest, "@")
		return repository == name.Name() || repository == reference.FamiliarName(name)
	})
}

// identityVersion is the first version of the API that says where an image in containerd's store was pulled from.
const identityVersion = "1.53"

// isRepository reports whether an origin that containerd has recorded is that of a name. It records no port.
func isRepository(origin string, name reference.Named) bool {
	host := (&url.URL{Host: reference.Domain(name)}).Hostname()
	return origin == name.Name() || origin == host+"/"+reference.Path(name)
}

// registryHas reports whether a name's repository has an image. If in doubt it says no, which keeps the image that the node has.
func (d *dockerDriver) registryHas(ctx context.Context, name reference.Named, digest string, configs []string) bool {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	logins, _ := pulls.Logins(configs, name) // Without them, a public repository still answers.
	headers, _ := loginHeaders(logins)
	return slices.ContainsFunc(headers, func(header string) bool {
		_, err := d.api.DistributionInspect(ctx, name.Name()+"@"+digest, client.DistributionInspectOptions{EncodedRegistryAuth: header})
		return err == nil
	})
}
