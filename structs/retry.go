package structs

import "slices"

// This file is the state of a manual retry, which is `weir retry` or a memoized resubmission. A retryStrategy uses none of it.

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

// Fingerprint is a hash of a step's inputs, by which a rerun decides whether to keep the step. It leaves out what only names
// the run or the attempt, and the values of Secrets. Zero means unknown.
type Fingerprint uint64

// Basis takes a value's place in fingerprints when the value would differ in another run although nothing was changed,
// as one that contains the workflow's name does. It is a hash of the expression and of the other variables that the expression read.
// All other values have the basis zero, and are hashed as they are.
type Basis uint64

// The lowest bits of a basis say why its value varies.
const (
	// BasisRun is for what names the run or the attempt: the workflow's name, a step's ID, a daemon's address.
	BasisRun Basis = 1 << iota
	// BasisMoment is for what depends on when it was read: the clock, chance, a global output.
	BasisMoment

	// BasisBits masks those two.
	BasisBits = BasisRun | BasisMoment
	// BasisLost marks a value that was made from the address of a daemon which a retry restarts. It matches no new basis.
	BasisLost = ^Basis(0)
)

// OfMoment reports whether the value varies only with when it was read, so that a rerun can go on with the old value.
func (b Basis) OfMoment() bool { return b&BasisBits == BasisMoment }

// SameParameters reports whether two lists differ only in what varies between runs.
func SameParameters(a, b []Parameter) bool {
	return slices.EqualFunc(a, b, func(p, q Parameter) bool {
		return p.Name == q.Name && p.GlobalName == q.GlobalName && (p.Value == q.Value || (p.Basis != 0 && p.Basis == q.Basis))
	})
}

// KeepMoments restores the earlier value of each parameter whose basis is OfMoment, such as one made from the clock.
// A rerun must agree with the steps that it keeps, which saw those values.
func KeepMoments(parameters, earlier []Parameter) {
	for i, p := range parameters {
		if old := FindParameter(earlier, p.Name); old != nil && old.Basis == p.Basis && p.Basis.OfMoment() {
			parameters[i] = *old
		}
	}
}
