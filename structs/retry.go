package structs

// This file is the state of a manual retry, which is `weir retry` or a memoized resubmission. A retryStrategy uses none of it.
// A retry first compares the finished steps that its Review covers, and puts a Mark on those that must run again. It then goes
// down the tree and gives each child a Fate. That takes many plans, so a step's Reset records how far the work has come.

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

// RetryBytes is roughly the size of the history of retries.
func (s *Spec) RetryBytes() (n int) {
	for _, retry := range s.Retries {
		n += len(retry.Message) + len(retry.Selector)
		for _, change := range retry.Parameters {
			n += len(change.Name) + len(change.To)
			if change.From != nil {
				n += len(*change.From)
			}
		}
	}
	return n
}

// Mark says why a manual retry must run a step again, even if the step has succeeded.
type Mark uint8

const (
	// MarkReopen is on each step that contains a marked one.
	MarkReopen Mark = iota + 1
	// MarkRestart is on a step that the retry's selector picks, or that cannot be kept. It is erased, and runs afresh.
	MarkRestart
	// MarkRevive is on the call of a daemon whose end has failed its scope. It starts again in place, so what follows it may stay.
	MarkRevive
	// MarkClose is on a step that is kept, though one of its hooks has MarkRestart.
	MarkClose
)

// Reruns reports whether the step is to be reopened or run afresh.
func (m Mark) Reruns() bool { return m == MarkReopen || m == MarkRestart }

// Restartable reports whether a retry's selector can run a step afresh. It cannot pick a hook, nor a step inside an earlier
// attempt. Picking an attempt itself picks its retry step. step looks up a step by its number.
func (s *Step) Restartable(step func(Seq) *Step) bool {
	for at := s; at.Parent != 0; at = step(at.Parent) {
		parent := step(at.Parent)
		if at.Role != RoleChild || (at != s && parent.Kind == KindRetry && parent.First != at.Seq) {
			return false
		}
	}
	return true
}

// Review says which of the finished steps a manual retry has yet to compare with what they would be given now. Only the top step has one.
// It stays if the retry is stopped, so that the next retry finishes the comparison.
type Review uint8

const (
	// ReviewParameters is set if the retry sets parameters. By itself it covers the step groups and loops that are reopened.
	ReviewParameters Review = 1 << iota
	// ReviewAll covers every step.
	ReviewAll
)

// Deciding is what a reset still has to find out before it changes the step's children. Zero means nothing.
type Deciding uint8

const (
	// DecidingChanges is which steps would now be given other inputs. The top step decides that, then DecidingReaders, then DecidingGlobals.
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
	// Failed is set if the step had failed. Otherwise it is reopened only for a marked step below it.
	Failed bool
	// Only the top step has these. MatchAt is zero until the workflow's parameters have been read again;
	// then Selector is matched against the steps from MatchAt on.
	Selector string
	MatchAt  Seq

	Deciding Deciding
	// Walk is where an unfinished walk over the steps below goes on, or zero.
	Walk Seq
	// WalkAgain is set once the walk has found a reader, since the outputs of that step may have readers too.
	WalkAgain bool
	// Daemons names the calls whose daemons are yet to be started again.
	Daemons []string
	// Fates holds a Fate for each child of a Steps or DAG step. They are fixed first, since resetting erases what they follow from.
	Fates []byte
	// At counts the children dealt with, first going backwards over them and then forwards. It ends at twice their number.
	At int
}

// Fate is what a manual retry does to a step. The zero value leaves it as it is.
type Fate = byte

const (
	FateKeep Fate = iota
	// FateErase removes the step and all below it, so that it runs as if for the first time.
	FateErase
	// FateReopen sends the step through admission again, and it then resets its own children.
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
