package structs

import (
	"time"

	"github.com/weirflow/weir/internal/lists"
)

// Seq numbers the steps of a workflow. A parent reserves a block of numbers for its children, so child i is
// First+i and no second index is needed. A child's number is always above its parent's.
type Seq uint64

const (
	// TopSeq is the hidden step that stands for the workflow itself.
	TopSeq Seq = 1
	// EntrySeq is the top step's only child: the entrypoint, Argo's root node.
	EntrySeq Seq = 2
)

// StepKind is what a step does.
type StepKind uint8

const (
	KindTop StepKind = iota + 1
	KindPod
	KindSteps
	KindStepGroup
	KindDAG
	// KindLoop holds the items of a looped call. Argo shows it in a DAG (TaskGroup) but not in steps.
	KindLoop
	KindRetry
	// KindSkipped never ran: it was skipped, omitted, or could not be set up.
	KindSkipped
	KindSuspend
)

var kindNames = [...]string{
	KindTop: "Workflow", KindPod: "Pod", KindSteps: "Steps", KindStepGroup: "StepGroup", KindDAG: "DAG",
	KindLoop: "TaskGroup", KindRetry: "Retry", KindSkipped: "Skipped", KindSuspend: "Suspend",
}

// String gives Argo's node type.
func (k StepKind) String() string { return kindNames[k] }

// CountsAsTask reports whether steps of the kind count towards a workflow's progress.
func (k StepKind) CountsAsTask() bool { return k == KindPod || k == KindSuspend }

// IsBoundary reports whether steps of the kind run a steps or a DAG template.
func (k StepKind) IsBoundary() bool { return k == KindSteps || k == KindDAG }

// Stage is how far a step has got. It is finer than the phase, and the stages are numbered in order.
type Stage uint8

const (
	// StageBlocked is a DAG task that waits for dependencies.
	StageBlocked Stage = iota + 1
	// StageAdmitting waits to be let in: for a retry's backoff, for parallelism or for locks.
	StageAdmitting
	// StageOpen runs its task or its children.
	StageOpen
	// StageClosing has its final phase and runs its hooks.
	StageClosing
	// StageNotifying is done, and lets the DAG tasks that depend on it go on.
	StageNotifying
	// StageSettled has nothing left to do, and its parent has counted it.
	StageSettled
)

// Role tells hooks from ordinary children.
type Role uint8

const (
	RoleChild Role = iota
	// RoleHook started beside its owner, and is stopped with it.
	RoleHook
	// RoleFinalHook started after its owner ended. Only terminate stops it.
	RoleFinalHook
)

// Step is one vertex of a workflow's status tree. Which fields are in use depends on its Kind.
type Step struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Workflow WorkflowID
	Seq      Seq
	// Parent contains this step, or owns this hook. Position is the index of the group, call, item, attempt or hook there.
	Parent   Seq
	Position int
	// Boundary is the nearest enclosing Steps or DAG step, if any. Depth counts those.
	Boundary Seq
	Depth    int
	// Path is Argo's node name without the workflow's name.
	Path string
	// DisplayName is empty where it is the whole name.
	DisplayName string
	// Template is the template's key in the workflow's program.
	Template string

	// The one-byte fields stand together, which keeps the row in the allocator's class of 896 bytes.
	Kind  StepKind
	Role  Role
	Stage Stage
	// Mark, Review and Reset hold the step's part in a manual retry.
	Mark   Mark
	Review Review
	// Hidden steps are not in Argo's status, where a step appears only once parallelism has let it in.
	Hidden bool
	// ByRef is set if the step's call has a templateRef.
	ByRef bool
	// Memoized is set if the task's success was copied from another workflow. Argo shows such a step as Skipped.
	Memoized bool
	// HTTP is set if the task is a request, and WantsResult if something reads its standard output.
	HTTP        bool
	WantsResult bool
	// Swept is the mode of the halt that has been, or is being, carried to the children.
	Swept HaltMode
	// Cut is set when a halt ended the step, or kept one of its children from starting.
	Cut bool
	Holdings

	Phase      Phase
	Message    string
	StartedAt  Time
	FinishedAt Time
	// Verdict is the bad phase that a DAG task inherits from its dependencies. If the task never runs, it counts as that.
	Verdict Phase

	Inputs  []Parameter
	Outputs []Parameter
	// InputArtifacts and OutputArtifacts are references. An optional one that is missing is left out.
	InputArtifacts, OutputArtifacts []Artifact
	// Result is the task's standard output. It is kept only if WantsResult.
	Result *Value
	// Fingerprint is set when a task gets its node, or else when the step ends.
	Fingerprint Fingerprint
	// Published is when the step set its global outputs. A later step that sets the same ones always has a higher time.
	Published Time

	// Locks are the names of the locks that the step needs, sorted.
	Locks []string
	// Failing is the step below whose failure is certain to fail this Steps or DAG step.
	Failing Seq
	// Signals are users' changes to the workflow's suspend steps that have not reached them all yet. Only the top step has any.
	Signals []Signal
	Reset   *Reset
	// Cache is where a step with memoize has looked for its outputs.
	Cache *CacheUse
	// Members are the containers of a containerSet.
	Members []SetMember
	// Daemons are the Serving steps of a Steps, DAG or top step. Each has or had a live allocation, which bounds their number.
	Daemons []Seq
	// UsedClaims are the workflow's own claims that a successful task had mounted. ClaimUses sums them, in the top step alone.
	UsedClaims []string
	ClaimUses  []ClaimUse

	Wait
	Deadlines
	Children
	Halting
	Execution
}

// CacheUse is an entry of a cache of outputs, and whether it was there.
type CacheUse struct {
	Name, Key string
	Hit       bool
}

// StepKey is the key of a step, and of its cursor.
func StepKey(workflow WorkflowID, seq Seq) string {
	return string(newKey().number(uint64(workflow)).number(uint64(seq)))
}

func (*Step) Table() Table  { return TableSteps }
func (s *Step) Key() string { return StepKey(s.Workflow, s.Seq) }

// Type is Argo's node type.
func (s *Step) Type() string {
	if s.Kind == KindPod && s.HTTP {
		return "HTTP"
	}
	return s.Kind.String()
}

// ShownPhase is the phase that users see, in which a daemon runs for as long as it serves.
func (s *Step) ShownPhase() Phase {
	switch {
	case s.Restarting() && s.RanAt == 0:
		return PhasePending
	case s.Serving:
		return PhaseRunning
	default:
		return s.Phase
	}
}

// Restarting reports whether the step is the next attempt of a daemon that had been ready, and is not yet ready itself.
func (s *Step) Restarting() bool { return s.Serving && !s.Ready }

// Done reports whether the step and its hooks have ended.
func (s *Step) Done() bool { return s.Stage >= StageNotifying }

// Listed reports whether Weir's own lists show the step. Unlike Argo's status, they show every loop.
func (s *Step) Listed() bool { return !s.Hidden || s.Kind == KindLoop }

// CountedIn returns the step whose Queued counts this one while it waits, or zero. step looks up a step by its number.
func (s *Step) CountedIn(step func(Seq) *Step) Seq {
	if s.Hidden || s.Role != RoleChild || s.Serving {
		return 0
	}
	if parent := step(s.Parent); parent.Kind == KindRetry {
		return parent.CountedIn(step)
	}
	return s.Parent
}

// ChildCount is how many children the step has or will have; for a retry, the attempts so far. It has nothing to do with Spans.
func (s *Step) ChildCount() int {
	if s.Kind == KindRetry {
		return s.Attempts()
	}
	return s.Width
}

// Holdings is what a step must give back when it ends.
type Holdings struct {
	// BoundarySlot counts against its boundary's parallelism, WorkflowSlot against the workflow's.
	BoundarySlot bool
	WorkflowSlot bool
	// Locked is set while the step holds all its Locks.
	Locked bool
}

// Deadlines are the times at which something happens to a step by itself.
type Deadlines struct {
	// Deadline stops the step, with DeadlineMessage. PendingDeadline does so only if its task has not started.
	Deadline        Time
	DeadlineMessage string
	PendingDeadline Time
	// ActiveFor is how long the task may run. It shortens Deadline when the task starts.
	ActiveFor time.Duration
	// NotBefore is the end of a backoff. A task that waits for a node is instead kept off those of its FailedStarts until then.
	NotBefore Time
	// ResumeAt is the end of a suspend step's duration.
	ResumeAt Time
}

// WakeAt is when the step must next be looked at, or zero. Its Timer row always agrees.
func (d *Deadlines) WakeAt() Time {
	return Earliest(Earliest(d.Deadline, d.PendingDeadline), Earliest(d.NotBefore, d.ResumeAt))
}

// Shift moves all its times.
func (d *Deadlines) Shift(by time.Duration) {
	for _, t := range [...]*Time{&d.Deadline, &d.PendingDeadline, &d.NotBefore, &d.ResumeAt} {
		if *t != 0 {
			*t = t.Add(by)
		}
	}
}

// Rewind moves to now whatever an unfinished step seems to have begun later, as after a correction of the clock.
func (s *Step) Rewind(now Time) {
	if s.Phase.Finished() && !s.Serving {
		return
	}
	s.StartedAt, s.RanAt = min(s.StartedAt, now), min(s.RanAt, now)
	if n := len(s.Waited); n > 0 && max(s.Waited[n-1].From, s.Waited[n-1].To) > now {
		s.Waited = lists.Map(s.Waited, func(w Span) Span { return Span{Kind: w.Kind, From: min(w.From, now), To: min(w.To, now)} })
	}
}

// Children is what a step knows of its children and hooks. It keeps counters, never a list.
type Children struct {
	// First and Width are the block of its children. For a retry that is the latest attempt alone.
	First Seq
	Width int
	// Next stores one of three counts, of which a step needs only one at a time.
	// Use it through NextChild, Attempts or DependenciesDone.
	Next int
	// Open counts the children that exist and have not settled. Held counts those of them that wait in a queue, still hidden.
	Open int
	Held int
	// Queued counts those that are shown as waiting in a queue, themselves or through their latest attempt.
	Queued int
	// Succeeded, Failed and Errored count settled children.
	Succeeded int
	Failed    int
	Errored   int

	// Parallelism bounds Active, the slots in use. Zero means no limit, and then nothing is counted.
	Parallelism int
	Active      int

	// FirstHook and Hooks are the block of its hooks, of which OpenHooks have not settled.
	FirstHook Seq
	Hooks     int
	OpenHooks int
	// Notified counts the dependent DAG tasks that have been told of this step's end.
	Notified int

	// Items is set for a loop.
	Items *Items
	// Targets are a DAG's chosen tasks, if it names any.
	Targets string
	// Previous is the attempt before this one.
	Previous Seq
	// FirstCounted is the attempt from which a retry step's limit and backoff count. A manual retry moves it.
	FirstCounted int
	// Problem is why a step group could not start its steps. An attempt keeps FailedOn here.
	Problem string
}

// ChildSeq and HookSeq number the child and the hook at a position.
func (c *Children) ChildSeq(position int) Seq { return c.First + Seq(position) }
func (c *Children) HookSeq(position int) Seq  { return c.FirstHook + Seq(position) }

// NextChild is the position of the first child that the step has not yet tried to start. A retry step has none.
func (c *Children) NextChild() int            { return c.Next }
func (c *Children) SetNextChild(position int) { c.Next = position }

// Unstarted counts the children from NextChild on.
func (c *Children) Unstarted() int { return c.Width - c.Next }

// Attempts counts the attempts that a retry step has started.
func (c *Children) Attempts() int     { return c.Next }
func (c *Children) SetAttempts(n int) { c.Next = n }

// DependenciesDone is how many dependencies of a blocked DAG task, taken in order, are known to be done.
func (c *Children) DependenciesDone() int     { return c.Next }
func (c *Children) SetDependenciesDone(n int) { c.Next = n }

// NextWatcher is the step whose hooks a step group or the top step must test next, or zero.
// It is stored in Notified, since neither has dependents.
func (c *Children) NextWatcher() Seq       { return Seq(c.Notified) }
func (c *Children) SetNextWatcher(seq Seq) { c.Notified = int(seq) }

// Count adds n to the counter of a phase.
func (c *Children) Count(phase Phase, n int) {
	switch phase {
	case PhaseSucceeded:
		c.Succeeded += n
	case PhaseFailed:
		c.Failed += n
	case PhaseError:
		c.Errored += n
	}
}

// Items is what a loop runs over: a JSON list, or else a sequence of numbers.
type Items struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	List   *Value
	Start  int64
	Step   int64
	Format string
	Basis  Basis
	// Room is how many sequence numbers the loop has reserved, so that a rerun can add items. Zero means its Width.
	Room int
	// Count is set if a rerun has given the loop other items, and is to become its Width.
	Count int
}

// Matches reports whether two loops of one length have the same items.
func (i *Items) Matches(other *Items) bool {
	if i.List != nil && other.List != nil {
		return *i.List == *other.List
	}
	return i.List == other.List && i.Start == other.Start && i.Step == other.Step && i.Format == other.Format
}

// Execution is what is known of a step's allocation. It outlives the Allocation row.
type Execution struct {
	Allocation AllocationID
	Node       NodeID
	NodeName   string
	Driver     string
	// RanAt is when the process started; for a retry step, its first attempt.
	RanAt Time
	// ExitCode is empty if the process never exited.
	ExitCode string
	// Note is a remark for users that is not a failure. Progress is the N/M that the task reports itself.
	Note, Progress string
	// Ready is set once a daemon has come up at Address, and its step then counts as a success. It is Serving until its task is gone,
	// and Dismissed once the steps that it serves have ended. An attempt that follows one that served is Serving from the start.
	Ready, Serving, Dismissed bool
	// ImageIgnored is set when the template has an image that the driver does not use.
	ImageIgnored bool
	// Interrupted is set if a drain or a shutdown of its node stopped the task.
	Interrupted bool
	// OwnNetwork is set if Address is that of the daemon's own network, which goes away with it.
	OwnNetwork bool
	// KnowsAddress is set if the task was given an address that holds only on its node, so that its files may have it too.
	KnowsAddress bool
	Address      string
	// LogTail is set if the task has failed, and its node has sent the end of its log.
	LogTail *LogTail
}

// HasRoom reports whether this step's parallelism lets one more step below it start. header is its workflow.
// The top step also has no room while the workflow is suspended.
func (s *Step) HasRoom(header *Workflow) bool {
	if s.Kind == KindTop && s.Stage != StageOpen {
		return true
	}
	if s.Kind == KindTop && header.Suspended {
		return false
	}
	return s.Parallelism == 0 || s.Active < s.Parallelism
}
