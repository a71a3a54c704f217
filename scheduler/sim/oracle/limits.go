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

// limit is a semaphore's limit, or a parallelism, as users have set it. highest is the most that it was during the pass.
// applied is the text that a file last gave a semaphore's.
type limit struct {
	now, highest int
	applied      string
}

func (o *Oracle) rememberLimits() {
	for _, l := range o.limits {
		l.highest = l.now
	}
}

func (o *Oracle) setLimit(lock string, n int) {
	if o.limits[lock] == nil {
		o.limits[lock] = &limit{}
	}
	o.limits[lock].now, o.limits[lock].highest = n, max(o.limits[lock].highest, n)
}

func (o *Oracle) applied(configMaps []*structs.ConfigMap) {
	for _, c := range configMaps {
		if c.Namespace == structs.SystemNamespace {
			o.settingsApplied(c.Data)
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

// checkLocks counts the holders of each lock itself, and holds them to the limits that users set.
func (o *Oracle) checkLocks() {
	for lock := range o.After.Locks("") {
		allowed := limit{now: 1, highest: 1}
		if set := o.limits[lock.Name]; set != nil {
			allowed = *set
		}
		if lock.Limit != allowed.now {
			o.breach("the lock %s has the limit %d, but was given %d", lock.Name, lock.Limit, allowed.now)
		}
		holders, granted := 0, false
		for holder := range o.After.Holders(lock) {
			holders, granted = holders+1, granted || !o.before.Has(holder)
			o.checkBackoff(holder)
		}
		if granted && holders > allowed.highest {
			o.breach("a grant gave the lock %s %d holders, above its limit of %d", lock.Name, holders, allowed.highest)
		}
	}
}

// checkBackoff refuses a permit to a step that waits for its next attempt, unless its template keeps its locks.
func (o *Oracle) checkBackoff(holder *structs.Holder) {
	s := o.After.Step(holder.Workflow, holder.Step)
	if s == nil || s.NotBefore == 0 {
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

// checkPermits finds a holder for each lock that the spec names around a live task.
func (o *Oracle) checkPermits(line []*structs.Step) {
	source := o.sources[line[0].Workflow]
	for i, s := range line {
		var needs *spec.Synchronization
		switch {
		case i > 0 && line[i-1].Role != structs.RoleChild:
			// A hook runs beside its owner, and outside its locks.
		case s.Kind == structs.KindTop:
			needs = source.Spec.Synchronization
		case s.Kind == structs.KindLoop || s.Kind == structs.KindStepGroup:
		case s.Role == structs.RoleChild && line[i+1].Kind == structs.KindRetry:
			// The retry step holds the locks of its attempts.
		default:
			needs = source.Template(s.Template).Synchronization
		}
		for _, lock := range lockNames(o.After.Reader, s.Workflow, needs) {
			if !o.After.Has(&structs.Holder{Lock: lock, Workflow: s.Workflow, Step: s.Seq}) {
				o.breach("%s runs while %s does not hold %s", o.name(line[0]), o.name(s), lock)
			}
		}
	}
}

// lockNames spells out locks that name their namespace, and whose only tags are the workflow's parameters.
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
