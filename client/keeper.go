package client

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
)

// measureRestFactor is how many times longer the node rests than it took to measure, since a claim may have millions of files.
const measureRestFactor = 10

// keeper holds a node to its -keep-budget. It learns from the orders and the news which claims and keyed artifacts may have changed,
// measures those off every task's path, and refuses the tasks that would make more while the budget is used up.
type keeper struct {
	inventory *inventory.Inventory
	budget    inventory.KeepBudget
	// surveyWanted asks for all folders to be measured, and changed for those in stale.
	surveyWanted, changed chan struct{}

	mu sync.Mutex
	// tasks and cleanups have the folders that each open order may change. Those become stale when it is done.
	tasks    map[structs.AllocationID]keptFolders
	cleanups map[uint64]keptFolders
	stale    keptFolders
}

// keptFolders gives each folder's namespace, if that is known.
type keptFolders = map[inventory.Kept]string

func newKeeper(v *inventory.Inventory, budget inventory.KeepBudget) *keeper {
	return &keeper{
		inventory: v, budget: budget, surveyWanted: make(chan struct{}, 1), changed: make(chan struct{}, 1),
		tasks: map[structs.AllocationID]keptFolders{}, cleanups: map[uint64]keptFolders{}, stale: keptFolders{},
	}
}

// survey asks for all folders to be measured, because they may have changed without an order.
func (k *keeper) survey() { chans.Offer(k.surveyWanted, struct{}{}) }

// foldersOf returns the folders that a task may write to, and reports whether it would add one that outlasts its workflow's run.
func foldersOf(a *structs.Allocation) (folders keptFolders, adds bool) {
	if a.Task == nil {
		return nil, false
	}
	note := func(folder inventory.Kept, isNew bool) {
		if folders == nil {
			folders = keptFolders{}
		}
		folders[folder], adds = a.Namespace, adds || isNew
	}
	for _, volume := range a.Task.Volumes {
		if volume.Claim != "" {
			note(inventory.Kept{Claim: true, Name: volume.Claim}, volume.IfMissing == "")
		}
	}
	saves := func(out *structs.ArtifactOutput) {
		if out != nil && out.Held != nil && out.Held.Kept {
			note(inventory.KeyedBy(a.ID), out.Collect != structs.CollectOnCompletion)
		}
	}
	for i := range a.Task.Artifacts {
		saves(&a.Task.Artifacts[i])
	}
	saves(a.Task.Log)
	return folders, adds
}

// review notes which folders some orders may change, and adds the refusals.
func (k *keeper) review(orders *proto.Orders) {
	usage := sync.OnceValues(func() (*inventory.KeptUsage, error) { return k.inventory.KeptUsage(k.budget) })
	k.mu.Lock()
	defer k.mu.Unlock()
	if orders.Settle != nil {
		k.forgetOrders()
	}
	for _, a := range orders.Allocations {
		folders, adds := foldersOf(a)
		if folders != nil {
			k.tasks[a.ID] = folders
		}
		if !adds {
			continue
		}
		// If the use cannot be read, the task runs. The measuring reports that failure.
		if u, err := usage(); err == nil {
			k.refuseIf(u.Admit(a.Namespace), a.ID, orders)
		}
	}
	for _, cleanup := range orders.Cleanups {
		folders := keptFolders{}
		for _, name := range cleanup.Claims {
			folders[inventory.Kept{Claim: true, Name: name}] = ""
		}
		for _, order := range cleanup.Artifacts {
			if order.Held != nil && order.Held.Kept {
				folders[inventory.KeyedBy(order.Held.Allocation)] = ""
			}
		}
		if len(folders) > 0 {
			k.cleanups[cleanup.ID] = folders
		}
	}
}

// forgetOrders drops the orders of an earlier registration. Those that are still open come again, and the others may never end.
func (k *keeper) forgetOrders() {
	if len(k.tasks)+len(k.cleanups) > 0 {
		for _, folders := range k.tasks {
			maps.Copy(k.stale, folders)
		}
		clear(k.tasks)
		clear(k.cleanups)
		k.survey()
	}
}

func (k *keeper) refuseIf(cause error, id structs.AllocationID, orders *proto.Orders) {
	if cause == nil {
		return
	}
	if orders.Refused == nil {
		orders.Refused = map[structs.AllocationID]string{}
	}
	orders.Refused[id] = cause.Error()
	k.survey() // An operator may have removed folders by hand.
}

// hear marks the folders of the tasks and clean-ups that have ended as stale.
func (k *keeper) hear(news *proto.News) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, report := range news.Reports {
		if report.End != nil {
			maps.Copy(k.stale, k.tasks[report.ID])
			delete(k.tasks, report.ID)
		}
	}
	for _, id := range news.Cleaned {
		maps.Copy(k.stale, k.cleanups[id])
		delete(k.cleanups, id)
	}
	if len(k.stale) > 0 {
		chans.Offer(k.changed, struct{}{})
	}
}

func (k *keeper) takeStale() (stale keptFolders) {
	k.mu.Lock()
	defer k.mu.Unlock()
	stale, k.stale = k.stale, keptFolders{}
	return stale
}

// measureKept measures the folders that the keeper asks for, until ctx ends.
func (c *Client) measureKept(ctx context.Context) {
	k, retry := c.keeper, c.newRetrier("cannot measure claims and keyed artifacts")
	if k.budget.Budget == inventory.Unbounded {
		return
	}
	// The first survey comes after the inventory has listed the older folders, which it does only while it has no index.
	for changed := (<-chan struct{})(nil); ; changed = k.changed {
		all := false
		select {
		case <-k.surveyWanted:
			all = true
		case <-changed:
		case <-ctx.Done():
			return
		}
		began := time.Now()
		err := k.inventory.MeasureKept(ctx, k.takeStale())
		if err == nil && all {
			err = k.inventory.SurveyKept(ctx)
		}
		if err != nil {
			k.survey()
			retry.backOff(ctx, err)
			continue
		}
		retry.reset()
		_ = pause.For(ctx, measureRestFactor*time.Since(began)) // The next wait notices if ctx has ended.
	}
}
