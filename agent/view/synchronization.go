package view

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// synchronization is Argo's status.synchronization, or nil if the workflow neither holds a lock nor waits for one.
func synchronization(d *msg.WorkflowDetail, ids map[structs.Seq]string) *api.SynchronizationStatus {
	holders, awaited := map[string][]string{}, map[string]bool{}
	for _, s := range d.Steps {
		if len(s.Locks) == 0 {
			continue
		}
		holder := d.Header.Namespace + "/" + d.Header.Name
		if s.Kind != structs.KindTop {
			holder += "/" + ids[s.Seq]
		}
		for _, lock := range s.Locks {
			if s.Locked {
				holders[lock] = append(holders[lock], holder)
			} else {
				awaited[lock] = true
			}
		}
	}
	if len(holders)+len(awaited) == 0 {
		return nil
	}
	status := &api.SynchronizationStatus{}
	entry := func(lock string) (*api.LockStatus, api.LockHolding) {
		list, holding := &status.Semaphore, api.LockHolding{Semaphore: lock, Holders: holders[lock]}
		if _, kind, _ := structs.SplitLockName(lock); kind == structs.LockMutex {
			list, holding = &status.Mutex, (api.LockHolding{Mutex: lock})
			if len(holders[lock]) > 0 {
				holding.Holder = holders[lock][0]
			}
		}
		if *list == nil {
			*list = &api.LockStatus{}
		}
		return *list, holding
	}
	for _, lock := range slices.Sorted(maps.Keys(holders)) {
		list, holding := entry(lock)
		list.Holding = append(list.Holding, holding)
	}
	for _, lock := range slices.Sorted(maps.Keys(awaited)) {
		list, holding := entry(lock)
		list.Waiting = append(list.Waiting, holding)
	}
	return status
}
