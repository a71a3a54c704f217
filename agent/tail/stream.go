// Package tail merges the logs of a workflow's tasks into one stream, and follows them as they grow.
//
// A blocking query brings the steps that changed, so the cost follows the change and not the workflow's size.
// Each task's lines stay in order. Tasks that are over are sent whole, in the order in which they started;
// only those that run at the same time are interleaved.
package tail

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// roundGap is the least time between two queries, so that a busy workflow wakes its follower once for many plans.
const roundGap = 10 * time.Millisecond

// Request chooses the lines.
type Request struct {
	structs.WorkflowRef
	msg.QueryOptions
	// Step, if set, keeps to the steps with that name, display name, ID or pod name, and all below them.
	Step string
	// Follow goes on until the workflow, or the named step, has finished.
	Follow bool
	// Last, if set, skips all but that many of the lines that each task has written so far.
	Last *int
	// Prefix keeps to the lines that begin with it. Last counts only those.
	Prefix string
	// Keep, if set, chooses among the tasks.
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
	header    *structs.Workflow
	// changed are the selected steps of the latest query that may have lines.
	changed []*structs.Step
}

// Open finds the workflow and the step. The QueryMeta comes with "not found" too,
// and so does a Stream if only the step is missing.
func Open(ctx context.Context, servers transport.Caller, r Request) (*Stream, msg.QueryMeta, error) {
	s := &Stream{Request: r, servers: servers, selection: newSelection(r.Step)}
	if r.Index != 0 {
		// The changes since the caller's index are not enough to start from, so this only waits.
		if _, err := transport.WorkflowGet.Call(ctx, servers, &msg.WorkflowRequest{WorkflowRef: r.WorkflowRef, QueryOptions: r.QueryOptions}); err != nil {
			return nil, msg.QueryMeta{}, err
		}
	}
	s.Index, s.Wait = 0, 0
	reply, err := s.query(ctx)
	if err != nil {
		return nil, msg.QueryMeta{}, err
	}
	if reply.Header == nil {
		return nil, reply.QueryMeta, s.missing(ctx, r.Name, "workflow %.300s not found in namespace %s", r.Name, r.Namespace)
	}
	if s.Name == structs.Latest {
		// From now on the stream keeps to this workflow, whose own index may be lower than that of the alias.
		r.Name, r.Index = reply.Header.Name, 0
		s, _, err = Open(ctx, servers, r)
		return s, reply.QueryMeta, err
	}
	s.take(reply)
	return s, reply.QueryMeta, s.checkStep()
}

// missing is the error for a workflow that is not there: the given one, unless the archive knows it by that name or UID.
func (s *Stream) missing(ctx context.Context, name, format string, args ...any) error {
	reply, err := transport.WorkflowGet.Call(ctx, s.servers, &msg.WorkflowRequest{
		WorkflowRef:  structs.WorkflowRef{Namespace: s.Namespace, Name: name, Archived: true},
		QueryOptions: msg.QueryOptions{Stale: s.Stale}, Brief: true,
	})
	if err == nil && reply.Workflow != nil {
		return msg.Errorf(msg.CodeNotFound, "workflow %s has moved to the archive, which keeps no logs", reply.Workflow.Header.Name)
	}
	return msg.Errorf(msg.CodeNotFound, format, args...)
}

func (s *Stream) query(ctx context.Context) (*msg.StepsReply, error) {
	return transport.WorkflowChanges.Call(ctx, s.servers, &msg.ChangesRequest{WorkflowRef: s.WorkflowRef, QueryOptions: s.QueryOptions})
}

func (s *Stream) take(reply *msg.StepsReply) {
	s.header, s.Index, s.changed = reply.Header, reply.Index, nil
	for _, step := range reply.Items {
		if s.selection.admit(s.header, step) && s.hasLines(step) && (s.Keep == nil || s.Keep(step)) {
			s.changed = append(s.changed, step)
		}
	}
	slices.SortFunc(s.changed, func(a, b *structs.Step) int {
		return cmp.Or(cmp.Compare(startOf(a), startOf(b)), cmp.Compare(a.Allocation, b.Allocation))
	})
}

// hasLines reports whether it is time to ask for a step's lines. A follower waits to hear that the task
// has started or ended, so one that is over in milliseconds costs a single read.
func (s *Stream) hasLines(step *structs.Step) bool {
	return step.Allocation != 0 && (step.RanAt != 0 || step.Phase.Finished() || !s.Follow)
}

// startOf places a task that never ran at its end.
func startOf(step *structs.Step) structs.Time {
	return cmp.Or(step.RanAt, step.FinishedAt, step.StartedAt)
}

func (s *Stream) over() bool { return !s.Follow || s.header.FinishedAt != 0 || s.selection.done() }

// checkStep refuses a step that is not there and that the stream will not wait for.
func (s *Stream) checkStep() error {
	if s.over() && s.selection.empty() {
		return msg.Errorf(msg.CodeNotFound, "the workflow %q has no step %.300q", s.header.Name, s.Step)
	}
	return nil
}

// Copy sends the lines to w.
func (s *Stream) Copy(ctx context.Context, w Writer) error {
	ctx, fail := context.WithCancelCause(ctx)
	tasks := newTasks(s.servers, s.Stale, s.Prefix, w, fail)
	err := s.copy(ctx, tasks)
	if err != nil {
		fail(err)
		err = context.Cause(ctx)
	}
	fail(nil)
	tasks.readers.Wait()
	return err
}

func (s *Stream) copy(ctx context.Context, tasks *tasks) error {
	for last := s.Last; ; last = nil {
		gap := time.After(roundGap)
		if err := tasks.update(ctx, s.header, s.changed, last); err != nil {
			return err
		}
		if s.over() {
			return s.checkStep()
		}
		tasks.follow(ctx)
		if err := tasks.flush(); err != nil {
			return err
		}
		<-gap
		reply, err := s.query(ctx)
		if err != nil {
			return err
		}
		if reply.Header == nil || reply.Header.ID != s.header.ID {
			return s.missing(ctx, s.header.UID, "the workflow %q was deleted", s.header.Name)
		}
		s.take(reply)
	}
}

// selection is the steps that a name stands for, and all below them. With no name it is every step.
type selection struct {
	name   string
	inside map[structs.Seq]bool
	// open are the steps with that name that have not finished.
	open map[structs.Seq]bool
}

func newSelection(name string) selection {
	return selection{name: name, inside: map[structs.Seq]bool{}, open: map[structs.Seq]bool{}}
}

// admit takes note of a step, and reports whether it is selected. A parent must come before its children.
func (s selection) admit(w *structs.Workflow, step *structs.Step) bool {
	switch {
	case s.name == "":
		return true
	case s.inside[step.Parent]:
	case !s.inside[step.Seq] && !s.names(w, step):
		return false
	case step.Done():
		delete(s.open, step.Seq)
	default:
		s.open[step.Seq] = true
	}
	s.inside[step.Seq] = true
	return true
}

func (s selection) names(w *structs.Workflow, step *structs.Step) bool {
	if step.Kind == structs.KindTop {
		return false
	}
	return s.name == w.DisplayName(step) || s.name == w.StepName(step) || s.name == structs.ArgoID(w.Name, step.Path) ||
		(step.Kind == structs.KindPod && s.name == view.PodName(w, step))
}

// empty reports whether a name was given, and no step has had it.
func (s selection) empty() bool { return s.name != "" && len(s.inside) == 0 }

// done reports whether there are steps with the name, and all have finished.
func (s selection) done() bool { return len(s.inside) > 0 && len(s.open) == 0 }
