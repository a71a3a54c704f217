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

// QueueSpan is the kind of a step's wait at its Place. suspended says that the workflow's gate is shut by a person.
func (s *Step) QueueSpan(suspended bool) SpanKind {
	switch queue := s.Place.Queue; {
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

// Spans is a step's whole time, in order and without gaps. Only waits are stored: the rest follows from its instants.
func (s *Step) Spans(header *Workflow) []Span {
	parent := s.Kind != KindPod && s.Kind != KindSuspend && s.Kind != KindSkipped
	end := s.FinishedAt
	if s.Serving {
		end = 0
	}
	line := timeline{at: s.StartedAt}
	wait := func(w Span) {
		switch {
		case parent && !s.Hidden && line.at != 0 && line.at < w.From:
			line.add(SpanRunning, w.From)
		case len(line.spans) == 0:
			line.at = w.From
		}
		line.add(w.Kind, w.To)
	}
	for _, w := range s.Waited {
		wait(w)
	}
	switch {
	case s.Place != nil:
		wait(Span{Kind: s.QueueSpan(header.Suspended), From: s.Place.Since})
	case s.NotBefore != 0 || line.at == 0:
	case parent && s.Listed():
		line.add(SpanRunning, end)
	case s.NodeName != "" && s.RanAt == 0:
		line.add(SpanStarting, end)
	case s.NodeName != "": // unlike the allocation, the name is kept in the archive
		line.add(SpanStarting, s.RanAt)
		line.add(SpanRunning, end)
	}
	return line.spans
}

// timeline lays spans end to end, from at on.
type timeline struct {
	spans []Span
	at    Time
}

// add drops a span that takes no time, but for a first run. Clocks differ, so one may even seem to end before it begins.
func (l *timeline) add(kind SpanKind, to Time) {
	last := len(l.spans) - 1
	if to != 0 {
		to = max(to, l.at)
	}
	switch {
	case last >= 0 && l.spans[last].To == 0:
		return
	case to == l.at && (kind != SpanRunning || last >= 0 && l.spans[0].Kind == SpanRunning):
	case last >= 0 && l.spans[last].Kind == kind:
		l.spans[last].To = to
	default:
		l.spans = append(l.spans, Span{Kind: kind, From: l.at, To: to})
	}
	l.at = to
}
