// Package client is the part of an agent that runs tasks. It registers its node, follows the node's feed of orders
// and reports back. The tasks themselves, and all that must outlive the agent, belong to package supervisor.
package client

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/supervisor"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Client is a running node.
type Client struct {
	node      structs.Node
	keepTasks bool
	options   supervisor.Options
	servers   transport.Caller
	logger    hclog.Logger
	methods   transport.Mux

	// current is the connection to the latest supervisor.
	current atomic.Pointer[supervisor.Conn]

	ready     chan struct{}
	markReady func()
	health    health
	tasks     tasks

	// quit ends the keeper, which then leaves the live session, if there is one, in last.
	quit     context.CancelFunc
	last     chan *session
	shutdown sync.Once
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
	c := &Client{
		node:      config.node(),
		keepTasks: config.KeepTasks,
		options:   options,
		health:    health{problem: errUnregistered},
		servers:   config.Servers,
		logger:    config.Logger,
		ready:     make(chan struct{}),
		last:      make(chan *session, 1),
	}
	if c.logger == nil {
		c.logger = hclog.NewNullLogger()
	}
	c.node.MaxTasks = fitFileLimit(c.node.MaxTasks, c.logger)
	c.current.Store(conn)
	if conn.Status.Fallback != "" {
		c.logger.Info("the exec driver does not work here, so only tasks with no image will run", "reason", conn.Status.Fallback)
	}
	c.markReady = sync.OnceFunc(func() { close(c.ready) })
	transport.ClientLogs.Handle(&c.methods, func(ctx context.Context, request *msg.LogsRequest) (*msg.LogsReply, error) {
		return c.current.Load().ReadLogs(ctx, request)
	})
	ctx, quit := context.WithCancel(context.Background())
	c.quit = quit
	relayed := c.serveArtifacts(ctx)
	go func() {
		live := c.keep(ctx, conn)
		<-relayed
		c.last <- live
	}()
	return c, nil
}

// Ready is closed when Health is nil for the first time.
func (c *Client) Ready() <-chan struct{} { return c.ready }

// Health is nil while the node is registered, is not settling, and has lately had a heartbeat confirmed. Else it says why not.
func (c *Client) Health() error { return c.health.check() }

// Methods serves what the servers call on a node.
func (c *Client) Methods() *transport.Mux { return &c.methods }

// Drivers returns the node's drivers.
func (c *Client) Drivers() []string { return slices.Clone(c.current.Load().Status.Drivers) }

// RunsImages reports whether the node takes tasks that name an image, either to run it or to ignore it.
func (c *Client) RunsImages() bool {
	return c.current.Load().Status.Abilities&(structs.Images|structs.IgnoreImages) != 0
}

// keep runs one session after another, for as long as supervisors die. It returns the one that is live when ctx ends.
func (c *Client) keep(ctx context.Context, conn *supervisor.Conn) *session {
	var pause backoff
	for {
		s := c.startSession(ctx, conn)
		select {
		case <-ctx.Done():
			return s
		case <-s.broken:
		}
		s.close()
		c.health.set(errNoSupervisor)
		c.logger.Error("a supervisor has gone; starting another", "pids", s.pids())
		if s.worked.Load() {
			pause = backoff{}
		}
		if !pause.wait(ctx) {
			return nil
		}
		conn = c.reconnect(ctx)
		if conn == nil {
			return nil
		}
	}
}

// reconnect returns nil if ctx ends first.
func (c *Client) reconnect(ctx context.Context) *supervisor.Conn {
	trouble := c.newTrouble("cannot start a supervisor")
	for ctx.Err() == nil {
		conn, err := supervisor.Connect(c.options)
		if err == nil {
			trouble.clear()
			c.current.Store(conn)
			c.health.set(errUnregistered)
			return conn
		}
		c.health.set(trouble.explain(err))
		trouble.endure(ctx, err)
	}
	return nil
}
