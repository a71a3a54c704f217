package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

// Lock returns a lock by its full name.
func (r Reader) Lock(name string) *structs.Lock {
	return get[*structs.Lock](r, (&structs.Lock{Name: name}).Key())
}

// Locks yields the locks whose names begin with prefix, by name.
func (r Reader) Locks(prefix string) iter.Seq[*structs.Lock] {
	return scan[*structs.Lock](r, prefix, "")
}

// Holders yields a lock's holders.
func (r Reader) Holders(lock *structs.Lock) iter.Seq[*structs.Holder] {
	return scan[*structs.Holder](r, lock.Key(), "")
}

// Contest returns a lock's contest.
func (r Reader) Contest(lock string) *structs.Contest {
	return get[*structs.Contest](r, (&structs.Contest{Lock: lock}).Key())
}

// CanStart reports whether a workflow could use a permit now: it is neither suspended nor at its parallelism.
func (r Reader) CanStart(id structs.WorkflowID) bool {
	return r.Step(id, structs.TopSeq).HasRoom(r.Workflow(id))
}

// WaitersFrom yields a queue from a place on, whether or not anyone has that place.
func (r Reader) WaitersFrom(place *structs.Waiter) iter.Seq[*structs.Waiter] {
	return scan[*structs.Waiter](r, place.Queue.Key(), place.Key())
}

// LockSetHeads yields a workflow's first waiter for each set of locks.
func (r Reader) LockSetHeads(id structs.WorkflowID) iter.Seq[*structs.Waiter] {
	return r.heads(structs.QueueLockSet.Key() + id.Key())
}
