package structs

import "github.com/weirflow/weir/structs/limits"

// Flaw is why a task's result is not all that it printed, and so must not be used.
type Flaw uint8

// The flaws.
const (
	// FlawTooLarge exceeds limits.ParameterBytes.
	FlawTooLarge Flaw = iota + 1
	// FlawGap may lack a part that the driver missed.
	FlawGap
	// FlawCut was cut to CutResultBytes by a node of format 1.
	FlawCut
)

// CutResultBytes is how much of a longer result was kept in format 1.
const CutResultBytes = 256 << 10

// ResultFlaw is zero if the result is whole.
func (e *TaskEnd) ResultFlaw() Flaw {
	switch {
	case len(e.Result) > limits.ParameterBytes.Max:
		return FlawTooLarge
	case e.ResultHasGap:
		return FlawGap
	case !e.ResultUncut && len(e.Result) == CutResultBytes:
		return FlawCut
	default:
		return 0
	}
}
