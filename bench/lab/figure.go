package lab

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// Figure is one result of a workload. Its fields' names are the keys of the saved results.
type Figure struct {
	// What says what was measured, in a few words that need no context.
	What  string
	Value float64
	Unit  string
	// AtMost or AtLeast is the figure's target, if it has one.
	AtMost  *float64 `json:",omitempty"`
	AtLeast *float64 `json:",omitempty"`
	// Detail has the measurements behind a ratio.
	Detail string `json:",omitempty"`
	// Simulated is set if the nodes ran no processes.
	Simulated bool `json:",omitempty"`
	// Bars are the figure's entries in the chart.
	Bars []Bar `json:",omitempty"`
}

// Bar is what one task of a workload costs one system.
type Bar struct {
	Workload, System string
	Milliseconds     float64
}

// Report adds a result.
func (l *Lab) Report(f Figure) { l.figures = append(l.figures, f) }

// Title says what was measured, and whether on simulated nodes.
func (f Figure) Title() string {
	if f.Simulated {
		return f.What + " (simulated nodes)"
	}
	return f.What
}

func (f Figure) Result() string { return strings.TrimSpace(Number(f.Value) + " " + f.Unit) }

// Met reports whether the figure is within its target, if it has one.
func (f Figure) Met() bool {
	return (f.AtMost == nil || f.Value <= *f.AtMost) && (f.AtLeast == nil || f.Value >= *f.AtLeast)
}

// Target returns the target in words, or "" if there is none.
func (f Figure) Target() string {
	switch {
	case f.AtMost != nil:
		return "at most " + strconv.FormatFloat(*f.AtMost, 'f', -1, 64)
	case f.AtLeast != nil:
		return "at least " + strconv.FormatFloat(*f.AtLeast, 'f', -1, 64)
	}
	return ""
}

// Number formats a value with three significant digits, or with all digits of its whole part if there are more.
func Number(value float64) string {
	if value == 0 {
		return "0"
	}
	return fmt.Sprintf("%.*f", max(0, 2-int(math.Floor(math.Log10(math.Abs(value))))), value)
}

// Millis formats seconds as milliseconds.
func Millis(seconds float64) string { return Number(seconds*1000) + " ms" }
