package document

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirflow/weir/structs/limits"
)

// Fault is one thing wrong with a file. Lines and columns count from 1.
type Fault struct {
	Line, Column int
	Message      string
	Warning      bool
}

// Report collects the faults of one file. The zero value is ready to use.
type Report struct {
	source []byte
	faults []Fault
	seen   map[Fault]bool
	errors int
	// warnings have the same bound as errors, but a count of their own.
	warnings int
	// secretive, once it has been asked, says whether the file may hold a Secret.
	secretive *bool
}

const (
	maxMessageBytes = 1000
	// Finding the nearest name costs as much as there are names, so only the first errors get one.
	maxSuggestions = 50
)

func (r *Report) add(at position, warning bool, message string) {
	f := Fault{at.line, at.column, limits.Shorten(message, maxMessageBytes), warning}
	if r.seen[f] || r.full() || warning && r.warnings > limits.FileErrors.Max {
		return
	}
	if r.seen == nil {
		r.seen = map[Fault]bool{}
	}
	r.seen[f] = true
	count, what := &r.errors, "the number of errors"
	if warning {
		count, what = &r.warnings, "the number of warnings"
	}
	*count++
	if err := limits.FileErrors.Check(what, *count); err != nil {
		f.Message = err.Error() + "; no more are shown"
	}
	r.faults = append(r.faults, f)
}

func (r *Report) full() bool { return r.errors > limits.FileErrors.Max }

func (r *Report) errorf(at position, format string, args ...any) {
	r.add(at, false, fmt.Sprintf(format, args...))
}

// WarnOfFile adds a warning about the file as a whole.
func (r *Report) WarnOfFile(message string) { r.add(start, true, message) }

// Failed reports whether any fault is an error.
func (r *Report) Failed() bool { return r.errors > 0 }

// Faults returns the faults in the order of their places.
func (r *Report) Faults() []Fault {
	slices.SortStableFunc(r.faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return r.faults
}
