package oracle

import (
	"cmp"
	"math"
	"strconv"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// parallelismOf names a namespace's limit, or the cluster's, among those of the locks.
func parallelismOf(namespace string) string { return "parallelism of " + namespace }

func (o *Oracle) settingsApplied(settings map[string]string) {
	set := func(namespace, text string) {
		n, _ := strconv.Atoi(text) // none is no limit, as zero is
		o.setLimit(parallelismOf(namespace), cmp.Or(n, math.MaxInt))
	}
	set(structs.AllNamespaces, settings[structs.SettingParallelism])
	for _, namespace := range o.namespaces {
		set(namespace, cmp.Or(settings[structs.SettingNamespaceParallelism+"."+namespace], settings[structs.SettingNamespaceParallelism]))
	}
}

// checkAdmissions holds each admission to the parallelism that users set, and leaves none waiting that has room under it.
func (o *Oracle) checkAdmissions() {
	running := map[string]int{}
	for header := range state.All[*structs.Workflow](o.After.Reader) {
		if header.Admitted {
			running[header.Namespace]++
			running[structs.AllNamespaces]++
		}
	}
	for header := range state.All[*structs.Workflow](o.After.Reader) {
		old, full := o.before.Workflow(header.ID), false
		admitted := header.Admitted && (old == nil || !old.Admitted)
		for _, scope := range [...]string{header.Namespace, structs.AllNamespaces} {
			allowed := o.limits[parallelismOf(scope)]
			full = full || running[scope] >= allowed.now
			if admitted && running[scope] > allowed.highest {
				o.breach("%s makes %d workflows in %s, above its parallelism of %d", header.Name, running[scope], scope, allowed.highest)
			}
		}
		if !header.Admitted && !header.Phase.Finished() && !full && !o.More {
			o.breach("%s waits to start, though it has room", header.Name)
		}
	}
}
