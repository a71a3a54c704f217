package oracle

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// limit is a semaphore's limit or a parallelism setting, as users have set it.
type limit struct {
	// now is the present value, and highest is the largest value during this pass.
	now, highest int
	// applied is the text that a ConfigMap last gave. Applying the same text again does not change the limit.
	applied string
}

func (o *Oracle) setLimit(lock string, n int) {
	if o.limits[lock] == nil {
		o.limits[lock] = &limit{}
	}
	o.limits[lock].now, o.limits[lock].highest = n, max(o.limits[lock].highest, n)
}

func (o *Oracle) onConfigMapsApplied(configMaps []*structs.ConfigMap) {
	for _, c := range configMaps {
		if c.Namespace == structs.SystemNamespace {
			o.onSettingsApplied(c.Data)
			continue
		}
		for key, text := range c.Data {
			lock := structs.LockName(c.Namespace, structs.LockConfigMap, c.Name+"/"+key)
			if n, err := strconv.Atoi(text); err == nil && (o.limits[lock] == nil || o.limits[lock].applied != text) {
				o.setLimit(lock, n)
				o.limits[lock].applied = text
			}
		}
	}
}

// checkLocks counts the holders of each lock, and requires that no grant exceeds the limit that users set.
func (o *Oracle) checkLocks() {
	for lock := range o.After.Locks("") {
		allowed := limit{now: 1, highest: 1} // A lock without a limit of its own is a mutex.
		if set := o.limits[lock.Name]; set != nil {
			allowed = *set
		}
		if lock.Limit != allowed.now {
			o.breach("the lock %s has the limit %d, but was given %d", lock.Name, lock.Limit, allowed.now)
		}
		holders, granted := 0, false
		for holder := range o.After.Holders(lock) {
			holders++
			granted = granted || !o.before.Has(holder)
			o.checkBackoff(holder)
		}
		if granted && holders > allowed.highest {
			o.breach("a grant gave the lock %s %d holders, above its limit of %d", lock.Name, holders, allowed.highest)
		}
	}
}

// checkBackoff requires that a step holds no lock while it waits for its next attempt, unless its template asks to keep its locks.
func (o *Oracle) checkBackoff(holder *structs.Holder) {
	s := o.After.Step(holder.Workflow, holder.Step)
	if s == nil || s.NotBefore == 0 || s.Waiter != nil {
		return
	}
	template := o.sources[s.Workflow].Template(s.Template)
	keeps := len(template.Synchronization.AllMutexes()) > 0
	if said, ok := template.Annotations[spec.AnnotationHoldLocks]; ok {
		keeps = said == "true"
	}
	if !keeps {
		o.breach("%s holds %s through its backoff", o.name(s), holder.Lock)
	}
}

// checkPermits requires that every lock which the spec puts around a live task is held. ancestry starts at the task's step.
func (o *Oracle) checkPermits(ancestry []*structs.Step) {
	source := o.sources[ancestry[0].Workflow]
	for i, s := range ancestry {
		// A hook runs outside its owner's locks. The locks of an attempt are held by its retry step, which comes next.
		ownsHook := i > 0 && ancestry[i-1].Role != structs.RoleChild
		isAttempt := s.Kind != structs.KindTop && s.Role == structs.RoleChild && ancestry[i+1].Kind == structs.KindRetry
		if ownsHook || isAttempt || s.Kind == structs.KindLoop || s.Kind == structs.KindStepGroup {
			continue
		}
		needs := source.Spec.Synchronization
		if s.Kind != structs.KindTop {
			needs = source.Template(s.Template).Synchronization
		}
		for _, lock := range lockNames(o.After.Reader, s.Workflow, needs) {
			if !o.After.Has(&structs.Holder{Lock: lock, Workflow: s.Workflow, Step: s.Seq}) {
				o.breach("%s runs while %s does not hold %s", o.name(ancestry[0]), o.name(s), lock)
			}
		}
	}
}

// lockNames returns the full names of the locks. It relies on how they are generated: each
// names its namespace, and its only tags are the workflow's parameters.
func lockNames(r state.Reader, id structs.WorkflowID, needs *spec.Synchronization) (names []string) {
	for _, s := range needs.AllSemaphores() {
		if ref := s.ConfigMapKeyRef; ref != nil {
			names = append(names, structs.LockName(s.Namespace, structs.LockConfigMap, ref.Name+"/"+ref.Key))
		} else {
			names = append(names, structs.LockName(s.Namespace, structs.LockDatabase, s.Database.Key))
		}
	}
	for _, m := range needs.AllMutexes() {
		kind := structs.LockMutex
		if m.Database {
			kind = structs.LockDatabase
		}
		for _, p := range r.Spec(id).Parameters {
			m.Name = strings.ReplaceAll(m.Name, "{{workflow.parameters."+p.Name+"}}", p.Text)
		}
		names = append(names, structs.LockName(m.Namespace, kind, m.Name))
	}
	return names
}

// parallelismOf returns the key in Oracle.limits of a namespace's parallelism, or of the cluster's.
func parallelismOf(namespace string) string { return "parallelism of " + namespace }

func (o *Oracle) onSettingsApplied(settings map[string]string) {
	set := func(namespace, text string) {
		n, _ := strconv.Atoi(text) // A missing setting means no limit, as zero does.
		o.setLimit(parallelismOf(namespace), cmp.Or(n, math.MaxInt))
	}
	set(structs.AllNamespaces, settings[structs.SettingParallelism])
	for _, namespace := range o.namespaces {
		set(namespace, cmp.Or(settings[structs.SettingNamespaceParallelism+"."+namespace], settings[structs.SettingNamespaceParallelism]))
	}
}

// checkAdmissions requires that no workflow starts above the parallelism that users set, and that none waits while there is room.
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
