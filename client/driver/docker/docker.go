// Package docker runs tasks as containers, through the Docker Engine API of Docker or Podman.
//
// Start with Prepare in sandbox.go, which gets the image, stages the files and makes the container. process.go then follows it
// to its end, and export.go reads its outputs. reattach.go finds it again after a supervisor's death.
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
	"github.com/weirflow/weir/client/image/pulls"
	"github.com/weirflow/weir/structs"
)

const (
	// callTimeout is long enough for a busy engine, so that only a frozen one exceeds it.
	callTimeout = 2 * time.Minute
	// outageTimeout is long enough for an engine to restart. outageRetry is the pause between tries of a removal or an unpause meanwhile.
	outageTimeout = 30 * time.Second
	outageRetry   = 2 * time.Second
)

var Kind = driver.Kind{
	Name:       "docker",
	Runs:       structs.Images,
	FindEngine: func(ctx context.Context, getenv func(string) string) (string, error) { return find(ctx, getenv, "/") },
	PingEngine: ping,
	Secrets:    pulls.Passwords,
	New:        New,
}

type dockerDriver struct {
	// The engine must see Setup.Dir at the same path. The folder above it is the node's, and is closed to other users.
	driver.Setup
	api   *client.Client
	pulls pulls.Group
	// uid is the agent's user.
	uid           int
	outageTimeout time.Duration

	// pausing is taken only through lockPauses and preventPauses.
	pausing sync.RWMutex

	mu         sync.Mutex
	cachedInfo *engineInfo
	// openFolders has the folders of the sandboxes that are not closed.
	openFolders map[string]bool
	networks    map[structs.AllocationID]*sharedNetwork
}

// New returns a driver that is also a driver.Reattacher. It does not call the engine yet.
func New(setup driver.Setup) (driver.Driver, error) {
	api, err := connect(setup.Engine)
	if err != nil {
		return nil, err
	}
	if setup.Dir, err = filepath.Abs(setup.Dir); err != nil {
		return nil, err
	}
	return &dockerDriver{
		Setup:         setup,
		api:           api,
		uid:           os.Geteuid(),
		outageTimeout: outageTimeout,
		openFolders:   map[string]bool{},
		networks:      map[structs.AllocationID]*sharedNetwork{},
	}, nil
}

// call makes a request about a container. Stopping the task does not cancel it, so that its effect is always known.
func call[Options, Result any](method func(context.Context, string, Options) (Result, error), id string, options Options) (Result, error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	return method(ctx, id, options)
}

// isUnreachable reports whether an error means that the engine did not answer, as opposed to refusing.
func isUnreachable(err error) bool {
	// The client wraps a failure to dial, but passes on that of a connection which was already open.
	_, broke := errors.AsType[*url.Error](err)
	return client.IsErrConnectionFailed(err) || errors.Is(err, context.DeadlineExceeded) || broke && !errors.Is(err, context.Canceled)
}

// wrapError adds to an engine's error what the driver was doing.
func (d *dockerDriver) wrapError(doing string, err error) error {
	if isUnreachable(err) {
		return driver.NodeFault(fmt.Errorf("%s: the container engine at %s does not answer", doing, d.Engine))
	}
	return fmt.Errorf("%s: %s", doing, engineMessage(err))
}

func (d *dockerDriver) inspect(id string) (container.InspectResponse, error) {
	answer, err := call(d.api.ContainerInspect, id, client.ContainerInspectOptions{})
	return answer.Container, err
}

// remove kills a container if need be, and removes it with the volumes that its image asked for.
// If the engine is unreachable it fails, but keeps trying in the background for as long as this process lives.
func (d *dockerDriver) remove(id string) error {
	_, err := call(d.api.ContainerRemove, id, client.ContainerRemoveOptions{Force: true, RemoveVolumes: true})
	if err == nil || errdefs.IsNotFound(err) {
		return nil
	}
	if isUnreachable(err) {
		time.AfterFunc(outageRetry, func() { _ = d.remove(id) }) // Only the first failure is reported.
	}
	return d.wrapError("removing the container", err)
}
