package tail

import (
	"context"
	"sync"
	"time"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

const (
	// maxFollowed bounds the running tasks that one stream follows at once.
	// The lines of any others come when a place is free, or when they end.
	maxFollowed = 512
	lineWait    = time.Minute
)

// tasks is how far a stream has come in each task's log.
type tasks struct {
	servers transport.Caller
	fail    context.CancelCauseFunc

	// known holds nil for a task whose lines have all been sent.
	known map[structs.AllocationID]*task
	// queue holds running tasks that have no follower yet.
	queue     []*task
	followed  int
	followers sync.WaitGroup

	writing sync.Mutex
	out     Writer
}

// task belongs to its follower while it has one.
type task struct {
	next              structs.LogsRequest
	name, displayName string
	// skip drops the next reply's lines. That is how to start at the end, since a node's least tail is one line.
	skip bool
	// unfollow, if set, ends the follower and waits for it.
	unfollow func()
}

func newTask(w *structs.Workflow, step *structs.Step, last *int) *task {
	t := &task{
		next: structs.LogsRequest{Node: step.Node, Allocation: step.Allocation},
		name: view.StepName(w, step), displayName: view.DisplayName(w, step),
	}
	if last != nil {
		t.next.Tail, t.skip = max(*last, 1), *last == 0
	}
	return t
}

func newTasks(servers transport.Caller, out Writer, fail context.CancelCauseFunc) *tasks {
	return &tasks{servers: servers, out: out, fail: fail, known: map[structs.AllocationID]*task{}}
}

// update sends what a changed step's task has written, and queues it for following if it runs.
// last, if set, is how many of a new task's lines so far are wanted.
func (ts *tasks) update(ctx context.Context, w *structs.Workflow, step *structs.Step, last *int) error {
	t, known := ts.known[step.Allocation]
	if !known {
		t = newTask(w, step, last)
	}
	switch {
	case t != nil && step.Phase.Finished():
		return ts.finish(ctx, t)
	case known:
		return nil
	}
	ts.known[step.Allocation] = t
	ts.queue = append(ts.queue, t)
	// A task may write faster than the stream is read, so catching up stops at the present.
	now := structs.TimeOf(time.Now())
	return ts.read(ctx, t, func(r *structs.LogsReply) bool {
		return r.More && (len(r.Lines) == 0 || r.Lines[len(r.Lines)-1].At <= now)
	})
}

// finish sends the rest of an ended task's lines before anything else goes on,
// so they come before those of any task that waited for it.
func (ts *tasks) finish(ctx context.Context, t *task) error {
	if t.unfollow != nil {
		t.unfollow()
		ts.followed--
	}
	ts.known[t.next.Allocation] = nil
	t.next.Wait = 0
	return ts.read(ctx, t, func(r *structs.LogsReply) bool { return r.More })
}

// follow gives the free places to the tasks that have waited longest.
func (ts *tasks) follow(ctx context.Context) {
	for ; len(ts.queue) > 0 && ts.followed < maxFollowed; ts.queue = ts.queue[1:] {
		if t := ts.queue[0]; ts.known[t.next.Allocation] != nil {
			ts.startFollower(ctx, t)
		}
	}
}

func (ts *tasks) startFollower(ctx context.Context, t *task) {
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan struct{})
	t.unfollow = func() {
		cancel()
		<-stopped
	}
	t.next.Wait = lineWait
	ts.followed++
	ts.followers.Go(func() {
		defer close(stopped)
		err := ts.read(ctx, t, func(r *structs.LogsReply) bool { return r.More || !r.Ended })
		if err != nil && ctx.Err() == nil {
			ts.fail(err)
		}
	})
}

// read sends a task's lines, part by part, for as long as goOn says.
func (ts *tasks) read(ctx context.Context, t *task, goOn func(*structs.LogsReply) bool) error {
	for ctx.Err() == nil {
		reply, err := transport.AllocationLogs.Call(ctx, ts.servers, new(t.next))
		if err != nil {
			return err
		}
		if t.skip {
			reply.Lines = nil
		}
		t.next.Offset, t.next.Tail, t.skip = reply.Next, 0, false
		if err := ts.send(t, reply); err != nil || !goOn(reply) {
			return err
		}
	}
	return ctx.Err()
}

func (ts *tasks) send(t *task, reply *structs.LogsReply) error {
	ts.writing.Lock()
	defer ts.writing.Unlock()
	for _, line := range reply.Lines {
		stream := "stdout"
		if line.Stderr {
			stream = "stderr"
		}
		if err := ts.out.Line(api.LogLine{Time: line.At.Std(), Step: t.name, DisplayName: t.displayName, Stream: stream, Text: line.Text}); err != nil {
			return err
		}
	}
	if following := t.next.Wait != 0; following && !reply.More {
		return ts.out.Flush()
	}
	return nil
}

func (ts *tasks) flush() error {
	ts.writing.Lock()
	defer ts.writing.Unlock()
	return ts.out.Flush()
}
