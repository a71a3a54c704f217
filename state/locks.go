package state

import (
	"fmt"
	"iter"
	"strings"

	"github.com/weirflow/weir/structs"
)

func (r Reader) Lock(name string) *structs.Lock {
	return get[*structs.Lock](r, (&structs.Lock{Name: name}).Key())
}

// Locks yields the locks whose names begin with prefix, by name.
func (r Reader) Locks(prefix string) iter.Seq[*structs.Lock] {
	return scan[*structs.Lock](r, prefix, "")
}

func (r Reader) Holders(lock *structs.Lock) iter.Seq[*structs.Holder] {
	return scan[*structs.Holder](r, lock.Key(), "")
}

func (r Reader) Contest(lock string) *structs.Contest {
	return get[*structs.Contest](r, (&structs.Contest{Lock: lock}).Key())
}

// CanStart reports whether a workflow could use a permit now: it is neither suspended nor at its parallelism.
func (r Reader) CanStart(id structs.WorkflowID) bool {
	return r.Step(id, structs.TopSeq).HasRoom(r.Workflow(id))
}

// Contenders yields, in order, the waiters of a lock whose workflows could use a permit now.
// It skips the waiters of any other workflow in one seek, and yields one nil for them, so that the caller knows of the skip.
func (r Reader) Contenders(lock *structs.Lock) iter.Seq[*structs.Waiter] {
	return func(yield func(*structs.Waiter) bool) {
		prefix := lock.Queue().Key()
		// Each round scans from start, until it meets a workflow that it must skip.
		for start := prefix; start != ""; {
			var able structs.WorkflowID
			waiters := scan[*structs.Waiter](r, prefix, start)
			start = ""
			for w := range waiters {
				if w.Workflow != able && !r.CanStart(w.Workflow) {
					if yield(nil) {
						start = nextWorkflow(w).Key()
					}
					break
				}
				able = w.Workflow
				if !yield(w) {
					return
				}
			}
		}
	}
}

// nextWorkflow returns the position in a lock's queue just after all the waiters of w's workflow.
func nextWorkflow(w *structs.Waiter) *structs.Waiter {
	return &structs.Waiter{Queue: w.Queue, Priority: w.Priority, Workflow: w.Workflow + 1}
}

// KeptFrom returns the earlier waiters for which all the free permits of a lock are kept, or nil if a permit is left for this waiter.
func (r Reader) KeptFrom(lock *structs.Lock, waiter *structs.Waiter) (earlier []*structs.Waiter) {
	if !lock.Short() {
		return nil
	}
	for w := range r.Contenders(lock) {
		if w == nil {
			continue
		}
		if !w.Before(waiter) {
			break
		}
		earlier = append(earlier, w)
		if len(earlier) == lock.Free() {
			return earlier
		}
	}
	return nil
}

// LockSetHeads yields a workflow's first waiter for each set of locks.
func (r Reader) LockSetHeads(id structs.WorkflowID) iter.Seq[*structs.Waiter] {
	return r.heads(structs.QueueLockSet.Key() + id.Key())
}

// WaitedSince returns when a lock's oldest waiter came, or zero. It reads only the first waiter of each workflow,
// which is that workflow's oldest.
func (r Reader) WaitedSince(lock *structs.Lock) (since structs.Time) {
	for w := First(r.Waiters(lock.Queue())); w != nil; w = r.WaiterFrom(nextWorkflow(w)) {
		since = structs.Earliest(since, w.Since)
	}
	return since
}

// LockEndingIn returns the full name that ends in suffix, of the namespace's locks and the further candidates.
// It returns "" if none does, and an error if several do.
func (r Reader) LockEndingIn(namespace, suffix string, further ...string) (found string, _ error) {
	var names []string
	for lock := range r.Locks(namespace + "/") {
		names = append(names, lock.Name)
	}
	for _, name := range append(names, further...) {
		if name == found || !strings.HasSuffix(name, "/"+suffix) {
			continue
		}
		if found != "" {
			return "", fmt.Errorf("%.200q could be %s or %s; give more of its name", suffix, found, name)
		}
		found = name
	}
	return found, nil
}
