package structs

// SpanKind is what a step did with a stretch of its time.
type SpanKind uint8

// The kinds of span. All before SpanStarting are waits.
const (
	SpanBackoff SpanKind = iota + 1
	SpanParallelism
	SpanLock
	SpanNode
	SpanPerson
	SpanTimer
	SpanStarting
	SpanRunning
)

var spanNames = [...]string{
	SpanBackoff: "backoff", SpanParallelism: "parallelism", SpanLock: "lock", SpanNode: "node",
	SpanPerson: "person", SpanTimer: "timer", SpanStarting: "starting", SpanRunning: "running",
}

func (k SpanKind) String() string { return spanNames[k] }

// Span is a stretch of a step's time. To is zero while it lasts.
type Span struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	Kind     SpanKind
	From, To Time
}

// QueueSpan returns the kind of span for a step that waits in a queue. suspended says whether its workflow is suspended.
func (s *Step) QueueSpan(suspended bool) SpanKind {
	switch queue := s.Waiter.Queue; {
	case queue.Kind.ForNode():
		return SpanNode
	case queue.Kind == QueueLockSet:
		return SpanLock
	case queue.Kind == QueuePerson && s.ResumeAt != 0:
		return SpanTimer
	case queue.Kind == QueuePerson, queue.Gate == TopSeq && suspended:
		return SpanPerson
	default:
		return SpanParallelism
	}
}

// Spans returns a step's timeline, in order and without gaps. Only waits are stored; the other spans follow from the step's timestamps.
func (s *Step) Spans(header *Workflow) []Span {
	// A parent runs between its waits, while a task runs only after them.
	parent := s.Kind != KindPod && s.Kind != KindSuspend && s.Kind != KindSkipped
	end := s.FinishedAt
	if s.Serving {
		end = 0
	}
	t := timeline{at: s.StartedAt}
	wait := func(w Span) {
		switch {
		case parent && !s.Hidden && t.at != 0 && t.at < w.From:
			t.add(SpanRunning, w.From)
		case len(t.spans) == 0:
			t.at = w.From
		}
		t.add(w.Kind, w.To)
	}
	for _, w := range s.Waited {
		wait(w)
	}
	switch {
	case s.Waiter != nil:
		wait(Span{Kind: s.QueueSpan(header.Suspended), From: s.Waiter.Since})
	case s.NotBefore != 0 || t.at == 0:
		return t.spans // the step is in its backoff, or has not started
	case parent && s.Listed():
		t.add(SpanRunning, end)
	case s.NodeName != "" && s.RanAt == 0:
		t.add(SpanStarting, end)
	case s.NodeName != "": // unlike the allocation, the name is kept in the archive
		t.add(SpanStarting, s.RanAt)
		t.add(SpanRunning, end)
	}
	return t.spans
}

// timeline lays spans end to end. at is where the next one begins.
type timeline struct {
	spans []Span
	at    Time
}

// add extends the timeline to an instant, or with zero adds a span that still lasts. It drops spans that take no time,
// except the step's first run. The clocks of nodes differ, so an instant before the last one counts as equal to it.
func (l *timeline) add(kind SpanKind, to Time) {
	last := len(l.spans) - 1
	if to != 0 {
		to = max(to, l.at)
	}
	switch {
	case last >= 0 && l.spans[last].To == 0:
		return
	case to == l.at && (kind != SpanRunning || last >= 0 && l.spans[0].Kind == SpanRunning):
		return
	case last >= 0 && l.spans[last].Kind == kind:
		l.spans[last].To = to
	default:
		l.spans = append(l.spans, Span{Kind: kind, From: l.at, To: to})
	}
	l.at = to
}
