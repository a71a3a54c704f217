package tail

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// maxFollowed bounds the running tasks that one stream follows at once.
	// The lines of any others come when another stops being followed, or when they end.
	maxFollowed = 512
	// readAhead is how many new tasks' logs are read at once, so that many short logs do not cost a round trip each.
	readAhead = 16
	// followWait is how long a node holds a follower's request while the task prints nothing.
	followWait = time.Minute
	// retryInterval is the wait before a follower asks again for a log whose node is away.
	retryInterval = time.Second
)

// tasks reads the logs of a stream's tasks. A log comes in pages, each the reply to one call.
// The stream's own goroutine reads what a task has written so far, and the end of a task that has ended.
// In between, a follower goroutine reads the lines as they come.
type tasks struct {
	servers transport.Caller
	stale   bool
	prefix  string
	fail    context.CancelCauseFunc

	// known has every task that the stream has met. It holds nil for one whose lines have all been sent.
	known map[structs.AllocationID]*task
	// queue holds running tasks that have no follower yet.
	queue []*task
	// followed counts the followers. readers waits for them, and for the goroutines that read ahead.
	followed int
	readers  sync.WaitGroup

	writing sync.Mutex
	out     Writer
}

// task is the stream's position in one log.
type task struct {
	// next is the request for the next page. While the task has a follower, only that uses it.
	next                       msg.StepLogsRequest
	name, displayName, podName string
	// first waits for the page that is read ahead. It is nil once that has been taken.
	first func() (*msg.LogsReply, error)
	// queued stays set once it has joined the queue for a follower.
	queued bool
	// away is set while its node cannot be reached, so that the notice of that is sent only once.
	away bool
	// unfollow, if set, ends the follower and waits for it.
	unfollow func()
}

// update sends, step by step, what the tasks of some changed steps have written.
// last, if set, is how many of a new task's lines so far are wanted.
func (ts *tasks) update(ctx context.Context, w *structs.Workflow, steps []*structs.Step, last *int) error {
	prefetched := 0
	for i, step := range steps {
		for ; prefetched < min(i+readAhead, len(steps)); prefetched++ {
			ts.prefetch(ctx, w, steps[prefetched], last)
		}
		if err := ts.catchUp(ctx, ts.known[step.Allocation], step.Phase.Finished()); err != nil {
			return err
		}
	}
	return nil
}

// prefetch starts to read the first page of a step's task, unless that task is known already.
func (ts *tasks) prefetch(ctx context.Context, w *structs.Workflow, step *structs.Step, last *int) {
	if _, known := ts.known[step.Allocation]; known {
		return
	}
	request := msg.StepLogsRequest{
		Namespace: w.Namespace, Workflow: w.ID, Step: step.Seq, Stale: ts.stale,
		Part: msg.LogsRequest{Node: step.Node, Allocation: step.Allocation},
	}
	first := sync.OnceValues(func() (*msg.LogsReply, error) { return ts.fetchFirst(ctx, request, last) })
	ts.readers.Go(func() { _, _ = first() })
	ts.known[step.Allocation] = &task{next: request, name: w.StepName(step), displayName: w.DisplayName(step), podName: view.PodName(w, step), first: first}
}

// fetchFirst reads a task's first page: the start of its log, or the start of its last lines.
func (ts *tasks) fetchFirst(ctx context.Context, request msg.StepLogsRequest, last *int) (_ *msg.LogsReply, err error) {
	var surplus int // how many lines of the page come before the wanted ones
	switch {
	case last == nil:
		return ts.fetch(ctx, request)
	case *last == 0:
		// A Tail of zero means the whole log. So to start at the end, ask for one line and drop it.
		request.Part.Tail, surplus = 1, 1
	case ts.prefix == "":
		request.Part.Tail = *last
	default:
		if request.Part.Offset, surplus, err = ts.seekLast(ctx, request, *last); err != nil {
			return nil, err
		}
	}
	page, err := ts.fetch(ctx, request)
	if err == nil && surplus > 0 {
		lines := ts.withPrefix(page.Lines)
		page.Lines = lines[min(surplus, len(lines)):]
	}
	return page, err
}

// seekLast finds the page in which the last lines with the prefix begin, and how many of its matching lines come before them.
// A node knows nothing of the prefix, so this reads the log up to the present, and keeps only a count for each page.
func (ts *tasks) seekLast(ctx context.Context, request msg.StepLogsRequest, last int) (offset int64, surplus int, _ error) {
	type pageCount struct {
		offset int64
		lines  int
	}
	var counts []pageCount
	total := 0
	now := structs.TimeOf(time.Now())
	for {
		reply, err := ts.fetch(ctx, request)
		if err != nil {
			return 0, 0, err
		}
		lines := len(ts.withPrefix(reply.Lines))
		counts = append(counts, pageCount{request.Part.Offset, lines})
		total += lines
		for total-counts[0].lines >= last {
			total -= counts[0].lines
			counts = counts[1:]
		}
		request.Part.Offset = reply.Next
		if !hasMoreBy(now, reply) {
			return counts[0].offset, max(total-last, 0), nil
		}
	}
}

// hasMoreBy reports whether the next page may have lines that were written by the time now.
func hasMoreBy(now structs.Time, r *msg.LogsReply) bool {
	return r.More && (len(r.Lines) == 0 || r.Lines[len(r.Lines)-1].At <= now)
}

func (ts *tasks) withPrefix(lines []msg.LogLine) []msg.LogLine {
	if ts.prefix == "" {
		return lines
	}
	return slices.DeleteFunc(slices.Clone(lines), func(line msg.LogLine) bool { return !strings.HasPrefix(line.Text, ts.prefix) })
}

// catchUp sends all the lines of a task that has ended. For a new one that is running, it sends those so far and queues it for following.
func (ts *tasks) catchUp(ctx context.Context, t *task, ended bool) error {
	switch {
	case t != nil && ended:
		return ts.finish(ctx, t)
	case t == nil, t.queued:
		return nil
	}
	t.queued = true
	ts.queue = append(ts.queue, t)
	// A task may write faster than the stream is read, so catching up stops at the present.
	now := structs.TimeOf(time.Now())
	return ts.read(ctx, t, func(r *msg.LogsReply) bool { return hasMoreBy(now, r) })
}

// finish sends the rest of an ended task's lines before anything else goes on,
// so they come before those of any task that waited for it.
func (ts *tasks) finish(ctx context.Context, t *task) error {
	if t.unfollow != nil {
		t.unfollow()
		ts.followed--
	}
	ts.known[t.next.Part.Allocation] = nil
	t.next.Part.Wait = 0
	return ts.read(ctx, t, func(r *msg.LogsReply) bool { return r.More })
}

// follow starts followers, up to maxFollowed, for the tasks that have been queued longest.
func (ts *tasks) follow(ctx context.Context) {
	for ; len(ts.queue) > 0 && ts.followed < maxFollowed; ts.queue = ts.queue[1:] {
		if t := ts.queue[0]; ts.known[t.next.Part.Allocation] != nil {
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
	t.next.Part.Wait = followWait
	ts.followed++
	ts.readers.Go(func() {
		defer close(stopped)
		err := ts.read(ctx, t, func(r *msg.LogsReply) bool { return r.More || !r.Ended })
		if err != nil && ctx.Err() == nil {
			ts.fail(err)
		}
	})
}

// read sends a task's lines, page by page, until wantMore returns false.
func (ts *tasks) read(ctx context.Context, t *task, wantMore func(*msg.LogsReply) bool) error {
	for ctx.Err() == nil {
		page, err := ts.nextPage(ctx, t)
		if err != nil {
			return err
		}
		t.next.Part.Offset = page.Next
		if err := ts.send(t, page); err != nil || !wantMore(page) {
			return err
		}
		if page.Away != "" {
			_ = pause.For(ctx, retryInterval) // The loop sees the context's end.
		}
	}
	return ctx.Err()
}

func (ts *tasks) nextPage(ctx context.Context, t *task) (*msg.LogsReply, error) {
	if first := t.first; first != nil {
		t.first = nil
		return first()
	}
	return ts.fetch(ctx, t.next)
}

func (ts *tasks) fetch(ctx context.Context, request msg.StepLogsRequest) (*msg.LogsReply, error) {
	return transport.AllocationLogs.Call(ctx, ts.servers, &request)
}

// send writes a page's lines. A follower also flushes them once it has caught up.
func (ts *tasks) send(t *task, reply *msg.LogsReply) error {
	ts.writing.Lock()
	defer ts.writing.Unlock()
	if reply.Away != "" && !t.away {
		notice := api.LogLine{Time: time.Now().UTC(), Step: t.name, DisplayName: t.displayName, Stream: api.StreamNotice, Text: reply.Away}
		if err := ts.out.Line(Line{notice, t.podName}); err != nil {
			return err
		}
	}
	t.away = reply.Away != ""
	for _, line := range ts.withPrefix(reply.Lines) {
		if err := ts.out.Line(Line{t.apiLine(line), t.podName}); err != nil {
			return err
		}
	}
	if following := t.next.Part.Wait != 0; following && !reply.More {
		return ts.out.Flush()
	}
	return nil
}

func (t *task) apiLine(line msg.LogLine) api.LogLine {
	shown := api.LogLine{Time: line.At.Std(), Step: t.name, DisplayName: t.displayName, Stream: "stdout", Text: line.Text, AfterGap: line.AfterGap, Partial: line.Partial}
	if line.Stderr {
		shown.Stream = "stderr"
	}
	if !utf8.ValidString(line.Text) {
		shown.Raw = []byte(line.Text)
	}
	return shown
}

func (ts *tasks) flush() error {
	ts.writing.Lock()
	defer ts.writing.Unlock()
	return ts.out.Flush()
}
