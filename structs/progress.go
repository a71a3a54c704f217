package structs

import (
	"strconv"
	"strings"
)

// Progress is how many tasks are done of how many, which Argo shows as N/M.
type Progress struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Done, Total int
}

func (p Progress) Plus(other Progress, times int) Progress {
	return Progress{Done: p.Done + times*other.Done, Total: p.Total + times*other.Total}
}

func (p Progress) String() string { return strconv.Itoa(p.Done) + "/" + strconv.Itoa(p.Total) }

// ParseProgress reads N/M, where M is above 0 and at least N.
func ParseProgress(text string) (done, total int, ok bool) {
	before, after, _ := strings.Cut(text, "/")
	n, errDone := strconv.ParseUint(before, 10, 31)
	m, errTotal := strconv.ParseUint(after, 10, 31)
	return int(n), int(m), errDone == nil && errTotal == nil && m > 0 && n <= m
}

// OwnProgress is what a task that reports its own N/M adds to the workflow's progress, in which it already counts as one task.
// A task that has succeeded counts as M/M.
func (s *Step) OwnProgress() Progress {
	done, total, ok := ParseProgress(s.Progress)
	switch {
	case !ok:
		return Progress{}
	case s.Phase == PhaseSucceeded:
		return Progress{Done: total - 1, Total: total - 1}
	default:
		return Progress{Done: done, Total: total - 1}
	}
}

// Progress sums the tasks that exist so far.
func (w *Workflow) Progress() Progress {
	return Progress{Done: w.TasksDone, Total: w.Tasks}.Plus(w.OwnProgress, 1)
}
