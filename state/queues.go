package state

import (
	"iter"

	"github.com/weirflow/weir/structs"
)

func (r Reader) Waiters(queue structs.Queue) iter.Seq[*structs.Waiter] {
	return scan[*structs.Waiter](r, queue.Key(), "")
}

// WaiterFrom returns the first waiter at or after a position in its queue, or nil.
func (r Reader) WaiterFrom(waiter *structs.Waiter) *structs.Waiter {
	return First(scan[*structs.Waiter](r, waiter.Queue.Key(), waiter.Key()))
}

// heads yields the first waiter of each queue whose key has the prefix.
func (r Reader) heads(prefix string) iter.Seq[*structs.Waiter] {
	return func(yield func(*structs.Waiter) bool) {
		head := First(scan[*structs.Waiter](r, prefix, ""))
		for head != nil && yield(head) {
			head = First(scan[*structs.Waiter](r, prefix, Past(head.Queue.Key())))
		}
	}
}

func (r Reader) Settings() map[string]string {
	if settings := r.ConfigMap(structs.SystemNamespace, structs.SettingsName); settings != nil {
		return settings.Data
	}
	return nil
}

// Occupancy counts the admitted workflows of a namespace, or of structs.AllNamespaces.
func (r Reader) Occupancy(namespace string) int {
	if row := get[*structs.Occupancy](r, structs.NamespaceKey(namespace)); row != nil {
		return row.Workflows
	}
	return 0
}

// Parallelism is how many workflows may run at once in a namespace, or in structs.AllNamespaces. Zero means unlimited.
func (r Reader) Parallelism(namespace string) int {
	settings := r.Settings()
	text, own := settings[structs.SettingNamespaceParallelism+"."+namespace]
	switch {
	case namespace == structs.AllNamespaces:
		text = settings[structs.SettingParallelism]
	case !own:
		text = settings[structs.SettingNamespaceParallelism]
	}
	limit, _ := structs.ParseLimit(text) // the settings were checked when they were applied
	return limit
}

// Full reports whether a namespace, or structs.AllNamespaces, has reached its own parallelism.
func (r Reader) Full(namespace string) bool {
	limit := r.Parallelism(namespace)
	return limit > 0 && r.Occupancy(namespace) >= limit
}

// AdmissionHeads yields the first workflow in each namespace's admission queue.
func (r Reader) AdmissionHeads() iter.Seq[*structs.Waiter] {
	return r.heads(structs.QueueAdmission.Key())
}

// NextAdmission returns the first waiting workflow that has room, or nil.
func (r Reader) NextAdmission() (first *structs.Waiter) {
	if r.Full(structs.AllNamespaces) {
		return nil
	}
	for head := range r.AdmissionHeads() {
		if (first == nil || head.Before(first)) && !r.Full(head.Queue.Name) {
			first = head
		}
	}
	return first
}
