package structs

// WaitReason names what an unfinished step waits for.
type WaitReason string

const (
	WaitAdmission    WaitReason = "admission"
	WaitDependencies WaitReason = "dependencies"
	WaitParallelism  WaitReason = "parallelism"
	WaitBackoff      WaitReason = "backoff"
	WaitLock         WaitReason = "lock"
	WaitPerson       WaitReason = "person"
	WaitTimer        WaitReason = "timer"
	WaitReset        WaitReason = "reset"
	WaitNode         WaitReason = "node"
	WaitTask         WaitReason = "task"
	WaitChild        WaitReason = "child"
	WaitDaemon       WaitReason = "daemon"
	WaitHook         WaitReason = "hook"
)

// Wait is a step's entry in a queue, if it has one, and its earlier waits.
type Wait struct {
	// Waiter is a copy of the step's row in the waiters table, or nil if it has none.
	Waiter *Waiter `codec:"Place"`
	// Waited lists the finished waits that took any time, and the current backoff. A retry step passes its list on to its next attempt.
	Waited []Span
}

// WaitsFor names what keeps a step from settling, or is empty if nothing does.
func (s *Step) WaitsFor(header *Workflow) WaitReason {
	switch {
	case s.Done() && !s.Restarting():
		return ""
	case s.Stage == StageBlocked:
		return WaitDependencies
	case len(s.Daemons) > 0 && s.Open+s.OpenHooks == 0 && (s.Stage == StageClosing || (s.Kind == KindTop && !header.Suspended)):
		return WaitDaemon
	case s.Stage == StageClosing:
		return WaitHook
	case s.NotBefore != 0 && s.Waiter == nil:
		return WaitBackoff
	case s.ResumeAt != 0:
		return WaitTimer
	case header.Suspended && s.Waiter != nil && s.Waiter.Queue.Gate == TopSeq:
		return WaitPerson
	case s.Waiter != nil:
		return queueReasons[s.Waiter.Queue.Kind]
	case s.Reset != nil && s.Open == 0:
		return WaitReset
	case s.Allocation != 0:
		return WaitTask
	case header.Suspended && s.Kind == KindTop && s.Open == 0:
		return WaitPerson
	default:
		return WaitChild
	}
}

// Setting is what a user asks to change on waiting suspend steps.
type Setting struct {
	// Selector picks the steps; empty picks all.
	Selector string
	// Phase ends them, unless it is empty.
	Phase   Phase
	Message string
	// Outputs are values for their supplied output parameters. Each can be set once.
	Outputs []NamedText
}

// Signal is a Setting that has yet to reach some of the suspend steps that were waiting when it was made. Many steps take several plans.
type Signal struct {
	Setting
	// From and UpTo are the range of queue tickets that it has yet to reach.
	From, UpTo uint64
}

// PersonQueue holds a workflow's waiting suspend steps.
func PersonQueue(id WorkflowID) Queue { return Queue{Kind: QueuePerson, Workflow: id} }
