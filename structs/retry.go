package structs

// NamedText is a parameter as a user gives it.
type NamedText struct{ Name, Text string }

// RetryRecord is one manual retry in a workflow's history.
type RetryRecord struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	At Time
	// Phase and Message are how the run before it had ended.
	Phase             Phase
	Message           string
	RestartSuccessful bool
	Selector          string
	Parameters        []ParameterChange
}

// ParameterChange is a parameter that a retry set. From is nil if there was none of that name.
type ParameterChange struct {
	Name string
	From *string
	To   string
}

// Overrides lists the parameters that retries have set, oldest first.
func (s *Spec) Overrides() (all []NamedText) {
	for _, retry := range s.Retries {
		for _, change := range retry.Parameters {
			all = append(all, NamedText{change.Name, change.To})
		}
	}
	return all
}

// Mark is what a retry's selector has asked of a step.
type Mark uint8

// The marks.
const (
	// MarkReopen is on the steps above one that the selector matched.
	MarkReopen Mark = iota + 1
	// MarkRestart has the step removed with all below it, to be run afresh.
	MarkRestart
)

// Reset is on a step that a manual retry has reopened, until its children are reset in their turn.
type Reset struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// WholeGroups reruns the successful steps of a step group or a loop too, as Argo does when a retry sets parameters.
	WholeGroups bool
	// Failed is whether the step had failed, rather than being reopened for a marked step below it.
	Failed bool
	// Only the top step has these. MatchAt is zero until the workflow's parameters have been read again;
	// then Selector is matched against the steps from MatchAt on.
	Selector string
	MatchAt  Seq
	// Fates holds a Fate for each child of a Steps or DAG step. They are fixed first, since resetting erases their grounds.
	Fates []byte
	// At counts the children dealt with, on the way back over them and then on the way forward.
	At int
}

// Fate is what a manual retry does to a step.
type Fate = byte

// The fates.
const (
	FateKeep Fate = iota
	// FateErase removes the step and all below it, so that it runs as if for the first time.
	FateErase
	// FateReopen has the step admitted again, to reset its own children.
	FateReopen
	// FateClose keeps the entrypoint's outcome, and runs the workflow's exit handler again.
	FateClose
)

// Copy is a finished run, packed for a new workflow to carry on from.
type Copy struct {
	Header *Workflow
	Top    *Step
	Chunks [][]byte
	// NewParameters is set if the new workflow overrides any.
	NewParameters bool
}
