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

	// Reread is set if the workflow's variables have changed, so that inputs must be worked out again.
	Reread bool
	// WholeGroups reruns the successful steps of a step group or a loop too, as Argo does when a retry sets parameters.
	WholeGroups bool
	// Failed is whether the step had failed, rather than being reopened for a marked step below it.
	Failed bool
	// Selector is matched against the steps from MatchAt on before anything else. Only the top step has one.
	Selector string
	MatchAt  Seq
	// Fates holds the fate of each child of a Steps or DAG step. They are fixed first, since resetting erases their grounds.
	Fates []byte
	// At is the next child to reset.
	At int
}

// Copy is a finished run, packed for a new workflow to carry on from.
type Copy struct {
	Header *Workflow
	Top    *Step
	Chunks [][]byte
}
