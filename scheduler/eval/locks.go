package eval

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Locks renders the locks that a step needs, sorted by name. The top step needs the workflow's.
// Each has only its Name and Mutex set.
func (c *Context) Locks(s *structs.Step) ([]structs.Lock, error) {
	f := fields{scope: &scope{Context: c}}
	needs := c.Program.Spec.Synchronization
	if s.Kind != structs.KindTop {
		f.body = s
		needs = c.Template(s).Synchronization
	}
	if needs == nil {
		return nil, nil
	}
	const field = "synchronization"
	var locks []structs.Lock
	add := func(namespace string, kind structs.LockKind, name string, mutex bool) {
		lock := structs.LockName(cmp.Or(f.text(field, namespace), c.Header.Namespace), kind, f.text(field, name))
		f.fail(field, structs.CheckLockName(lock))
		if slices.ContainsFunc(locks, func(l structs.Lock) bool { return l.Name == lock }) {
			f.fail(field, fmt.Errorf("the lock %s is listed twice", lock))
		}
		locks = append(locks, structs.Lock{Name: lock, Mutex: mutex})
	}
	for _, m := range needs.AllMutexes() {
		kind := structs.LockMutex
		if m.Database {
			kind = structs.LockDatabase
		}
		add(m.Namespace, kind, m.Name, true)
	}
	for _, semaphore := range needs.AllSemaphores() {
		if ref := semaphore.ConfigMapKeyRef; ref != nil {
			add(semaphore.Namespace, structs.LockConfigMap, ref.Name+"/"+ref.Key, false)
		} else {
			add(semaphore.Namespace, structs.LockDatabase, semaphore.Database.Key, false)
		}
	}
	slices.SortFunc(locks, func(a, b structs.Lock) int { return cmp.Compare(a.Name, b.Name) })
	return locks, f.err
}

// HoldsLocks reports whether a retry step keeps its locks through a backoff.
// A mutex usually guards state that a failed attempt may have left half changed, so it is kept.
func (c *Context) HoldsLocks(s *structs.Step) bool {
	template := c.Template(s)
	if setting := template.Setting(spec.AnnotationHoldLocks, c.Draft.Spec(c.Header.ID).Annotations); setting != "" {
		return setting == "true"
	}
	return len(template.Synchronization.AllMutexes()) > 0
}
