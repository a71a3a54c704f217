package client_test

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// fault stands in for a call, which it may make or not.
type fault func(ctx context.Context, call func() error) error

func hang(ctx context.Context, _ func() error) error {
	<-ctx.Done()
	return ctx.Err()
}

// network is the way to the servers, on which a test can break any method.
type network struct {
	transport.Caller
	mu     sync.Mutex
	faults map[string]fault
	struck int
}

func (n *node) throughNetwork() *network {
	w := &network{Caller: n.servers, faults: map[string]fault{}}
	n.config.Servers = w
	return w
}

func (w *network) set(method string, f fault) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.faults[method] = f
}

func (w *network) strikes() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.struck
}

func (w *network) Call(ctx context.Context, method string, request, reply any) error {
	call := func() error { return w.Caller.Call(ctx, method, request, reply) }
	w.mu.Lock()
	f := w.faults[method]
	if f != nil {
		w.struck++
	}
	w.mu.Unlock()
	if f == nil {
		return call()
	}
	return f(ctx, call)
}

const (
	register  = string(transport.NodeRegister)
	heartbeat = string(transport.NodeHeartbeat)
	feed      = string(transport.NodeFeed)
	leave     = string(transport.NodeLeave)
)

// disown ends the registration, as servers do when a node has been silent, and waits for the next.
func (n *node) disown() (next *msg.RegisterRequest) {
	n.Helper()
	var before int
	n.change(func() { n.current, before = 0, len(n.registered) })
	n.until("the node registers again", func() bool {
		next = n.registered[len(n.registered)-1]
		return len(n.registered) > before
	})
	return next
}

// awaitBeats waits until so many more heartbeats have been confirmed.
func (n *node) awaitBeats(count int) {
	n.Helper()
	n.change(func() { count += n.beats })
	n.until("heartbeats are confirmed", func() bool { return n.beats >= count })
}

func (n *node) awaitHealth(want string) {
	n.Helper()
	eventually(n, "the node's health is "+want, func() bool { return strings.Contains(fmt.Sprint(n.client.Health()), want) })
}

const healthy = "<nil>"

func TestNodeDescribesItsMachine(t *testing.T) {
	t.Parallel()
	capacity := startNode(t, "raw_exec").registered[0].Node.Capacity
	if cpu := capacity["cpu"]; cpu <= 0 || cpu > 1000*int64(runtime.NumCPU()) || capacity["memory"] < 1<<20 {
		t.Errorf("the capacity is %v", capacity)
	}

	n := newNode(t, "raw_exec")
	n.config.Resources = structs.Resources{"cpu": 500, "memory": 0, "nvidia.com/gpu": 2}
	n.config.Taints = []structs.Taint{{Key: "gpu", Effect: "NoSchedule"}}
	node := n.start().registered[0].Node
	equal(t, "node", fmt.Sprintln(node.ID, node.Capacity, node.Taints), "n1 map[cpu:500 nvidia.com/gpu:2] [{gpu  NoSchedule}]\n")

	n.config.Resources["cpu"] = -1
	_, err := client.Start(n.config)
	contains(t, "error", fmt.Sprint(err), `the resource "cpu" cannot be negative`)
}

// logBuffer is a log that may be read while it is written.
type logBuffer struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *logBuffer) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func TestRefusedNodeSaysSoOnceAndKeepsTrying(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n, log := newNode(t, "raw_exec"), new(logBuffer)
	n.config.Logger = hclog.New(&hclog.LoggerOptions{Output: log, Level: hclog.Trace})
	w := n.throughNetwork()
	w.set(register, func(context.Context, func() error) error {
		return msg.Errorf(msg.CodeForbidden, "not this one")
	})
	began := time.Now()
	n.launch().awaitHealth("cannot register the node: not this one")
	eventually(t, "it has tried often", func() bool { return w.strikes() >= 8 })
	equal(t, "the tries were paced", time.Since(began) > 300*time.Millisecond, true)
	equal(t, "warnings", strings.Count(log.String(), "not this one"), 1)

	w.set(register, nil)
	n.awaitReady()
	must(t, n.client.Health())
}

func TestNodeStartsAndStopsWhileNoServerAnswers(t *testing.T) {
	t.Parallel()
	n := newNode(t, "raw_exec")
	w := n.throughNetwork()
	w.set(register, hang)
	n.launch()
	eventually(t, "it calls", func() bool { return w.strikes() > 0 })
	contains(t, "health", fmt.Sprint(n.client.Health()), "has not registered yet")
	must(t, n.client.Shutdown(t.Context()))
	contains(t, "health", fmt.Sprint(n.client.Health()), "has shut down")
}

func TestCallsThatHangHoldUpNothingOnceTheServersAreBack(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	w := n.throughNetwork()
	w.set(feed, hang)
	n.start()
	w.set(heartbeat, hang)
	n.awaitHealth("no server answered")
	equal(t, "heartbeats went on", w.strikes() >= 5, true)

	w.set(feed, nil)
	w.set(heartbeat, nil)
	n.succeed(shell(`true`))
	must(t, n.client.Health())
	equal(t, "registrations", len(n.registered), 1)
}

func TestOrdersFromBeforeARegistrationAreDropped(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	w := n.throughNetwork()
	// The first call gets an order, which arrives only as the node gives up on the call.
	w.set(feed, func(ctx context.Context, call func() error) error {
		w.set(feed, nil)
		err := call()
		<-ctx.Done()
		n.change(func() { n.forge(n.index, &structs.Allocation{ID: 1001, Task: shell(`true`)}) })
		return err
	})
	n.forge(n.index+1, &structs.Allocation{ID: 1000, Task: shell(`true`)})
	n.start().until("the call is made", func() bool { return len(n.forged) == 0 })
	n.disown()
	n.succeed(shell(`true`))
	equal(t, "still running", len(n.disown().Running), 0)
	for _, id := range []structs.AllocationID{1000, 1001} {
		equal(t, "the old order is known", n.logs(msg.LogsRequest{Allocation: id}).Ended, false)
	}
}

func TestReturningNodeSettlesBeforeItTakesWork(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	path, open := gate(t)
	unwanted := n.place(shell(`trap '' TERM; echo ready; read _ <%s`, path))
	kept, stopped := n.place(shell(`echo $$; exec sleep 600`)), n.place(shell(`echo ready; exec sleep 600`))
	n.firstLine(unwanted)
	n.firstLine(stopped)
	pid := pids(t, n.firstLine(kept))[0]
	n.change(func() { n.settle.Stop = []structs.AllocationID{unwanted} })
	equal(t, "running", fmt.Sprint(n.disown().Running), "[1 2 3]")
	n.awaitHealth("ending tasks that the servers gave up")

	held := n.place(shell(`echo ran`))
	n.stop(stopped)
	equal(t, "a task that is stopped meanwhile", outcome(n.end(stopped)), "exit 143")
	n.awaitBeats(2)
	equal(t, "lines of a new task", len(n.logs(msg.LogsRequest{Allocation: held}).Lines), 0)

	open()
	equal(t, "the new task", outcome(n.end(held)), "exit 0")
	n.awaitHealth(healthy)
	equal(t, "running", fmt.Sprint(len(n.registered), n.registered[2].Running), "3 [2]")
	equal(t, "the kept task is alive", alive(pid), true)
	equal(t, "its runs", len(n.logs(msg.LogsRequest{Allocation: kept}).Lines), 1)
}

func TestRestoredAllocationsEndOrRunOnButNeverStart(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n, runs := startNode(t, "raw_exec"), t.TempDir()+"/runs"
	path, open := gate(t)
	task := shell(`echo >>%s`, runs)
	delivered, running := n.place(task), n.place(shell(`echo >>%s; read _ <%s`, runs, path))
	n.end(delivered)
	n.until("it starts", func() bool { return n.started[running] })

	const unknown = 1000
	n.change(func() {
		n.index += 1 << 32
		n.orders = nil
		clear(n.started)
		clear(n.ended)
	})
	for _, id := range []structs.AllocationID{delivered, running, unknown} {
		n.order(structs.Allocation{ID: id, Task: task, Restored: true})
	}
	contains(t, "delivered", outcome(n.end(delivered)), "no exit code; error: the task's result was lost")
	contains(t, "unknown", outcome(n.end(unknown)), "no exit code; error: the task was lost: it came back with a backup")
	n.until("the start is reported again", func() bool { return n.started[running] })
	n.disown()
	open()
	equal(t, "running", outcome(n.end(running)), "exit 0")
	text, err := os.ReadFile(runs)
	must(t, err)
	equal(t, "runs", len(text), 2)
}

func TestShutdownCanLeaveTasksForTheNextAgent(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.KeepTasks = true
	w := n.throughNetwork()
	path, open := gate(t)
	id := n.start().place(shell(`echo $PPID; read _ <%s; echo after`, path))
	supervisor := n.firstLine(id)
	must(t, n.client.Shutdown(t.Context()))
	equal(t, "left", n.left, true)

	n.start()
	equal(t, "running", fmt.Sprint(n.registered[1].Running), "[1]")
	open()
	equal(t, "outcome", outcome(n.end(id)), "exit 0")
	equal(t, "log", strings.Join(n.lines(id), " "), supervisor+" after")

	w.set(leave, hang)
	must(t, n.client.Shutdown(t.Context()))
	eventually(t, "the idle supervisor exits", func() bool { return !alive(pids(t, supervisor)[0]) })
}
