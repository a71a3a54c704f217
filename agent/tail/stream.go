// Package tail merges the logs of a workflow's tasks into one stream, and follows them as they grow. Start with Open and Stream.Copy.
//
// A blocking query brings the steps that changed, so the cost follows the change and not the workflow's size.
// Each task's lines stay in order. Tasks that have ended are sent whole, in the order in which they started;
// only those that run at the same time are interleaved. When a node cannot give an ended task's log, copies.go finds what is left of it.
package tail

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"time"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// queryInterval is the least time between two queries, so that a busy workflow wakes its follower once for many plans.
const queryInterval = 10 * time.Millisecond

// Request says which lines a stream has.
type Request struct {
	structs.WorkflowRef
	msg.QueryOptions
	// Step, if set, selects the steps with that name, display name, ID or pod name, and all below them.
	Step string
	// Follow goes on until the workflow, or the named step, has finished.
	Follow bool
	// Last, if set, skips all but that many of the lines that each task has written so far.
	Last *int
	// Prefix selects the lines that begin with it, and Grep, if set, those that match it. Last counts only those.
	Prefix string
	Grep   *regexp.Regexp
	// Unfinished adds the lines that still lack their newlines, as api.LogLine describes.
	Unfinished bool
	// Keep, if set, selects the tasks for which it returns true.
	Keep func(*structs.Step) bool
}

// Line is a line of a log, with the name that Argo would give its task's pod.
type Line struct {
	api.LogLine
	PodName string
}

// Writer takes the lines. Its methods are never called at the same time.
type Writer interface {
	Line(Line) error
	// Flush is called before the stream waits.
	Flush() error
}

// Stream is the logs of one workflow.
type Stream struct {
	Request
	servers   transport.Caller
	selection selection
	attempts  attempts
	reruns    reruns
	header    *structs.Workflow
	// changed are the selected steps of the latest query that may have lines.
	changed      []*taskStep
	changedBytes int
}

// Open finds the workflow, outside the archive or else in it, and the step. With a "not found" error it still returns the QueryMeta,
// and if only the step is missing it also returns the Stream.
func Open(ctx context.Context, servers transport.Caller, r Request) (*Stream, msg.QueryMeta, error) {
	s := &Stream{Request: r, servers: servers, attempts: attempts{}}
	s.selection = selection{name: r.Step, selected: map[structs.Seq]bool{}, unfinished: map[structs.Seq]bool{}}
	if r.Index != 0 {
		// A stream needs all steps, and not just those changed since the caller's index. So this query only does the waiting.
		if _, err := transport.WorkflowGet.Call(ctx, servers, &msg.WorkflowRequest{WorkflowRef: r.WorkflowRef, Brief: true, UnlessLarge: true, QueryOptions: r.QueryOptions}); err != nil {
			return nil, msg.QueryMeta{}, err
		}
	}
	s.Index, s.Wait = 0, 0
	reply, err := s.query(ctx)
	if err != nil {
		return nil, msg.QueryMeta{}, err
	}
	meta := reply.QueryMeta
	if reply.Header == nil && !r.Archived {
		s.Archived = true
		if reply, err = s.query(ctx); err != nil {
			return nil, meta, err
		}
	}
	if reply.Header == nil {
		return nil, meta, notFound(r.WorkflowRef)
	}
	if s.Name == structs.Latest {
		// Open it again by its name, so that the stream stays with this workflow. Its index may be lower than that of the alias.
		r.WorkflowRef, r.Index = reply.Header.Ref(), 0
		s, _, err = Open(ctx, servers, r)
		return s, meta, err
	}
	s.apply(reply)
	return s, meta, s.checkStep()
}

func notFound(ref structs.WorkflowRef) error {
	if ref.Archived {
		return msg.RefOf("archived workflow", ref.Namespace, ref.Name).NotFound()
	}
	return msg.RefOf("workflow", ref.Namespace, ref.Name).NotFound()
}

// nextChanges waits until the workflow changes. It goes on with a workflow that moves to the archive, or back.
func (s *Stream) nextChanges(ctx context.Context) (*msg.StepsReply, error) {
	// The third attempt finds a workflow that moved back between the first two.
	for range 3 {
		reply, err := s.query(ctx)
		if err != nil || (reply.Header != nil && reply.Header.ID == s.header.ID) {
			return reply, err
		}
		moved := *s.header
		moved.Archived = !s.Archived
		s.WorkflowRef, s.Index = moved.Ref(), 0
	}
	return nil, msg.Errorf(msg.CodeNotFound, "the workflow %q was deleted", s.header.Name)
}

// query asks for the steps that have changed, and takes them in if they are of the stream's workflow.
func (s *Stream) query(ctx context.Context) (*msg.StepsReply, error) {
	s.changed, s.changedBytes = nil, 0
	request := msg.ChangesRequest{WorkflowRef: s.WorkflowRef, UnlessLarge: true, QueryOptions: s.QueryOptions}
	reply, err := transport.WorkflowChanges.Call(ctx, s.servers, new(request))
	if err != nil || s.Name == structs.Latest {
		return reply, err
	}
	if reply.Large {
		request.UnlessLarge, request.InParts, request.Index = false, true, 0
		request.Exchange = func(part msg.Part) (msg.Part, error) {
			if part.Offset == 0 {
				s.changed, s.changedBytes = nil, 0 // The call may have been tried again.
			}
			return msg.Part{}, s.add(ctx, part.Workflow.Header, part.Workflow.Steps)
		}
		if reply, err = transport.WorkflowChanges.Call(ctx, s.servers, &request); err != nil {
			return nil, err
		}
		// Sending the parts may have taken far more memory than the stream keeps. add asks for that again.
		memory.Of(ctx).Release()
	}
	if !reply.Large {
		s.changed, s.changedBytes = nil, 0
	}
	return reply, s.add(ctx, reply.Header, reply.Items)
}

// add takes in new or changed steps, and notes the selected tasks among them. It ignores those of another workflow of the same name.
func (s *Stream) add(ctx context.Context, header *structs.Workflow, steps []*structs.Step) error {
	if header == nil || s.header != nil && header.ID != s.header.ID {
		return nil
	}
	s.header = header
	for _, step := range steps {
		s.attempts.add(step)
		selected := s.selection.add(s.header, step)
		if selected && s.hasLines(step) && (s.Keep == nil || s.Keep(step)) {
			noted := noteOf(s.header, step)
			s.changed, s.changedBytes = append(s.changed, noted), s.changedBytes+noted.bytes()
		}
	}
	return memory.Of(ctx).Need(ctx, s.changedBytes)
}

// apply ends a query that has found the workflow. It puts the changed tasks in the order in which they started.
func (s *Stream) apply(reply *msg.StepsReply) {
	s.Index = reply.Index
	slices.SortFunc(s.changed, func(a, b *taskStep) int {
		return cmp.Or(cmp.Compare(a.start(), b.start()), cmp.Compare(a.allocation, b.allocation))
	})
}

// hasLines reports whether it is time to ask for a step's lines. A follower waits to hear that the task
// has started or ended, so one that is over in milliseconds costs a single read.
func (s *Stream) hasLines(step *structs.Step) bool {
	if step.Allocation == 0 {
		// A task that ran has lost its allocation if the first release archived it. One that is older than its workflow is a memoized copy.
		return step.Kind == structs.KindPod && !step.HTTP && !step.Memoized && step.RanAt >= s.header.CreatedAt
	}
	return step.RanAt != 0 || hasEnded(step) || !s.Follow
}

func (s *Stream) finished() bool { return !s.Follow || s.header.FinishedAt != 0 || s.selection.done() }

// checkStep fails if no step has the requested name, and the stream will not wait for one.
func (s *Stream) checkStep() error {
	if s.finished() && s.selection.empty() {
		return msg.Errorf(msg.CodeNotFound, "the workflow %q has no step %.300q", s.header.Name, s.Step)
	}
	return nil
}

// Copy sends the lines to w.
func (s *Stream) Copy(ctx context.Context, w Writer) error {
	ctx, fail := context.WithCancelCause(ctx)
	tasks := &tasks{Stream: s, out: w, fail: fail, known: map[taskID]*task{}}
	err := s.sendAndQuery(ctx, tasks)
	if err != nil {
		fail(err)
		err = context.Cause(ctx) // A follower may have failed first.
	}
	fail(nil)
	tasks.readers.Wait()
	return err
}

// sendAndQuery sends the lines of the changed steps and waits for more changes, in turn. Last applies only to the first round.
func (s *Stream) sendAndQuery(ctx context.Context, tasks *tasks) error {
	for last := s.Last; ; last = nil {
		interval := time.After(queryInterval)
		if err := s.learnReruns(ctx); err != nil {
			return err
		}
		if err := tasks.update(ctx, last); err != nil {
			return err
		}
		if s.finished() {
			return s.checkStep()
		}
		tasks.follow(ctx)
		if err := tasks.flush(); err != nil {
			return err
		}
		<-interval
		reply, err := s.nextChanges(ctx)
		if err != nil {
			return err
		}
		s.apply(reply)
	}
}

// selection is the steps that go by one name, and all below them. If name is empty it is every step.
type selection struct {
	name     string
	selected map[structs.Seq]bool
	// unfinished has the topmost selected steps that have not finished.
	unfinished map[structs.Seq]bool
}

// add records a new or changed step, and reports whether it is selected. A parent must be added before its children.
func (s selection) add(w *structs.Workflow, step *structs.Step) bool {
	if s.name == "" {
		return true
	}
	below := s.selected[step.Parent]
	if !below && !s.selected[step.Seq] && !s.matches(w, step) {
		return false
	}
	s.selected[step.Seq] = true
	if step.Done() {
		delete(s.unfinished, step.Seq)
	} else if !below {
		s.unfinished[step.Seq] = true
	}
	return true
}

func (s selection) matches(w *structs.Workflow, step *structs.Step) bool {
	if step.Kind == structs.KindTop {
		return false
	}
	return s.name == w.DisplayName(step) || s.name == w.StepName(step) || s.name == structs.ArgoID(w.Name, step.Path) ||
		(step.Kind == structs.KindPod && s.name == view.PodName(w, step))
}

// empty reports whether a name was given, and no step has had it.
func (s selection) empty() bool { return s.name != "" && len(s.selected) == 0 }

// done reports whether there are steps with the name, and all have finished.
func (s selection) done() bool { return len(s.selected) > 0 && len(s.unfinished) == 0 }
