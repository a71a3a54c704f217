// Package apply compares the objects of a file with the stored ones. It decides what applying the file keeps
// of a stored object (merge.go), and which differences make a submission fail (conflict.go).
package apply

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// ConfigMap returns the row to store when given is applied over old, which may be nil. A cache keeps its entries.
// A limit from `weir lock set` stays until the file's value for it changes, and the note tells the user so.
func ConfigMap(r state.Reader, old, given *structs.ConfigMap) (next *structs.ConfigMap, note string) {
	if old == nil {
		return given, ""
	}
	next = new(*given)
	next.Data, next.Overridden = map[string]string{}, map[string]string{}
	maps.Copy(next.Data, given.Data)
	if old.IsCache() && given.IsCache() {
		// What the cache has already is no change, and needs no import.
		maps.DeleteFunc(next.Data, func(key, text string) bool { return r.CachedText(old, key) == text })
		for key, text := range old.Data {
			if _, changed := next.Data[key]; !changed {
				next.Data[key] = text
			}
		}
	}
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

// CronWorkflow returns the row to store when given is applied over old, which may be nil.
// The effect of `cron suspend` or `cron resume` stays until the file's suspend changes, and the note tells the user so.
// replacement marks an edit of the stored object rather than a file. Like those commands, it sets suspend directly.
func CronWorkflow(old, given *structs.Object, replacement bool) (next *structs.Object, note string) {
	var source, stored spec.CronWorkflowSpec
	_ = json.Unmarshal(given.JSON, &source) // Both were written from such a spec.
	next = new(*given)
	next.AppliedSuspend = structs.SuspendUnset
	if source.Suspend != nil {
		next.AppliedSuspend = structs.AppliedSuspend(strconv.FormatBool(*source.Suspend))
	}
	suspend := source.Suspended()
	if old != nil && replacement {
		next.AppliedSuspend = old.AppliedSuspend
	} else if old != nil && !changesSuspension(old.AppliedSuspend, next.AppliedSuspend) {
		_ = json.Unmarshal(old.JSON, &stored)
		suspend = stored.Suspended()
	}
	if suspend && !source.Suspended() {
		note = "stays suspended; `weir cron resume` lets it fire again"
	} else if !suspend && source.Suspended() {
		note = "was resumed, and stays so; `weir cron suspend` suspends it again"
	}
	source.SetSuspended(suspend)
	next.JSON, _ = json.Marshal(&source)
	return next, note
}

// changesSuspension reports whether a file's suspend differs from the last file's. If the last is unknown, only a change to true counts.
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
