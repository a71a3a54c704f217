// Package docker runs tasks as containers, through the Docker Engine API of Docker or Podman.
package docker

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

const (
	// callTimeout tells a frozen engine from a busy one.
	callTimeout = 2 * time.Minute
	// outageAllowed is long enough for an engine to restart.
	outageAllowed = 30 * time.Second
	removeEvery   = 2 * time.Second
)

// Kind declares the docker driver.
var Kind = driver.Kind{
	Name:       "docker",
	Runs:       structs.Images,
	FindEngine: Find,
	Secrets:    pullPasswords,
	New:        New,
}

type dockerDriver struct {
	driver.Setup
	api   *client.Client
	pulls pulls
	// uid is the agent's user.
	uid    int
	outage time.Duration

	// pausing is taken through lockPauses and holdOffPauses.
	pausing sync.RWMutex

	mu    sync.Mutex
	known *traits
	// open has the folders of the sandboxes that are not closed.
	open     map[string]bool
	networks map[structs.AllocationID]*sharedNetwork
}

// New returns a driver that is also a driver.Reattacher. It does not call the engine yet.
func New(setup driver.Setup) (driver.Driver, error) {
	api, err := connect(setup.Engine)
	if err != nil {
		return nil, err
	}
	setup.Dir, err = filepath.Abs(setup.Dir)
	if err != nil {
		return nil, err
	}
	return &dockerDriver{
		Setup:    setup,
		api:      api,
		uid:      os.Geteuid(),
		outage:   outageAllowed,
		open:     map[string]bool{},
		networks: map[structs.AllocationID]*sharedNetwork{},
	}, nil
}

// call makes a request about a container. Stopping the task does not cancel it, so that its effect is always known.
func call[Options, Result any](method func(context.Context, string, Options) (Result, error), id string, options Options) (Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return method(ctx, id, options)
}

func isSilence(err error) bool {
	// The client wraps a failure to dial, but passes on that of a connection which was already open.
	_, broke := errors.AsType[*url.Error](err)
	return client.IsErrConnectionFailed(err) || errors.Is(err, context.DeadlineExceeded) || broke && !errors.Is(err, context.Canceled)
}

func (d *dockerDriver) failure(doing string, err error) error {
	if isSilence(err) {
		return fmt.Errorf("%s: the container engine at %s does not answer", doing, d.Engine)
	}
	return fmt.Errorf("%s: %s", doing, reason(err))
}

func (d *dockerDriver) inspect(id string) (container.InspectResponse, error) {
	answer, err := call(d.api.ContainerInspect, id, client.ContainerInspectOptions{})
	return answer.Container, err
}

// remove kills a container if need be, and removes it with the volumes that its image asked for.
// If the engine is away it fails, and goes on trying for as long as this process lives.
func (d *dockerDriver) remove(id string) error {
	_, err := call(d.api.ContainerRemove, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if err == nil || errdefs.IsNotFound(err) {
		return nil
	}
	if isSilence(err) {
		time.AfterFunc(removeEvery, func() { _ = d.remove(id) }) // the first failure was reported
	}
	return d.failure("removing the container", err)
}
