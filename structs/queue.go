package structs

import "cmp"

// QueueKind is what a queue hands out.
type QueueKind uint8

const (
	// QueueParallelism holds the steps that wait for a slot of its Gate.
	QueueParallelism QueueKind = iota + 1
	// QueueLock holds the waiters of one lock. A step waits in the queue of each of its locks.
	QueueLock
	// QueueLockSet holds the steps of a workflow that need the same locks. It is the Waiter of a step that waits for locks.
	QueueLockSet
	// QueuePerson holds a workflow's suspend steps.
	QueuePerson
	// QueueNode holds the steps of all workflows that have the same Demand.
	QueueNode
	// QueueAdmission holds the top steps of the workflows of the namespace that it names.
	QueueAdmission
	// QueueWatchers holds the steps whose hooks are tested again when something changes in its Gate, a step group or the
	// top step. They do not wait there, so it is no step's Waiter.
	QueueWatchers
)

var queueReasons = [...]WaitReason{
	QueueParallelism: WaitParallelism, QueueLockSet: WaitLock, QueuePerson: WaitPerson,
	QueueNode: WaitNode, QueueAdmission: WaitAdmission,
}

func (k QueueKind) ForNode() bool { return k == QueueNode }

// Key is the prefix of the keys of all waiters of this kind.
func (k QueueKind) Key() string { return string(newKey().number(uint64(k))) }

type Queue struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Kind QueueKind
	// Workflow and Gate name the step whose parallelism is waited for. The top step's gate is also closed while the workflow is suspended.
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
	// Round is used only in queues for nodes; see Workflow.Round. Ticket is the order of arrival within the workflow.
	Round    uint64
	Workflow WorkflowID
	Ticket   uint64
	Step     Seq
	Since    Time
	// FailedStarts is set if the task has had a node before, which did not start it.
	FailedStarts *FailedStarts
	// Image is the task's main image. It is not part of the demand, since it only decides between nodes that have room.
	Image ImageKey
}

func (*Waiter) Table() Table { return TableWaiters }
func (w *Waiter) Key() string {
	return string(w.Queue.key().descending(int64(w.Priority)).number(w.Round).number(uint64(w.Workflow)).number(w.Ticket))
}

// Before reports whether w would sort before other if they were in one queue.
func (w *Waiter) Before(other *Waiter) bool { return w.Compare(other) < 0 }

// Compare orders waiters as their keys do, leaving out the queue.
func (w *Waiter) Compare(other *Waiter) int {
	return cmp.Or(cmp.Compare(other.Priority, w.Priority), cmp.Compare(w.Round, other.Round),
		cmp.Compare(w.Workflow, other.Workflow), cmp.Compare(w.Ticket, other.Ticket))
}

// Occupancy counts the admitted, unfinished workflows of a namespace, or of AllNamespaces. A count of zero has no row.
type Occupancy struct {
	Namespace string
	Workflows int
}

func (*Occupancy) Table() Table  { return TableOccupancies }
func (o *Occupancy) Key() string { return NamespaceKey(o.Namespace) }

// AdmissionQueue holds the workflows of a namespace that wait to start. Each namespace has its own, so a full one holds up no other.
func AdmissionQueue(namespace string) Queue { return Queue{Kind: QueueAdmission, Name: namespace} }

// The settings that bound how many workflows run at once. The key "namespaceParallelism.NAME" sets the bound of one namespace.
const (
	SettingParallelism          = "parallelism"
	SettingNamespaceParallelism = "namespaceParallelism"
)
