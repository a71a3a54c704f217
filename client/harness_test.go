package client_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const timeout = 30 * time.Second

func TestMain(m *testing.M) {
	client.RunSupervisorIfAsked()
	runAgentIfAsked()
	// A node that is given no driver must not find the machine's own engine.
	if err := os.Setenv("DOCKER_HOST", "unix://"+os.DevNull); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// servers stands in for the servers of one node.
type servers struct {
	transport.Mux

	mu      sync.Mutex
	changed chan struct{}
	index   structs.Index
	lastID  structs.AllocationID
	orders  []*structs.Allocation // every order ever given
	cleanup []*structs.Cleanup
	// What the node has said.
	registered []*msg.RegisterRequest
	started    map[structs.AllocationID]bool
	ended      map[structs.AllocationID]structs.AllocationReport
	// live has the last report of each allocation that had no end.
	live    map[structs.AllocationID]structs.AllocationReport
	cleaned []uint64
	left    bool
	beats   int // those that were confirmed
	// What a test may set.
	// settle has the allocations to stop, if they run, and those to call started.
	settle msg.RegisterReply
	// current is the registration that heartbeats are confirmed for.
	current structs.Index
	refuse  func(*msg.ReportRequest) error
	// forged are feed replies to give before any true one.
	forged []*msg.FeedReply
}

func newServers() *servers {
	s := &servers{
		changed: make(chan struct{}),
		index:   100,
		started: map[structs.AllocationID]bool{},
		live:    map[structs.AllocationID]structs.AllocationReport{},
		ended:   map[structs.AllocationID]structs.AllocationReport{},
	}
	transport.NodeRegister.Handle(&s.Mux, func(_ context.Context, request *msg.RegisterRequest) (reply *msg.RegisterReply, _ error) {
		s.change(func() {
			s.index++
			s.registered, s.current = append(s.registered, request), s.index
			stop := slices.DeleteFunc(slices.Clone(request.Running), func(id structs.AllocationID) bool { return !slices.Contains(s.settle.Stop, id) })
			reply = &msg.RegisterReply{Registered: s.index, Settling: len(stop) > 0, Stop: stop, Started: s.settle.Started}
		})
		return reply, nil
	})
	transport.NodeHeartbeat.Handle(&s.Mux, func(_ context.Context, request *msg.HeartbeatRequest) (*msg.HeartbeatReply, error) {
		reply := &msg.HeartbeatReply{}
		s.change(func() {
			reply.Current = request.Registered == s.current
			if reply.Current {
				s.beats++
			}
		})
		return reply, nil
	})
	transport.NodeLeave.Handle(&s.Mux, func(context.Context, *msg.LeaveRequest) (*msg.Empty, error) {
		s.change(func() { s.left = true })
		return &msg.Empty{}, nil
	})
	transport.NodeFeed.Handle(&s.Mux, s.feed)
	transport.NodeReport.Handle(&s.Mux, s.report)
	return s
}

func (s *servers) change(apply func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	apply()
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *servers) await(ctx context.Context, holds func() bool) error {
	for {
		s.mu.Lock()
		ok, changed := holds(), s.changed
		s.mu.Unlock()
		if ok {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *servers) feed(ctx context.Context, request *msg.FeedRequest) (*msg.FeedReply, error) {
	reply := &msg.FeedReply{}
	return reply, s.await(ctx, func() bool {
		if len(s.forged) > 0 {
			*reply, s.forged = *s.forged[0], s.forged[1:]
			return true
		}
		reply.Index = s.index
		// As from real servers, each allocation comes once, as it is now, and in the order of the IDs.
		latest := map[structs.AllocationID]*structs.Allocation{}
		for _, order := range slices.Backward(s.orders) {
			if order.Index <= request.Index {
				break
			}
			if _, ended := s.ended[order.ID]; !ended && latest[order.ID] == nil {
				latest[order.ID] = order
			}
		}
		for _, id := range slices.Sorted(maps.Keys(latest)) {
			reply.Allocations = append(reply.Allocations, latest[id])
		}
		for _, cleanup := range s.cleanup {
			if cleanup.Index > request.Index {
				reply.Cleanups = append(reply.Cleanups, cleanup)
			}
		}
		return s.index > request.Index
	})
}

func (s *servers) report(_ context.Context, request *msg.ReportRequest) (_ *msg.Empty, err error) {
	s.change(func() {
		if s.refuse != nil {
			err = s.refuse(request)
			if err != nil {
				return
			}
		}
		for _, report := range request.Reports {
			if _, ended := s.ended[report.ID]; report.End == nil {
				s.started[report.ID], s.live[report.ID] = report.StartedAt != 0, report
			} else if !ended {
				s.ended[report.ID] = report
			}
		}
		s.cleaned = append(s.cleaned, request.Cleaned...)
	})
	return &msg.Empty{}, err
}

// order gives orders in one plan, each under a new ID unless it has one. It returns the ID of the last.
func (s *servers) order(allocations ...structs.Allocation) (last structs.AllocationID) {
	s.change(func() {
		s.index++
		for _, allocation := range allocations {
			if allocation.ID == 0 {
				s.lastID++
				allocation.ID = s.lastID
			}
			allocation.Index, last = s.index, allocation.ID
			s.orders = append(s.orders, &allocation)
		}
	})
	return last
}

func (s *servers) place(task *structs.Task) structs.AllocationID {
	return s.order(structs.Allocation{Task: task})
}

func (s *servers) stop(id structs.AllocationID) { s.order(structs.Allocation{ID: id, Stop: true}) }

func unavailable(*msg.ReportRequest) error {
	return msg.Errorf(msg.CodeUnavailable, "no leader")
}

// node is a client, its fake servers and its real supervisor.
type node struct {
	testing.TB
	*servers
	config client.Config
	client *client.Client
	// expected, if set, is in the only lines that the supervisor may print.
	expected string
}

func newNode(t testing.TB, drivers ...string) *node {
	n := &node{TB: t, servers: newServers()}
	n.config = client.Config{ID: "n1", Name: "one", DataDir: t.TempDir(), Drivers: drivers, Servers: n.servers}
	t.Cleanup(n.awaitSupervisorsGone)
	return n
}

// awaitSupervisorsGone keeps the folder until nothing writes to it. An agent waits only for a supervisor that it has started itself.
func (n *node) awaitSupervisorsGone() {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	for _, slot := range datadir.Slots(n.config.DataDir) {
		if !exists(slot.Lock()) {
			continue
		}
		lock := flock.New(slot.Lock())
		if _, err := lock.TryLockContext(ctx, 5*time.Millisecond); err != nil {
			n.Errorf("a supervisor is left: %v", err)
		}
		must(n, lock.Close())
	}
}

func startNode(t testing.TB, driver string) *node { return newNode(t, driver).start() }

func (n *node) start() *node {
	n.Helper()
	n.launch().awaitReady()
	return n
}

// launch starts the node without waiting for the servers.
func (n *node) launch() *node {
	n.Helper()
	c, err := client.Start(n.config)
	if err != nil && strings.Contains(err.Error(), "the exec driver does not work here") {
		needLinux(n)
		testenv.Lacks(n, "the exec driver", err)
	}
	must(n, err)
	n.client = c
	n.Cleanup(func() {
		must(n, c.Shutdown(context.Background()))
		// This is also where a panic or a data race in the supervisor would show.
		printed, err := os.ReadFile(filepath.Join(n.config.DataDir, "supervisor.log"))
		must(n, err)
		for line := range strings.Lines(string(printed)) {
			if n.expected != "" && strings.Contains(line, n.expected) {
				printed = []byte(strings.Replace(string(printed), line, "", 1))
			}
		}
		if len(printed) > 0 {
			n.Errorf("the supervisor printed:\n%s", printed)
		}
	})
	return n
}

func (n *node) awaitReady() {
	n.Helper()
	select {
	case <-n.client.Ready():
	case <-time.After(timeout):
		n.Fatal("the node did not become ready: ", n.client.Health())
	}
}

// detach ends the agent and leaves its tasks running.
func (n *node) detach() { n.client.Detach() }

// ignoreImages restarts the agent with -ignore-images.
func (n *node) ignoreImages() {
	n.detach()
	n.config.IgnoreImages = true
	n.start()
}

// until waits for something that the servers can see.
func (n *node) until(what string, holds func() bool) {
	n.Helper()
	ctx, cancel := context.WithTimeout(n.Context(), timeout)
	defer cancel()
	if n.await(ctx, holds) != nil {
		n.Fatalf("timed out waiting until %s", what)
	}
}

func (n *node) reportOf(id structs.AllocationID) (report structs.AllocationReport) {
	n.Helper()
	n.until(fmt.Sprintf("allocation %d ends", id), func() bool {
		report = n.ended[id]
		return report.End != nil
	})
	return report
}

// liveReport waits for a report of a task that has not ended.
func (n *node) liveReport(id structs.AllocationID, what string, holds func(structs.AllocationReport) bool) (report structs.AllocationReport) {
	n.Helper()
	var end *structs.TaskEnd
	n.until(what, func() bool {
		report, end = n.live[id], n.ended[id].End
		return holds(report) || end != nil
	})
	if !holds(report) {
		n.Fatalf("before %s, the task ended with %s", what, outcome(end))
	}
	return report
}

// clean orders a clean-up, and waits until the node has confirmed it.
func (n *node) clean(cleanup structs.Cleanup) {
	n.Helper()
	n.change(func() {
		n.index++
		cleanup.ID, cleanup.Index = uint64(n.index), n.index
		n.cleanup = append(n.cleanup, &cleanup)
	})
	n.until("the clean-up is done", func() bool { return slices.Contains(n.cleaned, cleanup.ID) })
}

func (n *node) end(id structs.AllocationID) *structs.TaskEnd {
	n.Helper()
	return n.reportOf(id).End
}

func (n *node) run(task *structs.Task) *structs.TaskEnd {
	n.Helper()
	return n.end(n.place(task))
}

// succeed runs a task that must exit 0.
func (n *node) succeed(task *structs.Task) *structs.TaskEnd {
	n.Helper()
	id := n.place(task)
	end := n.end(id)
	if outcome(end) != "exit 0" {
		n.Fatalf("%q ended with %s and printed %q", task.Command, outcome(end), n.lines(id))
	}
	return end
}

func (n *node) logs(request msg.LogsRequest) *msg.LogsReply {
	n.Helper()
	reply, err := transport.ClientLogs.Call(n.Context(), n.client.Methods(), &request)
	must(n, err)
	return reply
}

// lines follows a log to its end.
func (n *node) lines(id structs.AllocationID) (lines []string) {
	n.Helper()
	for reply := (&msg.LogsReply{}); !reply.Ended; {
		reply = n.logs(msg.LogsRequest{Allocation: id, Offset: reply.Next, Wait: timeout})
		if len(reply.Lines) == 0 && !reply.Ended {
			n.Fatalf("the log of allocation %d did not end", id)
		}
		for _, line := range reply.Lines {
			lines = append(lines, line.Text)
		}
	}
	return lines
}

// firstLine waits for a task to print, which is how it says that it is ready.
func (n *node) firstLine(id structs.AllocationID) string {
	n.Helper()
	reply := n.logs(msg.LogsRequest{Allocation: id, Wait: timeout})
	if len(reply.Lines) == 0 {
		n.Fatalf("allocation %d printed nothing", id)
	}
	return reply.Lines[0].Text
}

func shell(format string, args ...any) *structs.Task {
	return &structs.Task{Command: []string{"sh", "-c", fmt.Sprintf(format, args...)}, WantsResult: true, Grace: time.Hour}
}

func withOutputs(task *structs.Task, paths ...string) *structs.Task {
	for _, path := range paths {
		task.Outputs = append(task.Outputs, structs.OutputFile{Name: filepath.Base(path), Path: path})
	}
	return task
}

// outcome sums up how a task ended.
func outcome(end *structs.TaskEnd) string {
	text := "no exit code"
	if end.ExitCode != nil {
		text = fmt.Sprintf("exit %d", *end.ExitCode)
	}
	if end.Detail != "" {
		text += ": " + end.Detail
	}
	if end.Error != "" {
		text += "; error: " + end.Error
	}
	return text
}

func eachDriver(t *testing.T, test func(*testing.T, *node)) {
	t.Parallel()
	for _, driver := range []string{"raw_exec", "exec"} {
		t.Run(driver, func(t *testing.T) { test(t, startNode(t, driver)) })
	}
}

// gate returns a FIFO that a task waits at by reading it, and the function that lets the task through.
func gate(t testing.TB) (path string, open func()) {
	path = filepath.Join(t.TempDir(), "gate")
	must(t, syscall.Mkfifo(path, 0o600))
	return path, func() { must(t, os.WriteFile(path, []byte("\n"), 0)) }
}

func pids(t testing.TB, text string) (pids []int) {
	t.Helper()
	for field := range strings.FieldsSeq(text) {
		pid, err := strconv.Atoi(field)
		must(t, err)
		pids = append(pids, pid)
	}
	if len(pids) == 0 {
		t.Fatal("the task printed no pid")
	}
	return pids
}

// alive counts a zombie as dead, since not every container has an init that collects them.
func alive(pid int) bool {
	if runtime.GOOS != "linux" {
		return syscall.Kill(pid, 0) == nil
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return err == nil && !strings.Contains(string(stat), ") Z ")
}

func needLinux(t testing.TB) {
	if runtime.GOOS != "linux" {
		testenv.Lacks(t, "Linux", errors.ErrUnsupported)
	}
}

// eventually waits for something that sends no notice.
func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(timeout); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300q, want %.300q", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: got %.300q, want it to hold %q", what, got, want)
	}
}
