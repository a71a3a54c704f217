package tail

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// source gives the pages of one copy of a log. Each copy has offsets of its own, and only the node's knows a request's Tail.
type source func(context.Context, msg.LogsRequest) (*msg.LogsReply, error)

// taskLog is a stream's position in one task's log. It reads from the node, or else from a copy; see copies.go.
type taskLog struct {
	servers  transport.Caller
	stale    bool
	workflow *structs.Workflow
	step     *taskStep
	// last, if set, is how many of the lines so far the first page begins with.
	last   *int
	filter filter

	source source
	// from names the source as api.LogLine does, so it is empty for the node. causes says why better sources were given up.
	from, causes string
	next         msg.LogsRequest
	// given is how far the node's lines have got, so that a copy need not repeat them.
	given progress
}

// progress is how much of a log has been read.
type progress struct {
	// at is the time of the latest line, or zero before the first.
	at structs.Time
	// bytes is the size of the lines as plain text. It is an offset in the whole log unless skipped is set.
	bytes   int64
	skipped bool
}

func (p *progress) add(lines []msg.LogLine) {
	for _, line := range lines {
		p.at, p.skipped = line.At, p.skipped || line.AfterGap
		p.bytes += int64(len(line.Text))
		if !line.Partial {
			p.bytes++
		}
	}
}

// page is the lines of one reply that the filter has kept.
type page struct {
	*msg.LogsReply
	// readUpTo is the time of the last line that the reply had before it was filtered.
	readUpTo structs.Time
	// notice, if set, says why the node has not given the lines. complete is set if a copy gives all of them.
	notice   string
	complete bool
}

// hasMoreBy reports whether the next page may have lines that were written by the time now.
func (p *page) hasMoreBy(now structs.Time) bool { return p.More && p.readUpTo <= now }

func (l *taskLog) askNode(ctx context.Context, part msg.LogsRequest) (*msg.LogsReply, error) {
	if l.step.allocation == 0 {
		return &msg.LogsReply{Ended: true, Away: "an earlier release of Weir removed this log when it archived the workflow"}, nil
	}
	part.Node, part.Allocation = l.step.node, l.step.allocation
	return transport.AllocationLogs.Call(ctx, l.servers, &msg.StepLogsRequest{
		Namespace: l.workflow.Namespace, Workflow: l.workflow.ID, Step: l.step.seq, Stale: l.stale, Part: part,
	})
}

// nextPage reads on. If the task has ended and its source fails, it goes on with the next best one.
func (l *taskLog) nextPage(ctx context.Context) (*page, error) {
	last := l.last
	l.last = nil
	for notice, complete := "", false; ; {
		p, err := l.read(ctx, last)
		cause := l.whyUnread(p, err)
		if cause != "" && l.step.ended && ctx.Err() == nil {
			notice, complete = l.fallBack(ctx, cause)
			continue
		}
		if err != nil {
			return nil, err
		}
		p.notice, p.complete = cmp.Or(notice, cause), complete
		return p, nil
	}
}

// read returns the present source's next page, or with last the first page of its last lines.
func (l *taskLog) read(ctx context.Context, last *int) (_ *page, err error) {
	request := l.next
	if last != nil && l.from == "" && (*last == 0 || l.filter.matchesAll()) {
		// A Tail of zero means the whole log. So to start at the end, ask for one line and drop it.
		request.Tail = max(*last, 1)
	} else if last != nil {
		if request.Offset, l.filter.skip, err = l.seekLast(ctx, *last); err != nil {
			return nil, err
		}
	}
	reply, err := l.source(ctx, request)
	if err != nil {
		return nil, err
	}
	l.next.Offset, l.next.Seen = reply.Next, reply.UnfinishedVersion()
	l.given.add(reply.Lines)
	l.given.skipped = l.given.skipped || (last != nil && reply.Next > 0)
	p := newPage(reply)
	if request.Tail > 0 && *last == 0 {
		p.Lines = p.Lines[min(1, len(p.Lines)):]
	}
	p.Lines = l.filter.apply(p.Lines)
	p.Unfinished = slices.DeleteFunc(p.Unfinished, func(line msg.LogLine) bool { return !l.filter.matches(line) })
	return p, nil
}

func newPage(reply *msg.LogsReply) *page {
	p := &page{LogsReply: reply}
	if n := len(reply.Lines); n > 0 {
		p.readUpTo = reply.Lines[n-1].At
	}
	return p
}

// seekLast finds the page in which the last lines that match begin, and how many matching lines from there on come before them.
// A source knows nothing of the filter, so this reads the log up to the present, and keeps only a count for each page.
func (l *taskLog) seekLast(ctx context.Context, last int) (offset int64, surplus int, _ error) {
	// start is the offset of a page that no long line reaches into, and the number of matches before it.
	type start struct {
		offset int64
		before int
	}
	counter := l.filter.fresh()
	counter.skip = math.MaxInt
	starts, now := []start{{}}, structs.TimeOf(time.Now())
	for request := (msg.LogsRequest{}); ; {
		reply, err := l.source(ctx, request)
		if err != nil {
			return 0, 0, err
		}
		counter.apply(reply.Lines)
		total := math.MaxInt - counter.skip
		request.Offset = reply.Next
		if !counter.holdsParts() {
			starts = append(starts, start{reply.Next, total})
		}
		for len(starts) > 1 && total-starts[1].before >= last {
			starts = starts[1:]
		}
		if !newPage(reply).hasMoreBy(now) {
			return starts[0].offset, max(total-starts[0].before-last, 0), nil
		}
	}
}
