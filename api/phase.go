package api

// Phase is the state of a workflow or a step.
type Phase string

// The phases. Failed means that the work said no, Error that the machinery broke.
const (
	Pending   Phase = "Pending"
	Running   Phase = "Running"
	Succeeded Phase = "Succeeded"
	Failed    Phase = "Failed"
	Errored   Phase = "Error"
	Skipped   Phase = "Skipped"
	Omitted   Phase = "Omitted"
)

// Finished reports whether the phase is a final one.
func (p Phase) Finished() bool { return p != "" && p != Pending && p != Running }

// Bad reports whether the phase is Failed or Error.
func (p Phase) Bad() bool { return p == Failed || p == Errored }
