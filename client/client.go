// Package client is the part of an agent that runs tasks. It registers its node, follows the node's feed of orders
// and reports back. The tasks themselves, and all that must outlive the agent, belong to package supervisor.
//
// Three loops are nested. A Client has one session after another, one for each supervisor that it talks to (session.go).
// A session has one registration with the servers after another (registration.go), and sends reports all the while (reports.go).
// A registration follows the feed and sends heartbeats (heartbeat.go).
// Beside them, the Client lists the finished allocations (finished.go) and keeps their files within a budget (budget.go).
// Claims and keyed artifacts have a budget of their own (keeper.go).
// Package checks finds the node's problems, and frozen.go deals with a supervisor that does not answer.
package client

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/client/checks"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/client/move"
	"github.com/weirflow/weir/client/supervisor"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// Client is a running node.
type Client struct {
	node         structs.Node
	keepTasks    bool
	options      supervisor.Options
	servers      transport.Caller
	logger       hclog.Logger
	methods      transport.Mux
	health       health
	monitor      *checks.Monitor
	inventory    *inventory.Inventory
	keeper       *keeper
	runningCount atomic.Int64
	mover        *move.Mover
	// flushWanted is set while the mover waits for flushed, so that a new supervisor is asked too.
	flushWanted atomic.Bool
	flushed     chan struct{}
	// current is the connection to the latest supervisor.
	current atomic.Pointer[link]

	// cancel ends the loops. lastSession is the session that was live then, if any, and is valid once they have ended.
	cancel      context.CancelFunc
	loops       sync.WaitGroup
	lastSession *session
	shutdown    sync.Once
}

// RunSupervisorIfAsked must be the first call in main. It never returns in a process that was started as a supervisor.
func RunSupervisorIfAsked() { supervisor.RunIfAsked() }

// Start attaches to the node's supervisor, starting one if need be. It does not wait for the servers.
func Start(config Config) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	options, err := config.supervisorOptions()
	if err != nil {
		return nil, err
	}
	conn, err := supervisor.Connect(options)
	if err != nil {
		return nil, err
	}
	// The supervisor has checked the folder's format by now.
	finished, err := inventory.Open(options.Dir, !config.Ephemeral, config.DiskBudget)
	if err != nil {
		conn.Close()
		return nil, err
	}
	c := &Client{
		inventory: finished,
		keeper:    newKeeper(finished, config.KeepBudget),
		node:      config.node(),
		keepTasks: config.KeepTasks,
		options:   options,
		health:    health{problem: errUnregistered, ready: make(chan struct{})},
		servers:   config.Servers,
		logger:    cmp.Or(config.Logger, hclog.NewNullLogger()),
	}
	c.node.MaxTasks = fitFileLimit(c.node.MaxTasks, conn.Status.Drivers, c.logger)
	c.current.Store(newLink(conn))
	if conn.Status.Fallback != "" {
		c.logger.Info("the exec driver does not work here, so only tasks with no image will run", "reason", conn.Status.Fallback)
	} else if conn.Status.NoImages != "" && !config.Local && !config.IgnoreImages {
		c.logger.Info("no container engine answers, so only tasks with no image will run", "reason", conn.Status.NoImages)
	}
	store := artifact.Open(options.Dir)
	store.Evicted = c.artifactEviction
	transport.ClientArtifact.Handle(&c.methods, store.Read)
	transport.ClientLogs.Handle(&c.methods, c.readLogs)
	transport.ClientDisk.Handle(&c.methods, c.serveDiskUsage)
	transport.ClientImages.Handle(&c.methods, c.orderImages)
	c.flushed = make(chan struct{}, 1)
	c.mover = move.Start(move.Config{
		Node: c.node.ID, Dir: datadir.Slot{Root: options.Dir}, Durable: !config.Ephemeral, Inventory: c.inventory,
		Servers: c.servers, Logger: c.logger, AwaitListed: c.awaitListed, MapsUsers: c.KeepsImages,
	})
	transport.ClientMove.Handle(&c.methods, c.mover.Send)
	ctx, cancel := context.WithCancel(context.Background())
	c.cancel = cancel
	c.monitor = checks.Start(ctx, c.logger, c.checks(config)...)
	c.loops.Go(func() { c.relayArtifacts(ctx, store) })
	c.loops.Go(func() { c.enforceBudget(ctx) })
	c.loops.Go(func() { c.measureKept(ctx) })
	c.loops.Go(func() { c.lastSession = c.runSessions(ctx) })
	return c, nil
}

// Ready is closed when Health is nil for the first time.
func (c *Client) Ready() <-chan struct{} { return c.health.ready }

// Problems are what keeps new tasks off the node, even while Health is nil.
func (c *Client) Problems() []structs.NodeProblem { return c.monitor.Problems() }

// checks returns none for the only node of `weir run`, where a task that fails is better than one that waits.
func (c *Client) checks(config Config) []checks.Check {
	if config.Local {
		return nil
	}
	engine := func() (driver.Kind, string) {
		status := c.current.Load().Status
		return registry.Lookup(status.EngineDriver), status.Engine
	}
	return []checks.Check{checks.Disk(datadir.Slot{Root: c.options.Dir}, !config.Ephemeral), checks.Memory(), checks.Engine(engine)}
}

// Health is nil while the node is registered, is not settling, and has lately had a heartbeat confirmed. Otherwise it says why not.
func (c *Client) Health() error { return c.health.check() }

// Running is the number of tasks that run on the node. It is right even while no server can be reached.
func (c *Client) Running() int { return int(c.runningCount.Load()) }

// Methods serves what the servers call on a node.
func (c *Client) Methods() *transport.Mux { return &c.methods }

// Drivers returns the names of the node's drivers.
func (c *Client) Drivers() []string { return slices.Clone(c.current.Load().Status.Drivers) }

// RunsImages reports whether the node takes tasks that name an image, either to run it or to ignore it.
func (c *Client) RunsImages() bool {
	return c.current.Load().Status.Abilities&(structs.Images|structs.IgnoreImages) != 0
}

// WhyNoImages says why no driver for images works here. It is empty if one does, or if none was tried.
func (c *Client) WhyNoImages() string { return c.current.Load().Status.NoImages }

// relayArtifacts fetches artifacts on behalf of the supervisor, which has no connection to the servers, until ctx ends.
func (c *Client) relayArtifacts(ctx context.Context, store *artifact.Store) {
	// A full disk may have no room for the relay's socket, and that must not take the node down.
	retry := c.newRetrier("cannot fetch artifacts from other nodes or from git")
	for ctx.Err() == nil {
		retry.backOff(ctx, store.Relay(ctx, c.node.ID, c.servers))
	}
}

// runSessions starts a new supervisor and session whenever one dies. It returns the session that is live when ctx ends, or nil.
func (c *Client) runSessions(ctx context.Context) *session {
	var restarts backoff
	for connected := true; connected; {
		s := c.startSession(ctx, c.current.Load())
		select {
		case <-ctx.Done():
			return s
		case <-s.broken:
		}
		s.close()
		c.health.set(errNoSupervisor)
		s.reportSupervisor()
		c.logger.Error("a supervisor has gone; starting another", "pids", s.pids())
		if s.worked.Load() {
			restarts = backoff{}
		}
		restarts.wait(ctx)
		connected = c.reconnect(ctx)
	}
	return nil
}

// reconnect tries until it has a supervisor. It returns false if ctx ends first.
func (c *Client) reconnect(ctx context.Context) bool {
	retry := c.newRetrier("cannot start a supervisor")
	for ctx.Err() == nil {
		conn, err := supervisor.Connect(c.options)
		if err == nil {
			retry.reset()
			c.current.Store(newLink(conn))
			c.health.set(errUnregistered)
			return true
		}
		c.health.set(retry.wrap(err))
		retry.backOff(ctx, err)
	}
	return false
}
