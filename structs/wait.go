package structs

import "cmp"

// WaitReason names what an unfinished step waits for.
type WaitReason string

// The reasons.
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

// Wait is a step's place in a queue, if it has one, and its earlier waits.
type Wait struct {
	// Place has a row in the waiters table exactly while it is set here.
	Place *Waiter
	// Waited are the waits that are over and took any time, and a backoff that lasts. A retry step hands its own to its next attempt.
	Waited []Span
}

// WaitsFor names what keeps a step of the workflow from settling, or is empty if nothing does.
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
	case s.NotBefore != 0:
		return WaitBackoff
	case s.ResumeAt != 0:
		return WaitTimer
	case header.Suspended && s.Place != nil && s.Place.Queue.Gate == TopSeq:
		return WaitPerson
	case s.Place != nil:
		return queueReasons[s.Place.Queue.Kind]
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

// QueueKind is what a queue hands out.
type QueueKind uint8

// The kinds of queue.
const (
	QueueParallelism QueueKind = iota + 1
	// QueueLock is one lock's queue. A step has a place in that of each of its locks.
	QueueLock
	// QueueLockSet holds the steps of a workflow that need the same locks. It is the Place of a step that waits for locks.
	QueueLockSet
	// QueuePerson holds a workflow's suspend steps.
	QueuePerson
	// QueueNode holds the steps of all workflows that have the same Demand.
	QueueNode
	// QueueAdmission holds the top steps of the workflows of the namespace that it names.
	QueueAdmission
)

var queueReasons = [...]WaitReason{
	QueueParallelism: WaitParallelism, QueueLockSet: WaitLock, QueuePerson: WaitPerson,
	QueueNode: WaitNode, QueueAdmission: WaitAdmission,
}

// ForNode reports whether the queue's steps wait for a node.
func (k QueueKind) ForNode() bool { return k == QueueNode }

// Key is the prefix of the keys of all waiters of this kind.
func (k QueueKind) Key() string { return string(newKey().number(uint64(k))) }

// Queue names one queue.
type Queue struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Kind QueueKind
	// Workflow and Gate are the step whose parallelism is waited for. The top step's gate is also shut while the workflow is suspended.
	Workflow WorkflowID
	Gate     Seq
	// Name is a lock's name, a set of them, a namespace, or a node queue's Demand as JSON. Steps that ask the same of a node
	// share a queue, so one that no node suits holds up no others.
	Name string
}

// Key is the prefix of the keys of the queue's waiters.
func (q Queue) Key() string { return string(q.key()) }

func (q Queue) key() key {
	return newKey().number(uint64(q.Kind)).number(uint64(q.Workflow)).number(uint64(q.Gate)).text(q.Name)
}

// Waiter is one place in a queue. Places sort by Priority, highest first, and then by Round, Workflow and Ticket.
type Waiter struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Queue    Queue
	Priority int32
	Round    uint64
	Workflow WorkflowID
	Ticket   uint64
	Step     Seq
	Since    Time
}

func (*Waiter) Table() Table { return TableWaiters }
func (w *Waiter) Key() string {
	return string(w.Queue.key().descending(int64(w.Priority)).number(w.Round).number(uint64(w.Workflow)).number(w.Ticket))
}

// Before reports whether w would sort before other if they were in one queue.
func (w *Waiter) Before(other *Waiter) bool { return w.Compare(other) < 0 }

// Compare orders places as Before does.
func (w *Waiter) Compare(other *Waiter) int {
	return cmp.Or(cmp.Compare(other.Priority, w.Priority), cmp.Compare(w.Round, other.Round),
		cmp.Compare(w.Workflow, other.Workflow), cmp.Compare(w.Ticket, other.Ticket))
}

// Timer is something that must happen at an instant: a step is looked at, a request is forgotten, a node's drain is due,
// or, with none of these, a finished workflow expires.
type Timer struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	At       Time
	Workflow WorkflowID
	Step     Seq
	Request  string
	Node     NodeID
}

func (*Timer) Table() Table { return TableTimers }
func (t *Timer) Key() string {
	k := newKey().number(uint64(t.At)).number(uint64(t.Workflow)).number(uint64(t.Step)).text(t.Request)
	if t.Node != "" {
		k = k.text(string(t.Node))
	}
	return string(k)
}

// Cursor marks a step whose work did not fit in a plan. How far it got is in the step's own counters.
type Cursor struct {
	Workflow WorkflowID
	Step     Seq
}

func (*Cursor) Table() Table  { return TableCursors }
func (c *Cursor) Key() string { return StepKey(c.Workflow, c.Step) }
