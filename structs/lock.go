package structs

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs/limits"
)

// LockKind says where a lock's limit comes from.
type LockKind string

// The kinds, as they are spelt in lock names.
const (
	// LockMutex is NAMESPACE/Mutex/NAME, with a limit of 1.
	LockMutex LockKind = "Mutex"
	// LockConfigMap is NAMESPACE/ConfigMap/NAME/KEY, with the limit in that entry.
	LockConfigMap LockKind = "ConfigMap"
	// LockDatabase is NAMESPACE/Database/NAME: a semaphore if a limit has been set for it, and else a mutex.
	LockDatabase LockKind = "Database"
)

// LockName is Argo's name for a lock.
func LockName(namespace string, kind LockKind, name string) string {
	return namespace + "/" + string(kind) + "/" + name
}

// SplitLockName undoes LockName.
func SplitLockName(lock string) (namespace string, kind LockKind, name string) {
	namespace, rest, _ := strings.Cut(lock, "/")
	word, name, _ := strings.Cut(rest, "/")
	return namespace, LockKind(word), name
}

// Valid reports whether the kind is one of those above. Only a lock's full name has one as its second part.
func (k LockKind) Valid() bool { return k == LockMutex || k == LockConfigMap || k == LockDatabase }

// CheckLockName refuses a name that could not be a key.
func CheckLockName(lock string) error {
	namespace, _, name := SplitLockName(lock)
	if name == "" || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.200q is not a lock's name: it must not be empty or hold control characters", name)
	}
	return cmp.Or(spec.ValidNamespace(namespace), limits.LockNameBytes.Check("the name of a lock", len(lock)))
}

// Lock is a semaphore or a mutex. It has a row while it has a holder or a waiter, or a limit that is kept nowhere else.
type Lock struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Name  string
	Mutex bool
	// Limit may be below Holders, since lowering it evicts nobody.
	Limit   int
	Holders int
	Waiting int
}

func (*Lock) Table() Table  { return TableLocks }
func (l *Lock) Key() string { return string(newKey().text(l.Name)) }

// Free is the number of permits that nobody holds.
func (l *Lock) Free() int { return max(l.Limit-l.Holders, 0) }

// Short reports whether the lock has free permits, but too few for its waiters, so that their order matters.
func (l *Lock) Short() bool { return l.Free() > 0 && l.Free() < l.Waiting }

// Queue is where steps wait for the lock: by priority, then by their workflow's age, then by arrival.
func (l *Lock) Queue() Queue { return Queue{Kind: QueueLock, Name: l.Name} }

// Holder is one permit in use. The top step holds the workflow's own.
type Holder struct {
	Lock     string
	Workflow WorkflowID
	Step     Seq
	Since    Time
}

func (*Holder) Table() Table { return TableHolders }
func (h *Holder) Key() string {
	return string(newKey().text(h.Lock).number(uint64(h.Workflow)).number(uint64(h.Step)))
}

// Contest marks a lock that may come to have a grant to make without being released, and so is looked at in every pass.
type Contest struct {
	Lock string
	// Due is set while there may be a grant to make. It counts as a cursor.
	Due bool
}

func (*Contest) Table() Table  { return TableContests }
func (c *Contest) Key() string { return string(newKey().text(c.Lock)) }

// InQueueOf returns a waiting step's place in one of its locks' queues, given its Place.
func (w Waiter) InQueueOf(lock string) *Waiter {
	w.Queue = Queue{Kind: QueueLock, Name: lock}
	return &w
}

// HasRoom reports whether a gate lets one more step through. header is that of the gate's workflow.
// A lock passes over the waiters of a workflow whose top step has no room, since they could not use a permit.
func (s *Step) HasRoom(header *Workflow) bool {
	if s.Kind == KindTop && s.Stage != StageOpen {
		return true
	}
	if s.Kind == KindTop && header.Suspended {
		return false
	}
	return s.Parallelism == 0 || s.Active < s.Parallelism
}
