// Package apply holds the rules by which a file's objects meet the stored ones: what an apply keeps of
// a stored object, and which differences refuse a submission.
package apply

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// ConfigMap returns the row that applying given over old leaves, and a note if an operator's limits outlast it. old may be nil.
// A limit that was set by hand holds until the file's value for it changes, and a cache keeps its entries.
func ConfigMap(old, given *structs.ConfigMap) (next *structs.ConfigMap, note string) {
	if old == nil {
		return given, ""
	}
	next = new(*given)
	next.Data, next.Overridden = map[string]string{}, map[string]string{}
	if old.IsCache() && given.IsCache() {
		maps.Copy(next.Data, old.Data)
	}
	maps.Copy(next.Data, given.Data)
	var kept []string
	for _, key := range slices.Sorted(maps.Keys(old.Overridden)) {
		if _, binary := given.BinaryData[key]; binary || given.Data[key] != old.Overridden[key] {
			continue
		}
		next.Data[key], next.Overridden[key] = old.Data[key], old.Overridden[key]
		if old.Data[key] != given.Data[key] {
			kept = append(kept, key+"="+old.Data[key])
		}
	}
	if len(kept) > 0 {
		note = fmt.Sprintf("keeps the limits that `weir lock set` gave it (%.300s), until the file changes them", strings.Join(kept, ", "))
	}
	return next, note
}

// CronWorkflow is ConfigMap for a CronWorkflow: `cron suspend` and `cron resume` hold until the file's suspend changes.
// A replacement is an edit of what its sender has read, so like those commands it sets suspend and is not taken for the file.
func CronWorkflow(old, given *structs.Object, replacement bool) (next *structs.Object, note string) {
	var source, stored spec.CronWorkflowSpec
	_ = json.Unmarshal(given.JSON, &source) // Both were written from such a spec.
	next = new(*given)
	next.AppliedSuspend = structs.SuspendUnset
	if source.Suspend != nil {
		next.AppliedSuspend = structs.AppliedSuspend(strconv.FormatBool(*source.Suspend))
	}
	suspend := source.Suspended()
	switch {
	case old == nil:
	case replacement:
		next.AppliedSuspend = old.AppliedSuspend
	case !changesSuspension(old.AppliedSuspend, next.AppliedSuspend):
		_ = json.Unmarshal(old.JSON, &stored)
		suspend = stored.Suspended()
	}
	switch {
	case suspend == source.Suspended():
	case suspend:
		note = "stays suspended; `weir cron resume` lets it fire again"
	default:
		note = "was resumed, and stays so; `weir cron suspend` suspends it again"
	}
	source.SetSuspended(suspend)
	next.JSON, _ = json.Marshal(&source)
	return next, note
}

// changesSuspension reports whether a file asks for something else than the last one did. In doubt, a suspension holds.
func changesSuspension(last, now structs.AppliedSuspend) bool {
	switch now {
	case structs.SuspendTrue:
		return last != structs.SuspendTrue
	case structs.SuspendFalse:
		return last == structs.SuspendTrue || last == structs.SuspendUnset
	default:
		return last == structs.SuspendTrue
	}
}
