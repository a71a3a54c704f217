package tail

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// node keeps logs in memory, and hands them out two lines at a time. It never says that one has ended,
// as a node that has not heard of an allocation would not.
type node struct {
	mu      sync.Mutex
	lines   map[structs.AllocationID][]msg.LogLine
	printed chan struct{}
	broken  error
	// evicted and unfinished apply to every log.
	evicted              string
	unfinished           []msg.LogLine
	waiting, mostWaiting int
}

func (n *node) change(change func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	change()
	close(n.printed)
	n.printed = make(chan struct{})
}

func (n *node) print(a *structs.Allocation, texts string) {
	n.change(func() {
		for text := range strings.FieldsSeq(texts) {
			n.lines[a.ID] = append(n.lines[a.ID], msg.LogLine{At: structs.TimeOf(time.Now()), Text: text})
		}
	})
}

func (n *node) logs(ctx context.Context, r *msg.LogsRequest) (*msg.LogsReply, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.evicted != "" {
		return &msg.LogsReply{Next: r.Offset, Ended: true, Evicted: n.evicted}, nil
	}
	reply := func() *msg.LogsReply {
		if r.Unfinished {
			return &msg.LogsReply{Unfinished: slices.Clone(n.unfinished)}
		}
		return new(msg.LogsReply)
	}
	from := int(r.Offset)
	if r.Tail > 0 {
		from = max(len(n.lines[r.Allocation])-r.Tail, 0)
	}
	for r.Wait > 0 && from == len(n.lines[r.Allocation]) && ctx.Err() == nil && n.broken == nil && reply().UnfinishedVersion() == r.Seen {
		printed := n.printed
		n.waiting++
		n.mostWaiting = max(n.mostWaiting, n.waiting)
		n.mu.Unlock()
		select {
		case <-printed:
		case <-ctx.Done():
		}
		n.mu.Lock()
		n.waiting--
	}
	lines := n.lines[r.Allocation]
	to := min(from+2, len(lines))
	return &msg.LogsReply{Lines: lines[from:to], Next: int64(to), More: to < len(lines), Unfinished: reply().Unfinished}, errors.Join(ctx.Err(), n.broken)
}

// fixture is the workflow "w", whose first tasks have been placed.
type fixture struct {
	*servertest.Cluster
	*node
	repository repository
	tasks      []*structs.Allocation
	// stepsRead counts the steps that streams were sent.
	stepsRead int
}

func withFixture(t *testing.T, tasks int, test func(*testing.T, *fixture)) {
	synctest.Test(t, func(t *testing.T) {
		s := &fixture{Cluster: servertest.New(t), node: &node{lines: map[structs.AllocationID][]msg.LogLine{}, printed: make(chan struct{})}}
		var methods transport.Mux
		transport.ClientLogs.Handle(&methods, s.logs)
		transport.ClientArtifact.Handle(&methods, s.repository.read)
		s.Nodes().Connect(servertest.Node, &methods)
		s.Submit(servertest.FanOut("name: w", tasks))
		synctest.Wait()
		s.tasks = s.Live()
		test(t, s)
	})
}

func (s *fixture) Call(ctx context.Context, method string, request, reply any) error {
	err := s.Methods().Call(ctx, method, request, reply)
	if steps, ok := reply.(*msg.StepsReply); ok {
		s.change(func() { s.stepsRead += len(steps.Items) })
	}
	return err
}

// reader collects a stream. Lines count only once they are flushed, or the stream has ended.
type reader struct {
	mu  sync.Mutex
	all []Line
	// lines has their texts, with "…" after an unfinished one.
	lines   []string
	flushed int
	ended   chan error
}

func (r *reader) Line(full Line) error {
	line := full.LogLine
	r.mu.Lock()
	defer r.mu.Unlock()
	if line.Unfinished {
		line.Text += "…"
	}
	r.all, r.lines = append(r.all, full), append(r.lines, line.Text)
	return nil
}

func (r *reader) Flush() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.flushed = len(r.lines)
	return nil
}

// settle lets streams do all that they can, on the bubble's clock.
func settle() {
	time.Sleep(2 * queryInterval)
	synctest.Wait()
}

func (r *reader) text() string {
	settle()
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Join(r.lines[:r.flushed], " ")
}

func (r *reader) expect(t *testing.T, want string, ended bool) {
	t.Helper()
	if got := r.text(); got != want || (len(r.ended) > 0) != ended {
		t.Fatalf("got %q, ended: %v; want %q, %v", got, len(r.ended) > 0, want, ended)
	}
	if ended {
		if err := <-r.ended; err != nil {
			t.Fatal(err)
		}
	}
}

func (s *fixture) open(request Request) *reader {
	if request.Name == "" {
		request.WorkflowRef = servertest.Ref("w")
	}
	r := &reader{ended: make(chan error, 1)}
	go func() {
		stream, _, err := Open(s.T.Context(), s, request)
		if err == nil {
			err = stream.Copy(s.T.Context(), r)
		}
		r.ended <- errors.Join(err, r.Flush())
	}()
	settle()
	return r
}

func (s *fixture) run(a *structs.Allocation, texts string) {
	s.print(a, texts)
	s.End(a)
	settle()
}

func TestTasksComeWholeInTheOrderTheyStarted(t *testing.T) {
	withFixture(t, 3, func(t *testing.T, s *fixture) {
		s.run(s.tasks[2], "c1 c2 c3")
		s.run(s.tasks[0], "a1 a2 a3 a4 a5")
		s.print(s.tasks[1], "b1 b2 b3")
		s.Begin(s.tasks[1])

		s.open(Request{}).expect(t, "c1 c2 c3 a1 a2 a3 a4 a5 b1 b2 b3", true)
		s.open(Request{Last: new(1)}).expect(t, "c3 a5 b3", true)
		s.open(Request{Last: new(0)}).expect(t, "", true)
	})
}

func TestFollowing(t *testing.T) {
	withFixture(t, 2, func(t *testing.T, s *fixture) {
		a, b := s.tasks[0], s.tasks[1]
		s.print(a, "a1 a2")
		s.Begin(a)
		all, fromNow := s.open(Request{Follow: true}), s.open(Request{Follow: true, Last: new(0)})
		all.expect(t, "a1 a2", false)

		s.print(b, "b1 b2 b3")
		s.Begin(b)
		all.expect(t, "a1 a2 b1 b2 b3", false)
		s.print(a, "a3")
		all.expect(t, "a1 a2 b1 b2 b3 a3", false)

		// Nothing settles from here on: a task's last lines still come before those of the task after it.
		s.print(b, "b4 b5 b6 b7 b8")
		s.End(a, b)
		s.run(s.Live()[0], "z1")
		all.expect(t, "a1 a2 b1 b2 b3 a3 b4 b5 b6 b7 b8 z1", true)
		fromNow.expect(t, "b1 b2 b3 a3 b4 b5 b6 b7 b8 z1", true)
	})
}

func TestNamedSteps(t *testing.T) {
	withFixture(t, 2, func(t *testing.T, s *fixture) {
		loop, later, never := s.open(Request{Step: "each", Follow: true}), s.open(Request{Step: "last", Follow: true}), s.open(Request{Step: "typo", Follow: true})
		if err := <-s.open(Request{Step: "last"}).ended; msg.CodeOf(err) != msg.CodeNotFound {
			t.Errorf("a step that is not there yet gave %v", err)
		}
		s.run(s.tasks[0], "a")
		loop.expect(t, "a", false)
		s.run(s.tasks[1], "b")
		loop.expect(t, "a b", true)
		later.expect(t, "", false)

		last := s.Live()[0]
		s.run(last, "z")
		later.expect(t, "z", true)
		if err := <-never.ended; msg.CodeOf(err) != msg.CodeNotFound {
			t.Errorf("a step that never came gave %v", err)
		}
		for name, want := range map[string]string{
			"w": "a b z", "w[0]": "a b", "each(1:1)": "b", "w[1].last": "z", structs.ArgoID("w", "[1].last"): "z", last.Task.Name: "z",
		} {
			s.open(Request{Step: name}).expect(t, want, true)
		}
	})
}

func TestFollowerStaysWithOneWorkflow(t *testing.T) {
	withFixture(t, 2, func(t *testing.T, s *fixture) {
		r := s.open(Request{WorkflowRef: servertest.Ref(structs.Latest), Follow: true})
		s.Submit(servertest.FanOut("name: newer", 1))
		s.run(s.Live()[2], "newer")
		s.run(s.tasks[0], "a")
		r.expect(t, "a", false)

		s.Delete("w")
		s.Submit(servertest.FanOut("name: w", 1))
		if err := <-r.ended; err == nil || !strings.Contains(err.Error(), "was deleted") {
			t.Errorf("got %v", err)
		}
	})
}

func TestFailureOfANodeEndsTheStream(t *testing.T) {
	withFixture(t, 2, func(t *testing.T, s *fixture) {
		s.Begin(s.tasks...)
		r := s.open(Request{Follow: true})
		broken := errors.New("the disk is gone")
		s.change(func() { s.broken = broken })
		if err := <-r.ended; !errors.Is(err, broken) {
			t.Errorf("got %v", err)
		}
	})
}

func TestLargeWorkflowIsFollowedInLinearWork(t *testing.T) {
	const tasks = 1500
	withFixture(t, tasks, func(t *testing.T, s *fixture) {
		r := s.open(Request{Follow: true})
		s.Begin(s.tasks...)
		var want []string
		for live := s.Live(); len(live) > 0; live = s.Live() {
			settle()
			batch := live[:min(len(live), 20)]
			s.change(func() {
				for _, a := range batch {
					want = append(want, fmt.Sprint(a.ID))
					s.lines[a.ID] = []msg.LogLine{{Text: fmt.Sprint(a.ID)}}
				}
			})
			s.End(batch...)
		}
		if got := slices.Sorted(strings.FieldsSeq(r.text())); !slices.Equal(got, want) || len(want) != tasks+1 || <-r.ended != nil {
			t.Errorf("got %d lines, want %d", len(got), len(want))
		}
		if s.mostWaiting != maxFollowed || s.stepsRead > 5*tasks {
			t.Errorf("it followed %d tasks at once, and read %d steps", s.mostWaiting, s.stepsRead)
		}
	})
}

func TestAStreamOfManyTasksKeepsLittleOfEach(t *testing.T) {
	const tasks = 2000
	withFixture(t, tasks, func(t *testing.T, s *fixture) {
		s.Finish("w", s.End)
		budget := memory.NewBudget(math.MaxInt)
		ctx, _ := budget.Open(t.Context(), "", nil)
		stream, _, err := Open(ctx, s, Request{WorkflowRef: servertest.Ref("w")})
		if err != nil {
			t.Fatal(err)
		}
		if held := budget.Usage().Held; len(stream.changed) != tasks+1 || held < 200*tasks || held > 400*tasks {
			t.Errorf("%d tasks hold %d bytes", len(stream.changed), held)
		}
	})
}

func TestGapsAndInvalidBytesArePassedOn(t *testing.T) {
	if line := new(task).line(msg.LogLine{Text: "a\xff", AfterGap: true}); string(line.Raw) != "a\xff" || !line.AfterGap {
		t.Errorf("got %+v", line)
	}
	if line := new(task).line(msg.LogLine{Text: "é"}); line.Raw != nil || line.AfterGap {
		t.Errorf("got %+v", line)
	}
}

func TestLastCountsOnlyTheLinesWithThePrefix(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		s.print(s.tasks[0], "a1 b1 a2 a3 b2 b3 a4 b4 b5")
		s.Begin(s.tasks[0])
		for last, want := range []string{"", "a4", "a3 a4", "a2 a3 a4", "a1 a2 a3 a4", "a1 a2 a3 a4"} {
			s.open(Request{Prefix: "a", Last: &last}).expect(t, want, true)
		}
		s.open(Request{Prefix: "c", Last: new(1)}).expect(t, "", true)
		follower := s.open(Request{Prefix: "a", Last: new(2), Follow: true})
		s.run(s.tasks[0], "b6 a5")
		follower.expect(t, "a3 a4 a5", false)
	})
}

func TestArchivedWorkflowsAreFoundByNameOrUID(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		s.run(s.tasks[0], "a")
		s.run(s.Live()[0], "z")
		uid := s.Get(servertest.Ref("w")).Header.UID
		s.Collect()
		for _, name := range []string{"w", uid, structs.Latest} {
			s.open(Request{WorkflowRef: servertest.Ref(name), Follow: true}).expect(t, "a z", true)
		}

		s.Submit(servertest.FanOut("name: w", 1))
		s.run(s.Live()[0], "newer")
		s.open(Request{}).expect(t, "newer", true)
		s.open(Request{WorkflowRef: structs.WorkflowRef{Namespace: "default", Name: "w", Archived: true}}).expect(t, "a z", true)
	})
}

func TestAMoveToTheArchiveLosesNoLine(t *testing.T) {
	withFixture(t, 1, func(t *testing.T, s *fixture) {
		s.print(s.tasks[0], "a1")
		stream, _, err := Open(t.Context(), s, Request{WorkflowRef: servertest.Ref("w"), Follow: true})
		if err != nil {
			t.Fatal(err)
		}
		// Before the stream's next query, the workflow ends, moves, and loses its name to another.
		s.run(s.tasks[0], "a2")
		s.run(s.Live()[0], "z")
		s.Collect()
		s.Submit(servertest.FanOut("name: w", 1))
		s.run(s.Live()[0], "newer")
		r := new(reader)
		if err := stream.Copy(t.Context(), r); err != nil || strings.Join(r.lines, " ") != "a1 a2 z" {
			t.Errorf("got %q and %v", r.lines, err)
		}
	})
}
