package why

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// DescribeLock lists the first holders and waiters of a lock.
func DescribeLock(r state.Reader, lock *structs.Lock) *msg.LockDetail {
	return DescribeLockUpTo(r, lock, 100, 20)
}

// DescribeLockUpTo is DescribeLock with other bounds, which must be above zero.
func DescribeLockUpTo(r state.Reader, lock *structs.Lock, maxHolders, maxWaiters int) *msg.LockDetail {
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
		if len(d.Holders) == maxHolders {
			break
		}
	}
	for w := range r.Waiters(lock.Queue()) {
		d.Waiters = append(d.Waiters, user(w.Workflow, w.Step, w.Since))
		if len(d.Waiters) == maxWaiters {
			break
		}
	}
	return d
}

// forLocks describes each lock that blocks a step.
func (e *explainer) forLocks(s *structs.Step, w *msg.StepWait) {
	var causes []string
	for _, name := range s.Locks {
		lock := e.Lock(name)
		if cause := e.obstacle(lock, s); cause != "" {
			place := e.placeInQueue(lock, s.Seq)
			causes = append(causes, fmt.Sprintf("%s, at place %d of %d in its queue: %s", lockPhrase(lock), place, lock.Waiting, cause))
			if w.Lock == "" || lock.Limit == 0 {
				w.Lock, w.Place = name, place
			}
		}
	}
	switch {
	case len(causes) > 0:
		w.Text = "waits for " + strings.Join(causes, "; and for ")
	case e.header.Suspended && s.Kind != structs.KindTop:
		w.Reason, w.Text = structs.WaitPerson, "will take its locks once the suspended workflow is resumed"
	case !e.CanStart(s.Workflow):
		w.Reason, w.Text = structs.WaitParallelism, "will take its locks once it has "+e.describeSlot(e.Step(s.Workflow, structs.TopSeq))
	default:
		w.Text = "is about to be granted " + strings.Join(s.Locks, " and ")
	}
}

// obstacle says why a step cannot have a permit of a lock, or is empty.
func (e *explainer) obstacle(lock *structs.Lock, s *structs.Step) string {
	switch {
	case lock.Limit == 0:
		return "its limit is 0"
	case lock.Free() == 0:
		holders := e.nameSome(lock.Holders, func(yield func(vertex) bool) {
			for holder := range e.Holders(lock) {
				if !yield(vertex{workflow: holder.Workflow, step: holder.Step}) {
					return
				}
			}
		})
		if lock.Mutex {
			return "it is held by " + holders
		}
		return fmt.Sprintf("its limit is %d, and it is held by %s", lock.Limit, holders)
	}
	if earlier := keptFrom(e.Reader, lock, s); earlier != nil {
		return "what is free is kept for " + e.nameSome(len(earlier), slices.Values(earlier)) + ", which came first and needs other locks too"
	}
	return ""
}

// placeInQueue returns a step's place in a lock's queue, from 1.
func (e *explainer) placeInQueue(lock *structs.Lock, seq structs.Seq) int {
	if e.places[lock.Name] == nil {
		places, n := map[structs.Seq]int{}, 0
		for w := range e.Waiters(lock.Queue()) {
			n++
			if w.Workflow == e.header.ID {
				places[w.Step] = n
			} else if len(places) > 0 {
				break // a workflow's waiters stand together
			}
		}
		e.places[lock.Name] = places
	}
	return e.places[lock.Name][seq]
}

func lockPhrase(lock *structs.Lock) string {
	if lock.Mutex {
		return "the mutex " + lock.Name
	}
	return "the semaphore " + lock.Name
}
