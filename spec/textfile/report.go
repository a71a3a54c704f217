package textfile

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/weirflow/weir/structs/limits"
)

// Point is a line and a column of a file. Both count from 1.
type Point struct{ Line, Column int }

// Start is where faults of a file as a whole are shown.
var Start = Point{1, 1}

// PointAt returns the line and the column of a byte offset in text.
func PointAt(text []byte, offset int) Point {
	before := text[:offset]
	lineStart := bytes.LastIndexByte(before, '\n') + 1
	return Point{bytes.Count(before, []byte("\n")) + 1, utf8.RuneCount(before[lineStart:]) + 1}
}

// OffsetOf is the reverse of PointAt. For a point beyond the text it returns the text's length.
func OffsetOf[T string | []byte](text T, at Point) int {
	for offset, r := range string(text) {
		switch {
		case at == Start:
			return offset
		case at.Line == 1:
			at.Column--
		case r == '\n':
			at.Line--
		}
	}
	return len(text)
}

// Fault is one error or warning about a file.
type Fault struct {
	File string // empty if the reader does not know the file's name
	Point
	Message string
	Warning bool
}

// String returns the fault in the form that compilers use.
func (f Fault) String() string {
	if f.Warning {
		f.Message = "warning: " + f.Message
	}
	if f.File != "" {
		f.File += ":"
	}
	return fmt.Sprintf("%s%d:%d: %s", f.File, f.Line, f.Column, f.Message)
}

// Errors returns the faults that are not warnings.
func Errors(faults []Fault) []Fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f Fault) bool { return f.Warning })
}

// MaxMessageBytes is the length to which a Report cuts a message.
const MaxMessageBytes = 1000

// Report collects the faults of one file. It drops repeats, and bounds the number of errors and that of warnings.
type Report struct {
	File string

	faults           []Fault
	seen             map[Fault]bool
	errors, warnings int
}

// Errorf adds an error.
func (r *Report) Errorf(at Point, format string, args ...any) {
	r.Add(at, false, fmt.Sprintf(format, args...))
}

func (r *Report) Warn(at Point, message string) { r.Add(at, true, message) }

// Add adds an error or a warning. The first one beyond the limit is replaced by a note that says so.
func (r *Report) Add(at Point, warning bool, message string) {
	f := Fault{r.File, at, limits.Shorten(message, MaxMessageBytes), warning}
	if r.seen[f] || r.Full() || warning && r.warnings > limits.FileErrors.Max {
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

// Failed reports whether any fault is an error.
func (r *Report) Failed() bool { return r.errors > 0 }

// Full reports whether there are so many errors that further faults are dropped.
func (r *Report) Full() bool { return r.errors > limits.FileErrors.Max }

// MaySuggest reports whether the next error may offer the name that was probably meant.
// Finding that name costs as much as there are names, so only the first errors get one.
func (r *Report) MaySuggest() bool {
	const maxSuggestions = 50
	return r.errors < maxSuggestions
}

// Faults returns the faults in the order of their positions.
func (r *Report) Faults() []Fault {
	slices.SortStableFunc(r.faults, func(a, b Fault) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return r.faults
}
