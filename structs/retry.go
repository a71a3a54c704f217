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

// Mark is what a retry asks of a step that its selector matches, or that cannot be kept.
type Mark uint8

// The marks.
const (
	// MarkReopen is on the steps above such a one.
	MarkReopen Mark = iota + 1
	// MarkRestart has the step removed with all below it, to be run afresh.
	MarkRestart
	// MarkRevive is on the call of a daemon whose end has failed its scope. It starts again in place, so what follows it may stay.
	MarkRevive
	// MarkClose is on a step that is kept, though one of its hooks has MarkRestart.
	MarkClose
)

// Reruns reports whether the step is to be reopened or run afresh.
func (m Mark) Reruns() bool { return m == MarkReopen || m == MarkRestart }

// Restartable reports whether a retry's selector can run a step afresh. It cannot pick a hook, and what an earlier attempt
// did is of no more account, though the attempt itself stands for its retry step. step looks one up.
func (s *Step) Restartable(step func(Seq) *Step) bool {
	for at := s; at.Parent != 0; at = step(at.Parent) {
		parent := step(at.Parent)
		if at.Role != RoleChild || (at != s && parent.Kind == KindRetry && parent.First != at.Seq) {
			return false
		}
	}
	return true
}

// Review says which of the finished steps a rerun has yet to compare with what they would be given now. Only the top step has one.
// It outlasts a reset that is stopped, so that the next retry makes up for it.
type Review uint8

// The parts of a review.
const (
	// ReviewParameters is set if the rerun sets parameters. By itself it covers the step groups and loops that are reopened.
	ReviewParameters Review = 1 << iota
	// ReviewAll covers every step.
	ReviewAll
)

// Deciding is what a reset has to find out before it changes its children.
type Deciding uint8

// The questions. Zero means that none is left.
const (
	// DecidingChanges is which steps would now be given something else. The top step asks that, then DecidingReaders, then DecidingGlobals.
	DecidingChanges Deciding = iota + 1
	// DecidingDaemons is which daemons a Steps or DAG step must start again, and which steps have used them.
	DecidingDaemons
	// DecidingGlobals is which global outputs were set by steps that will be reset.
	DecidingGlobals
	// DecidingReaders is which steps have read such an output.
	DecidingReaders
)

// Reset is on a step that a manual retry has reopened, until its children are reset in their turn.
type Reset struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// WholeGroups is format 1's ReviewParameters. It runs all the steps of a reopened step group or loop again.
	WholeGroups bool
	// Failed is whether the step had failed, rather than being reopened for a marked step below it.
	Failed bool
	// Only the top step has these. MatchAt is zero until the workflow's parameters have been read again;
	// then Selector is matched against the steps from MatchAt on.
	Selector string
	MatchAt  Seq

	Deciding Deciding
	// Walk is the step below at which a walk over them goes on.
	Walk Seq
	// WalkAgain is set once the walk has found a reader, since the outputs of that step may have readers too.
	WalkAgain bool
	// Daemons names the calls whose daemons are yet to be started again.
	Daemons []string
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
	// FateClose keeps a step's outcome, and runs its marked hooks again. For the entrypoint that includes the workflow's exit handler.
	FateClose
)

// Copy is a finished run, packed for a new workflow to carry on from.
type Copy struct {
	Header *Workflow
	Top    *Step
	Chunks [][]byte
	// Parameters are the finished run's. NewParameters is set if the new workflow overrides any.
	Parameters    []Parameter
	NewParameters bool
}
