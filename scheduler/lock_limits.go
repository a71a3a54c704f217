package scheduler

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/structs"
)

// findLock returns a lock's row, or the row that its first use gives it.
func (p *pass) findLock(wanted structs.Lock) (structs.Lock, error) {
	namespace, kind, name := structs.SplitLockName(wanted.Name)
	switch lock := p.draft.Lock(wanted.Name); {
	case lock != nil && lock.Mutex != wanted.Mutex:
		return wanted, fmt.Errorf("the lock %s is used both as a mutex and as a semaphore", wanted.Name)
	case lock != nil:
		return *lock, nil
	case wanted.Mutex:
		wanted.Limit = 1
		return wanted, nil
	case kind == structs.LockDatabase:
		return wanted, fmt.Errorf("the semaphore %s has no limit; give it one with `weir lock set %[1]s N`", wanted.Name)
	}
	name, key, _ := strings.Cut(name, "/")
	configMap := p.draft.ConfigMap(namespace, name)
	if configMap == nil {
		return wanted, fmt.Errorf("the semaphore %s has no limit: ConfigMap %q not found in namespace %s", wanted.Name, name, namespace)
	}
	var err error
	wanted.Limit, err = limitIn(configMap, key)
	return wanted, err
}

var errNoKey = errors.New("has no such key")

func limitIn(configMap *structs.ConfigMap, key string) (int, error) {
	lock := structs.LockName(configMap.Namespace, structs.LockConfigMap, configMap.Name+"/"+key)
	text, ok := configMap.Data[key]
	if !ok {
		return 0, fmt.Errorf("the semaphore %s has no limit: ConfigMap %s %w", lock, configMap.Name, errNoKey)
	}
	limit, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil || limit < 0 {
		return 0, fmt.Errorf("the limit of the semaphore %s must be a whole number of at least 0, not %.80q", lock, text)
	}
	return limit, nil
}

// locksOn returns the semaphores in use whose limits are in a ConfigMap, and the prefix of their names.
func (p *pass) locksOn(configMap *structs.ConfigMap) (locks []*structs.Lock, prefix string) {
	prefix = structs.LockName(configMap.Namespace, structs.LockConfigMap, configMap.Name+"/")
	return slices.Collect(p.draft.Locks(prefix)), prefix
}

// checkLimits refuses ConfigMaps that would give a semaphore in use a limit that is no number.
func (p *pass) checkLimits(configMaps []*structs.ConfigMap, createOnly bool) error {
	for _, configMap := range configMaps {
		if createOnly && p.draft.Has(configMap) {
			continue
		}
		locks, prefix := p.locksOn(configMap)
		for _, lock := range locks {
			if _, err := limitIn(configMap, lock.Name[len(prefix):]); err != nil && !errors.Is(err, errNoKey) {
				return err
			}
		}
	}
	return nil
}

// followLimits gives the semaphores in use a ConfigMap's limits. One whose entry is gone keeps its last.
func (p *pass) followLimits(configMap *structs.ConfigMap) {
	locks, prefix := p.locksOn(configMap)
	for _, lock := range locks {
		if limit, err := limitIn(configMap, lock.Name[len(prefix):]); err == nil && limit != lock.Limit {
			p.changeLimit(*lock, limit)
		}
	}
}

func (p *pass) changeLimit(lock structs.Lock, limit int) {
	lock.Limit = limit
	p.putLock(lock)
	p.contest(lock.Name)
}

// setLimit is `lock set`.
func (p *pass) setLimit(e *structs.LimitEvent) structs.Outcome {
	full, err := p.resolveLock(e.Namespace, e.Lock)
	if err == nil {
		err = structs.CheckLockName(full)
	}
	if err != nil {
		return refuse(structs.CodeInvalid, "%v", err)
	}
	lock := structs.Lock{Name: full}
	if known := p.draft.Lock(full); known != nil {
		lock = *known
	}
	namespace, kind, name := structs.SplitLockName(full)
	if lock.Mutex || kind == structs.LockMutex {
		return refuse(structs.CodeConflict, "%s is a mutex, whose limit is always 1", full)
	}
	if name, key, _ := strings.Cut(name, "/"); kind == structs.LockConfigMap {
		if old := p.draft.ConfigMap(namespace, name); old != nil && hasKey(old, key) {
			configMap := *old
			configMap.Data = maps.Clone(old.Data)
			configMap.Data[key] = strconv.Itoa(e.Limit)
			p.draft.Put(&configMap)
		} else if !p.draft.Has(&lock) {
			return refuse(structs.CodeNotFound, "namespace %s has no ConfigMap %s with the key %q; apply one first", namespace, name, key)
		}
	}
	p.changeLimit(lock, e.Limit)
	lock.Limit = e.Limit
	return structs.Outcome{Receipt: structs.Receipt{Lock: &lock}}
}

// deleteLock forgets a database semaphore, the only kind of lock that has a row while it is not in use.
func (p *pass) deleteLock(e *structs.DeleteLockEvent) structs.Outcome {
	full, err := p.resolveLock(e.Namespace, e.Lock)
	if err != nil {
		return refuse(structs.CodeInvalid, "%v", err)
	}
	lock := p.draft.Lock(full)
	if lock == nil {
		return refuse(structs.CodeNotFound, "there is no database semaphore %.200s", full)
	} else if lock.Holders+lock.Waiting > 0 {
		return refuse(structs.CodeConflict, "the lock %s is in use: %d held, %d waiting", full, lock.Holders, lock.Waiting)
	}
	p.draft.Delete(lock)
	return structs.Outcome{Receipt: structs.Receipt{Lock: lock}}
}

func hasKey(configMap *structs.ConfigMap, key string) bool {
	_, ok := configMap.Data[key]
	return ok
}

// resolveLock returns the full name of the lock whose name ends as given: one in use, or else a ConfigMap's limit.
// A plain word that is neither names a new database semaphore.
func (p *pass) resolveLock(namespace, given string) (string, error) {
	if _, kind, _ := structs.SplitLockName(given); kind.Valid() {
		return given, nil
	}
	var found []string
	offer := func(full string) {
		if strings.HasSuffix(full, "/"+given) && !slices.Contains(found, full) {
			found = append(found, full)
		}
	}
	for lock := range p.draft.Locks(namespace + "/") {
		offer(lock.Name)
	}
	for configMap := range p.draft.ConfigMaps(namespace) {
		key := given[strings.LastIndex(given, "/")+1:]
		if _, err := limitIn(configMap, key); err == nil {
			offer(structs.LockName(namespace, structs.LockConfigMap, configMap.Name+"/"+key))
		}
	}
	switch name := strings.TrimPrefix(given, string(structs.LockDatabase)+"/"); {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return "", fmt.Errorf("%.200q could be %s or %s; give more of its name", given, found[0], found[1])
	case strings.Contains(name, "/"):
		return "", fmt.Errorf("no semaphore in namespace %s has a name that ends in %.200q", namespace, given)
	default:
		return structs.LockName(namespace, structs.LockDatabase, name), nil
	}
}
