package structs

// Phase is the state of a workflow or a step, in Argo's words.
type Phase string

// The phases. Failed means that the task itself failed; Error means that Weir or the node could not run it.
const (
	PhasePending   Phase = "Pending"
	PhaseRunning   Phase = "Running"
	PhaseSucceeded Phase = "Succeeded"
	PhaseFailed    Phase = "Failed"
	PhaseError     Phase = "Error"
	PhaseSkipped   Phase = "Skipped"
	PhaseOmitted   Phase = "Omitted"
)

func (p Phase) Bad() bool { return p == PhaseFailed || p == PhaseError }

// Completed reports whether the work was tried and has ended.
func (p Phase) Completed() bool { return p == PhaseSucceeded || p.Bad() }

func (p Phase) Finished() bool { return p.Completed() || p == PhaseSkipped || p == PhaseOmitted }
