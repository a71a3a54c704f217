package apply

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Conflict refuses a submission if a ConfigMap or a Secret of its file differs from the stored one, since the workflow would read the wrong values.
// The answer reveals whether a Secret has the given values, so only ask for callers who may submit in that Secret's namespace.
func Conflict(r state.Reader, e *msg.SubmitEvent) *msg.Error {
	if e.Apply {
		return nil
	}
	var lines []string
	report := func(kind, namespace, name string, keys []string) {
		if len(keys) > 0 {
			lines = append(lines, fmt.Sprintf("the stored %s %s/%s differs from the file's in %s", kind, namespace, name, limits.Shorten(strings.Join(keys, ", "), 300)))
		}
	}
	for _, given := range e.ConfigMaps {
		if old := r.ConfigMap(given.Namespace, given.Name); old != nil {
			report(spec.KindConfigMap, given.Namespace, given.Name, conflictingKeys(r, old, given, e.Uses))
		}
	}
	for _, given := range e.Secrets {
		if old := r.Secret(given.Namespace, given.Name); old != nil {
			report(spec.KindSecret, given.Namespace, given.Name, differingKeys(old.Data, given.Data))
		}
	}
	if len(lines) == 0 {
		return nil
	}
	return msg.Errorf(msg.CodeConflict, "%s. Nothing was stored or started: submit with --apply to store the file's values, "+
		"or leave the object out of the file to use the stored ones", limits.Shorten(strings.Join(lines, "; "), 4096))
}

// conflictingKeys lists the keys in which a stored ConfigMap and a file's differ. It leaves out entries that are meant
// to change while the file does not, which are semaphores' limits and a cache's entries, unless the workflow reads them as values.
func conflictingKeys(r state.Reader, old, given *structs.ConfigMap, uses structs.EntryUses) []string {
	next, _ := ConfigMap(r, old, given)
	isRead, isNamedAsLimit := keyMatcher(uses.Values, old), keyMatcher(uses.Limits, old)
	isOnlyLimit := func(key string) bool {
		lock := r.Lock(structs.LockName(old.Namespace, structs.LockConfigMap, old.Name+"/"+key))
		_, overridden := old.Overridden[key]
		_, wasLimit := structs.ParseLimit(old.Data[key])
		text, inFile := next.Data[key]
		_, isLimit := structs.ParseLimit(text)
		return wasLimit && (isLimit || !inFile) && (lock != nil || overridden || isNamedAsLimit(key))
	}
	keys := slices.DeleteFunc(differingKeys(old.Data, next.Data), func(key string) bool {
		return !isRead(key) && (old.IsCache() || isOnlyLimit(key))
	})
	// Argo's own labels and annotations say what a ConfigMap is for, and which repository is the default.
	metadata := slices.DeleteFunc(slices.Concat(differingKeys(old.Labels, next.Labels), differingKeys(old.Annotations, next.Annotations)),
		func(key string) bool { return !strings.HasPrefix(key, "workflows.argoproj.io/") })
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(keys, differingKeys(old.BinaryData, next.BinaryData), metadata))))
}

// differingKeys lists, in order, the keys that only one side has or whose values differ.
func differingKeys(a, b map[string]string) []string {
	either := maps.Collect(maps.All(a))
	maps.Copy(either, b)
	return slices.DeleteFunc(slices.Sorted(maps.Keys(either)), func(key string) bool {
		inA, okA := a[key]
		inB, okB := b[key]
		return okA == okB && inA == inB
	})
}

// keyMatcher returns a test of whether any of the references may name an entry of the ConfigMap.
func keyMatcher(refs []structs.EntryRef, m *structs.ConfigMap) func(key string) bool {
	var matchers []func(string) bool
	for _, ref := range refs {
		if !lang.Matcher(ref.Namespace)(m.Namespace) || !lang.Matcher(ref.Name)(m.Name) {
			continue
		}
		if ref.Key == "" {
			return func(string) bool { return true }
		}
		matchers = append(matchers, lang.Matcher(ref.Key))
	}
	return func(key string) bool {
		return slices.ContainsFunc(matchers, func(matches func(string) bool) bool { return matches(key) })
	}
}
