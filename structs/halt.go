package structs

// HaltMode is how hard a part of a workflow is being ended. Each mode does all that the one before does.
type HaltMode uint8

const (
	// HaltDrain starts nothing new.
	HaltDrain HaltMode = iota + 1
	// HaltStop also stops running tasks. Exit hooks still run.
	HaltStop
	// HaltAbort also leaves out the hooks of the steps that it stops.
	HaltAbort
	// HaltTerminate also stops exit hooks, and starts none.
	HaltTerminate
)

// Halt ends a step and all below it. Stop, terminate, delete, deadlines and fail-fast are all halts.
type Halt struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Mode    HaltMode
	Message string
	// Phase is what the step that carries the halt ends as. Those below it end as Failed.
	Phase Phase
	// Cause is the failed step, if this is fail-fast. Work that never started is then Omitted, not Failed.
	Cause Seq
}

// Halting records how far a halt has got with a step.
type Halting struct {
	// Halt is set where a halt begins. It applies to every step below at once.
	Halt *Halt
	// SweepAt is the next child to get the step's Swept.
	SweepAt int
}

// ForgetHalts makes the step as if no halt had reached it.
func (s *Step) ForgetHalts() { s.Halting, s.Swept, s.Cut = Halting{}, 0, false }

// CallsChecked counts the calls whose references a step group has checked. It is stored in SweepAt, which is free until a halt.
func (h *Halting) CallsChecked() int     { return h.SweepAt }
func (h *Halting) SetCallsChecked(n int) { h.SweepAt = n }
