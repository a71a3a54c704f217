package tail

import (
	"context"
	"iter"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/pause"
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
	*Stream
	fail context.CancelCauseFunc

	// known has every task that the stream has met. It holds nil for one whose lines have all been sent.
	known map[taskID]*task
	// queue holds running tasks that have no follower yet.
	queue []*task
	// followed counts the followers. readers waits for them, and for the goroutines that read ahead.
	followed int
	readers  sync.WaitGroup

	writing sync.Mutex
	out     Writer
}

// task is one task of the stream.
type task struct {
	id taskID
	// While the task has a follower, only that uses the log.
	log taskLog
	// blank has the fields that all its lines share.
	blank Line
	// first waits for the page that is read ahead. It is nil once that has been taken.
	first func() (*page, error)
	// queued stays set once it has joined the queue for a follower. whole is set once the node has given its last line.
	queued, whole bool
	// notice is that of the last page, so that it is sent only once while the node is away.
	notice string
	// unfinished has the text of each stream's unfinished line, as the reader has it.
	unfinished [2]string
	// unfollow, if set, ends the follower and waits for it.
	unfollow func()
}

// update sends, step by step, what the tasks of the changed steps have written.
// last, if set, is how many of a new task's lines so far are wanted.
func (ts *tasks) update(ctx context.Context, last *int) error {
	prefetched := 0
	for i, step := range ts.changed {
		for ; prefetched < min(i+readAhead, len(ts.changed)); prefetched++ {
			ts.prefetch(ctx, ts.changed[prefetched], last)
		}
		if err := ts.catchUp(ctx, ts.known[step.taskID], step); err != nil {
			return err
		}
	}
	return nil
}

// prefetch starts to read the first page of a step's task, unless that task is known already.
func (ts *tasks) prefetch(ctx context.Context, step *taskStep, last *int) {
	if _, known := ts.known[step.taskID]; known {
		return
	}
	t := &task{id: step.taskID, log: taskLog{
		servers: ts.servers, stale: ts.Stale, workflow: ts.header, step: step, last: last,
		filter: filter{prefix: ts.Prefix, grep: ts.Grep}, next: msg.LogsRequest{Unfinished: ts.Unfinished},
	}}
	t.log.source = t.log.askNode
	t.blank = Line{api.LogLine{Step: step.name, DisplayName: step.displayName, Retries: ts.attempts[step.seq].numbers, Rerun: ts.reruns.of(step)}, step.podName}
	first := sync.OnceValues(func() (*page, error) { return t.log.nextPage(ctx) })
	ts.readers.Go(func() { _, _ = first() })
	t.first, ts.known[t.id] = first, t
}

// catchUp sends all the lines of a task that has ended. For a new one that is running, it sends those so far and queues it for following.
func (ts *tasks) catchUp(ctx context.Context, t *task, step *taskStep) error {
	switch {
	case t != nil && step.ended:
		return ts.finish(ctx, t, step)
	case t == nil, t.queued:
		return nil
	}
	t.queued = true
	ts.queue = append(ts.queue, t)
	// A task may write faster than the stream is read, so catching up stops at the present.
	now := structs.TimeOf(time.Now())
	return ts.read(ctx, t, func(p *page) bool { return p.hasMoreBy(now) })
}

// finish sends the rest of an ended task's lines before anything else goes on,
// so they come before those of any task that waited for it.
func (ts *tasks) finish(ctx context.Context, t *task, step *taskStep) error {
	if t.unfollow != nil {
		t.unfollow()
		ts.followed--
	}
	ts.known[t.id] = nil
	// A task that is only now met is being read ahead, and has the step already.
	if t.queued {
		t.log.workflow, t.log.step, t.log.next.Wait = ts.header, step, 0
	}
	if t.whole {
		return nil
	}
	return ts.read(ctx, t, func(p *page) bool { return p.More })
}

// follow starts followers, up to maxFollowed, for the tasks that have been queued longest.
func (ts *tasks) follow(ctx context.Context) {
	for ; len(ts.queue) > 0 && ts.followed < maxFollowed; ts.queue = ts.queue[1:] {
		if t := ts.queue[0]; ts.known[t.id] != nil {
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
	t.log.next.Wait = followWait
	ts.followed++
	ts.readers.Go(func() {
		defer close(stopped)
		err := ts.read(ctx, t, func(p *page) bool { return p.More || !p.Ended })
		if err != nil && ctx.Err() == nil {
			ts.fail(err)
		}
	})
}

// read sends a task's lines, page by page, until wantMore returns false.
func (ts *tasks) read(ctx context.Context, t *task, wantMore func(*page) bool) error {
	for ctx.Err() == nil {
		p, err := t.nextPage(ctx)
		if err != nil {
			return err
		}
		t.whole = p.Ended && p.notice == ""
		if err := ts.send(t, p); err != nil || !wantMore(p) {
			return err
		}
		if p.Away != "" {
			_ = pause.For(ctx, retryInterval) // The loop sees the context's end.
		}
	}
	return ctx.Err()
}

func (t *task) nextPage(ctx context.Context) (*page, error) {
	if first := t.first; first != nil {
		t.first = nil
		return first()
	}
	return t.log.nextPage(ctx)
}

// send writes a page's lines. A follower also flushes them once it has caught up.
func (ts *tasks) send(t *task, p *page) error {
	ts.writing.Lock()
	defer ts.writing.Unlock()
	for line := range t.lines(p) {
		if err := ts.out.Line(line); err != nil {
			return err
		}
	}
	if following := t.log.next.Wait != 0; following && !p.More {
		return ts.out.Flush()
	}
	return nil
}

// lines yields what the reader is to get of a page: its notice, its lines, and the unfinished lines that the reader lacks.
func (t *task) lines(p *page) iter.Seq[Line] {
	return func(yield func(Line) bool) {
		isNews := p.notice != "" && p.notice != t.notice
		t.notice = p.notice
		if isNews && !yield(t.noticeLine(p.notice, p.complete)) {
			return
		}
		for _, line := range p.Lines {
			t.unfinished[streamOf(line)] = ""
			if !yield(t.line(line)) {
				return
			}
		}
		if p.More {
			return
		}
		now := structs.TimeOf(time.Now())
		latest := [2]msg.LogLine{{At: now}, {At: now, Stderr: true}}
		for _, line := range p.Unfinished {
			latest[streamOf(line)] = line
		}
		for stream, line := range latest {
			if line.Text == t.unfinished[stream] {
				continue
			}
			t.unfinished[stream] = line.Text
			shown := t.line(line)
			shown.Unfinished = true
			if !yield(shown) {
				return
			}
		}
		// No line has matched since the gap, and one that was dropped might have.
		if t.log.filter.gap {
			t.log.filter.gap = false
			yield(t.noticeLine(strings.TrimPrefix(msg.GapNotice, "weir: "), false))
		}
	}
}

func (t *task) noticeLine(text string, complete bool) Line {
	notice := t.blank
	notice.Time, notice.Stream, notice.Text, notice.Complete = time.Now().UTC(), api.StreamNotice, text, complete
	return notice
}

func (t *task) line(line msg.LogLine) Line {
	shown := t.blank
	shown.Time, shown.Stream, shown.Text, shown.Source = line.At.Std(), "stdout", line.Text, t.log.from
	shown.AfterGap, shown.Partial = line.AfterGap, line.Partial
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
