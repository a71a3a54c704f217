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

func SplitLockName(lock string) (namespace string, kind LockKind, name string) {
	namespace, rest, _ := strings.Cut(lock, "/")
	word, name, _ := strings.Cut(rest, "/")
	return namespace, LockKind(word), name
}

// Valid reports whether the kind is known. Callers use it to tell a lock's full name from a short one.
func (k LockKind) Valid() bool { return k == LockMutex || k == LockConfigMap || k == LockDatabase }

// CheckLockName refuses a name that is empty, too long, or not safe as part of a row's key.
func CheckLockName(lock string) error {
	namespace, _, name := SplitLockName(lock)
	if name == "" || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%.200q is not a lock's name: it must not be empty or hold control characters", name)
	}
	return cmp.Or(spec.ValidNamespace(namespace), limits.LockNameBytes.Check("the name of a lock", len(lock)))
}

// Lock is a semaphore or a mutex. It has a row while it has a holder or a waiter. A database semaphore always has one, to store its limit.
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

// Holder is one permit in use. A lock of the whole workflow is held by its top step.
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

// Contest marks a lock that may have a permit to grant. The mark stays while a waiter may become able to take the lock
// without any release: the lock keeps a permit for a waiter that needs other locks too, or has passed over a suspended workflow.
type Contest struct {
	Lock string
	// Due is set while there may be a grant to make. Like a cursor, it makes the leader run another pass.
	Due bool
}

func (*Contest) Table() Table  { return TableContests }
func (c *Contest) Key() string { return string(newKey().text(c.Lock)) }

// InQueueOf returns a copy of the waiter for the queue of one of its locks.
func (w Waiter) InQueueOf(lock string) *Waiter {
	w.Queue = Queue{Kind: QueueLock, Name: lock}
	return &w
}
