// Package servertest runs a server, with real Raft and the real scheduler, for tests that play the part of
// its users and its node. It opens no socket, so it also works in a synctest bubble, where a test can tell
// that a query has parked and can let minutes pass at once.
package servertest

import (
	"fmt"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Node is the ID of the node that Register adds.
const Node structs.NodeID = "node-1"

// Cluster is a server that leads. Its methods end the test if a call fails.
type Cluster struct {
	*server.Server
	T testing.TB
}

// Config describes a server in memory, whose RPC port nobody can reach.
func Config(t testing.TB) server.Config {
	return server.Config{
		Config: membership.Config{ID: "server-1", Listener: &idleListener{closed: make(chan struct{})}, Logger: hclog.New(&hclog.LoggerOptions{Output: t.Output()})},
		Labels: view.Labels,
	}
}

// Start runs a server until the test ends.
func Start(t testing.TB, config server.Config) *Cluster {
	t.Helper()
	s, err := server.Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Shutdown(); err != nil {
			t.Error(err)
		}
	})
	if err := s.AwaitLeader(t.Context()); err != nil {
		t.Fatal(err)
	}
	return &Cluster{s, t}
}

// New starts a server in memory, with one node.
func New(t testing.TB) *Cluster {
	t.Helper()
	c := Start(t, Config(t))
	c.Register()
	return c
}

// Call calls a method that must succeed.
func Call[Request, Reply any](c *Cluster, method transport.Method[Request, Reply], request Request) *Reply {
	c.T.Helper()
	reply, err := method.Call(c.T.Context(), c.Methods(), &request)
	if err != nil {
		c.T.Fatalf("%s: %v", method, err)
	}
	return reply
}

// Register announces the node.
func (c *Cluster) Register(running ...structs.AllocationID) *msg.RegisterReply {
	c.T.Helper()
	node := structs.Node{ID: Node, Name: "one", Drivers: []string{"raw_exec"}, Abilities: structs.HostPrograms | structs.IgnoreImages | structs.Features, MaxTasks: 1000}
	return Call(c, transport.NodeRegister, msg.RegisterRequest{Node: node, Running: running})
}

// Submit submits a file in the default namespace.
func (c *Cluster) Submit(text string) *structs.Workflow {
	c.T.Helper()
	return Call(c, transport.WorkflowSubmit, File(text)).Workflow.Header
}

// Delete deletes a workflow of the default namespace.
func (c *Cluster) Delete(name string) {
	c.T.Helper()
	Call(c, transport.WorkflowDelete, msg.ObjectRequest{Namespace: "default", Name: name})
}

// Live returns the node's allocations, oldest first.
func (c *Cluster) Live() []*structs.Allocation {
	c.T.Helper()
	return Call(c, transport.NodeFeed, msg.FeedRequest{Node: Node}).Allocations
}

// Begin reports that tasks have started.
func (c *Cluster) Begin(allocations ...*structs.Allocation) {
	c.T.Helper()
	c.report(allocations, nil)
}

// End reports that tasks have succeeded.
func (c *Cluster) End(allocations ...*structs.Allocation) {
	c.T.Helper()
	c.report(allocations, &structs.TaskEnd{At: structs.TimeOf(time.Now()), ExitCode: new(0)})
}

// Fail reports that tasks have exited with 1.
func (c *Cluster) Fail(allocations ...*structs.Allocation) {
	c.T.Helper()
	c.report(allocations, &structs.TaskEnd{At: structs.TimeOf(time.Now()), ExitCode: new(1)})
}

// Get reads a workflow with its steps. It returns nil if there is none.
func (c *Cluster) Get(ref structs.WorkflowRef) *msg.WorkflowDetail {
	c.T.Helper()
	return Call(c, transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: ref, Steps: true}).Workflow
}

// Finish ends every task with end, such as End or Fail, until a workflow of the default namespace has finished.
// It returns that workflow's header, and how many tasks it ended.
func (c *Cluster) Finish(name string, end func(...*structs.Allocation)) (header *structs.Workflow, tasks int) {
	c.T.Helper()
	for options := (msg.QueryOptions{}); ; {
		reply := Call(c, transport.WorkflowGet, msg.WorkflowRequest{WorkflowRef: Ref(name), Brief: true, QueryOptions: options})
		switch {
		case reply.Workflow == nil || reply.Index == options.Index:
			c.T.Fatalf("%s is gone or stuck: %+v", name, reply.Workflow)
		case reply.Workflow.Header.Phase.Finished():
			return reply.Workflow.Header, tasks
		}
		live := c.Live()
		end(live...)
		tasks, options = tasks+len(live), msg.QueryOptions{Index: reply.Index, Wait: time.Minute}
	}
}

// Collect moves the finished workflows to the archive.
func (c *Cluster) Collect() {
	c.T.Helper()
	Call(c, transport.SystemCollect, msg.CollectRequest{})
}

func (c *Cluster) report(allocations []*structs.Allocation, end *structs.TaskEnd) {
	c.T.Helper()
	request := msg.ReportRequest{Node: Node}
	for _, a := range allocations {
		request.Reports = append(request.Reports, structs.AllocationReport{ID: a.ID, Driver: "raw_exec", StartedAt: structs.TimeOf(time.Now()), End: end})
	}
	Call(c, transport.NodeReport, request)
}

// File is a request for a file in the default namespace.
func File(text string) msg.FileRequest {
	return msg.FileRequest{Namespace: "default", File: "test.yaml", Data: []byte(text)}
}

// Ref names a workflow of the default namespace.
func Ref(name string) structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: "default", Name: name}
}

// Object is a request about an object of the default namespace.
func Object(name string) msg.ObjectRequest {
	return msg.ObjectRequest{Namespace: "default", Name: name}
}

// Job is a Nomad job whose group "workers" runs some copies of the task "work".
func Job(name string, count int) string {
	return fmt.Sprintf(`job %q {
  type = "batch"
  group "workers" {
    count = %d
    task "work" {
      driver = "raw_exec"
      config { command = "true" }
    }
  }
}
`, name, count)
}

// FanOut is a workflow whose step "each" runs some tasks at once, and whose step "last" then runs one more.
// metadata is the inside of a YAML map.
func FanOut(metadata string, tasks int) string {
	return fmt.Sprintf(`
metadata: {%s}
spec:
  entrypoint: main
  templates:
    - name: main
      steps:
        - [{name: each, template: task, withSequence: {count: "%d"}}]
        - [{name: last, template: task}]
    - name: task
      container: {command: ["true"]}
`, metadata, tasks)
}

// Locking is FanOut with tasks that each need the Database semaphore "pool".
func Locking(metadata string, tasks int) string {
	return FanOut(metadata, tasks) + "      synchronization: {semaphores: [{database: {key: pool}}]}\n"
}

// ConfigMap is a file with a ConfigMap of one entry, called "key".
func ConfigMap(name, value string) string {
	return fmt.Sprintf("kind: ConfigMap\nmetadata: {name: %s}\ndata: {key: %q}\n", name, value)
}

type idleListener struct {
	closed chan struct{}
	once   sync.Once
}

func (l *idleListener) Accept() (net.Conn, error) {
	<-l.closed
	return nil, net.ErrClosed
}

func (l *idleListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

func (*idleListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)} }
