package invariant

import "github.com/weirflow/weir/structs"

// checkSpans checks that a step's waits are in order, and that its timeline has no gap and lasts until the step's end.
func (w *workflowChecker) checkSpans(s *structs.Step) {
	ended := s.Phase.Finished() && !s.Serving
	var at structs.Time
	for i, wait := range s.Waited {
		lasts := wait.To == 0 && wait.Kind == structs.SpanBackoff && i == len(s.Waited)-1 && !ended
		if wait.From < at || wait.To < wait.From && !lasts {
			w.breach(s, "has waits that are out of order or were never ended: %v", s.Waited)
		}
		at = wait.To
	}
	spans := s.Spans(w.header)
	for i := 1; i < len(spans); i++ {
		if spans[i].From != spans[i-1].To {
			w.breach(s, "has a gap between its spans: %v", spans)
		}
	}
	if ran := s.NodeName != ""; ended && ran && (len(spans) == 0 && s.FinishedAt > s.StartedAt || len(spans) > 0 && spans[len(spans)-1].To < s.FinishedAt) {
		w.breach(s, "has spans that end before it does: %v", spans)
	}
}
