// Package agent wires a server, a client and the HTTP API into one process.
// Start with Config, and then Agent.start, which opens the parts in order.
package agent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/weirflow/weir/agent/http"
	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// RunSupervisorIfAsked must be the first call of main: the supervisor of tasks is this same binary.
// In such a process it does not return.
func RunSupervisorIfAsked() { client.RunSupervisorIfAsked() }

type Agent struct {
	config Config
	// nodeKey is the secret from which the node's ID derives.
	nodeKey string
	// scratch is the temporary folder of an agent that has no data folder.
	scratch string
	// keys is nil without TLS.
	keys                        *certs.Keys
	httpAddr, rpcAddr, serfAddr string
	owner                       http.Owner
	// An agent has either a server, or in remote a connection to other agents' servers. client is nil if it runs no tasks.
	server *server.Server
	remote *transport.Servers
	client *client.Client

	// memory is shared by the HTTP API and the server.
	memory *memory.Budget

	// closers close what start has opened, and are called in reverse order.
	closers []func() error
	stop    sync.Once
	stopErr error
}

// Start returns once the ports are open, and under Dev once a leader serves and the node is ready. ctx bounds only the start.
// If it fails, nothing is left open, and the tasks of an earlier run are left alone.
func Start(ctx context.Context, c Config) (*Agent, error) {
	c, err := c.complete()
	if err != nil {
		return nil, err
	}
	a := &Agent{config: c, memory: memory.NewBudget(int(debug.SetMemoryLimit(-1)))}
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
	if err := a.loadTLS(); err != nil {
		return err
	}
	if err := a.openDataDir(); err != nil {
		return err
	}
	// The ports come before the data, so that the most common failure, a port in use, is quick and changes nothing.
	port, err := a.listen("HTTP", a.config.HTTPAddr)
	if err != nil {
		return err
	}
	if err := a.chooseOwnerCheck(); err != nil {
		return err
	}
	if a.config.Server {
		if err := a.startServer(); err != nil {
			return err
		}
	}
	// The node comes before the API, so that even the first request can read its logs.
	if a.config.Client {
		if err := a.startClient(); err != nil {
			return err
		}
	}
	a.startHTTP(port)
	if !a.config.Dev {
		return nil
	}
	// A node is ready only once a leader has registered it.
	select {
	case <-a.client.Ready():
		return nil
	case <-a.server.Done():
		return a.server.Err()
	case <-ctx.Done():
		return fmt.Errorf("waiting for a leader and for the node: %w", ctx.Err())
	}
}

// expiryNotice is how long before its certificate expires an agent begins to warn.
const expiryNotice = 30 * 24 * time.Hour

func (a *Agent) loadTLS() (err error) {
	if a.config.TLSDir == "" {
		return nil
	}
	if a.keys, err = certs.Load(a.config.TLSDir, a.config.Server); err != nil {
		return err
	}
	if a.keys.OfServer() && !a.config.Server {
		a.config.Logger.Warn("this client has the servers' certificate, with which whoever reads it can take over the cluster")
	}
	if time.Until(a.keys.Expires()) < expiryNotice {
		a.config.Logger.Warn("the certificate expires soon; `weir tls renew` issues new ones", "at", a.keys.Expires())
	}
	return nil
}

func (a *Agent) startHTTP(port net.Listener) {
	c := http.Config{
		Servers: a.remote, Version: a.config.Version, Health: a.health, NeedsToken: a.config.ACL, Hosts: a.config.AllowHosts, Logger: a.config.Logger.Named("http"),
		Exposed: !boundAt(port).Addr().IsLoopback(), Owner: a.owner, Insecure: a.config.Insecure, Metrics: a.newMetrics(), Problems: a.problems,
		Memory: a.memory,
	}
	if a.server != nil {
		c.Servers = a.server.Methods()
	}
	if a.keys != nil {
		c.TLS = a.keys.HTTP()
	}
	if host, err := os.Hostname(); err == nil && c.Exposed {
		c.Hosts = append(slices.Clone(c.Hosts), host)
	}
	a.httpAddr = port.Addr().String()
	a.closers = append(a.closers, http.Serve(port, c).Close)
}

// health returns nil if the agent can reach a leader and its node, if it has one, is registered and has no problem.
// A server is not failed for its node's problems, or a load balancer would drop every server of a busy cluster.
func (a *Agent) health() (err error) {
	if a.server != nil {
		err = a.server.Health()
	} else {
		err = a.remote.Health()
	}
	if err == nil && a.client != nil {
		err = a.client.Health()
	}
	if problems := a.problems(); len(problems) > 0 && (a.server == nil || a.config.Dev) {
		causes := lists.Map(problems, func(p structs.NodeProblem) string { return p.Cause + "; " + p.Remedy })
		err = errors.Join(err, errors.New("the node is unhealthy: "+strings.Join(causes, "; and ")))
	}
	return err
}

// problems returns those of the agent's node, if it has one.
func (a *Agent) problems() []structs.NodeProblem {
	if a.client == nil {
		return nil
	}
	return a.client.Problems()
}

// HTTPAddr is the host:port of the HTTP API.
func (a *Agent) HTTPAddr() string { return a.httpAddr }

// RPCAddr is where other agents reach the RPC port. Only a server has one.
func (a *Agent) RPCAddr() string { return a.rpcAddr }

// SerfAddr is where other servers reach the gossip port, if there is one.
func (a *Agent) SerfAddr() string { return a.serfAddr }

// Name is Config.Name, or its default.
func (a *Agent) Name() string { return a.config.Name }

// Drivers lists the drivers that the node runs tasks with.
func (a *Agent) Drivers() []string { return a.client.Drivers() }

// RunsImages reports whether the node takes tasks that name an image, either to run it or to ignore it.
func (a *Agent) RunsImages() bool { return a.client.RunsImages() }

// WhyNoImages says why no driver for images works here. It is empty if one does, or if none was tried.
func (a *Agent) WhyNoImages() string { return a.client.WhyNoImages() }

// Ahead is how far skipped waits have set the server's clock ahead.
func (a *Agent) Ahead() time.Duration { return a.server.Ahead() }

// Done closes when the agent's server stops, by Shutdown or by a fault that Shutdown then returns. It is nil without a server.
func (a *Agent) Done() <-chan struct{} {
	if a.server == nil {
		return nil
	}
	return a.server.Done()
}

// Shutdown hands over the leadership and closes everything. Under Dev it first stops the node's tasks and records their ends;
// otherwise they keep running for the next agent to find. Later calls return the same error.
func (a *Agent) Shutdown(ctx context.Context) error {
	a.stop.Do(func() {
		var fault error
		if a.server != nil {
			fault = a.server.Err()
		}
		// After a fault the end of a task could not be recorded, so tasks keep running if a later agent can find them.
		a.stopErr = errors.Join(fault, a.close(ctx, fault == nil || a.config.DataDir == ""))
	})
	return a.stopErr
}

// close closes all that is open. Unless stopClient is set, it only detaches from the node, whose tasks keep running.
func (a *Agent) close(ctx context.Context, stopClient bool) error {
	var errs []error
	if a.client != nil && stopClient {
		errs = append(errs, a.client.Shutdown(ctx))
	} else if a.client != nil {
		a.client.Detach()
	}
	if a.server != nil {
		a.server.HandOver(ctx)
	}
	for _, closer := range slices.Backward(a.closers) {
		errs = append(errs, closer())
	}
	return errors.Join(errs...)
}

func (a *Agent) newMetrics() *metrics.Registry {
	c := metrics.Config{Version: a.config.Version, Health: a.health, Memory: a.memory, Logger: a.config.Logger.Named("metrics")}
	if a.keys != nil {
		c.Expires = a.keys.Expires()
	}
	if a.server != nil {
		c.Server = a.server.Metrics()
	}
	if a.client != nil {
		c.Node = a.client
	}
	return metrics.New(c)
}
