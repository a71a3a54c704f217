// Package agent wires a server, a client and the HTTP API into one process.
package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/weirflow/weir/agent/http"
	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/structs"
)

// RunHelperIfAsked must be the first call of main: the supervisor of tasks is this same binary.
// In such a process it does not return.
func RunHelperIfAsked() { client.RunSupervisorIfAsked() }

// Agent is a running agent.
type Agent struct {
	config   Config
	httpAddr string
	server   *server.Server
	client   *client.Client
	ready    atomic.Bool

	// closers undo the start, and are called last to first.
	closers []func() error
	stop    sync.Once
	stopErr error
}

// Start returns once a leader serves and the node is ready. ctx bounds only the start.
// If it fails, nothing is left open, and the tasks of an earlier run are left alone.
func Start(ctx context.Context, c Config) (*Agent, error) {
	c, err := c.complete()
	if err != nil {
		return nil, err
	}
	a := &Agent{config: c}
	if err := a.start(ctx); err != nil {
		cleanup, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
		defer cancel()
		return nil, errors.Join(err, a.close(cleanup, c.DataDir == ""))
	}
	return a, nil
}

// abortTimeout bounds the clean-up after a failed start.
const abortTimeout = 5 * time.Second

func (a *Agent) start(ctx context.Context) error {
	id, err := a.claimID()
	if err != nil {
		return err
	}
	// The ports come before the data, so that the commonest failure is quick and changes nothing.
	httpPort, err := a.listen("HTTP", a.config.HTTPAddr)
	if err != nil {
		return err
	}
	rpcPort, err := a.listen("RPC", a.config.RPCAddr)
	if err != nil {
		return err
	}

	a.server, err = server.Start(server.Config{
		ID: id, DataDir: a.folder(serverDir), Listener: rpcPort, Labels: view.Labels,
		Retention: a.config.Retention, Logger: a.config.Logger.Named("server"),
	})
	if err != nil {
		return err
	}
	a.closers = append(a.closers, a.server.Shutdown)

	// The node comes before the API, so that even the first request can read its logs.
	if err := a.startClient(structs.NodeID(id)); err != nil {
		return err
	}
	a.httpAddr = httpPort.Addr().String()
	api := http.Serve(httpPort, http.Config{Servers: a.server.Methods(), Health: a.health, Logger: a.config.Logger.Named("http")})
	a.closers = append(a.closers, api.Close)

	// A node is ready only once a leader has registered it.
	select {
	case <-a.client.Ready():
		a.ready.Store(true)
		return nil
	case <-a.server.Done():
		return a.server.Err()
	case <-ctx.Done():
		return fmt.Errorf("waiting for a leader and for the node: %w", ctx.Err())
	}
}

func (a *Agent) claimID() (string, error) {
	if a.config.DataDir == "" {
		return uuid.NewString(), nil
	}
	unlock, err := lockDataDir(a.config.DataDir)
	if err != nil {
		return "", err
	}
	a.closers = append(a.closers, unlock)
	return loadID(a.config.DataDir)
}

// folder is a part of the data folder, or empty if there is none.
func (a *Agent) folder(name string) string {
	if a.config.DataDir == "" {
		return ""
	}
	return filepath.Join(a.config.DataDir, name)
}

func (a *Agent) listen(what, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the %s port: %w", what, err)
	}
	a.closers = append(a.closers, func() error {
		_ = listener.Close() // If the start got far enough, its server has closed it.
		return nil
	})
	return listener, nil
}

func (a *Agent) health() error {
	if err := a.server.Health(); err != nil {
		return err
	}
	if !a.ready.Load() {
		return errors.New("the node is not ready")
	}
	return nil
}

// HTTPAddr is the host:port of the HTTP API.
func (a *Agent) HTTPAddr() string { return a.httpAddr }

// RPCAddr is the host:port of the RPC port.
func (a *Agent) RPCAddr() string { return a.server.Addr() }

// Name is the node's name.
func (a *Agent) Name() string { return a.config.Name }

// Drivers are those that the node runs tasks with.
func (a *Agent) Drivers() []string { return a.client.Drivers() }

// RunsImages is false when raw_exec is only a fallback, which runs no template that has an image.
func (a *Agent) RunsImages() bool { return a.client.RunsImages() }

// Done closes when the agent can serve no longer: after Shutdown, or after a fault, which Shutdown then returns.
func (a *Agent) Done() <-chan struct{} { return a.server.Done() }

// Shutdown stops the node's tasks, records their ends, and closes everything. Further calls return the same.
func (a *Agent) Shutdown(ctx context.Context) error {
	a.stop.Do(func() {
		// After a fault no end could be recorded, so durable tasks run on for the next agent to find.
		fault := a.server.Err()
		a.stopErr = errors.Join(fault, a.close(ctx, fault == nil || a.config.DataDir == ""))
	})
	return a.stopErr
}

func (a *Agent) close(ctx context.Context, stopTasks bool) error {
	a.ready.Store(false)
	var errs []error
	if a.client != nil && stopTasks {
		errs = append(errs, a.client.Shutdown(ctx))
	} else if a.client != nil {
		a.client.Detach()
	}
	for _, closer := range slices.Backward(a.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}
