package why

import (
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// DescribeLock lists the first holders and waiters of a lock.
func DescribeLock(r state.Reader, lock *structs.Lock) *msg.LockDetail {
	return DescribeLockUpTo(r, lock, 100, 20)
}

// DescribeLockUpTo is DescribeLock with other bounds, which must be above zero.
func DescribeLockUpTo(r state.Reader, lock *structs.Lock, mostHolders, mostWaiters int) *msg.LockDetail {
	_, kind, _ := structs.SplitLockName(lock.Name)
	d := &msg.LockDetail{Name: lock.Name, Kind: kind, Limit: lock.Limit, Held: lock.Holders, Waiting: lock.Waiting}
	user := func(id structs.WorkflowID, seq structs.Seq, since structs.Time) msg.LockUser {
		header := r.Workflow(id)
		u := msg.LockUser{Namespace: header.Namespace, Workflow: header.Name, Priority: header.Priority, Since: since}
		if s := r.Step(id, seq); s.Kind != structs.KindTop {
			u.Step, u.Seq = header.DisplayName(s), seq
		}
		return u
	}
	for holder := range r.Holders(lock) {
		d.Holders = append(d.Holders, user(holder.Workflow, holder.Step, holder.Since))
		if len(d.Holders) == mostHolders {
			break
		}
	}
	for w := range r.Waiters(lock.Queue()) {
		d.Waiters = append(d.Waiters, user(w.Workflow, w.Step, w.Since))
		if len(d.Waiters) == mostWaiters {
			break
		}
	}
	return d
}
