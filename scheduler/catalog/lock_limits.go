package catalog

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// FindLock returns a lock's row, or the row that its first use gives it.
func (p Catalog) FindLock(wanted structs.Lock) (structs.Lock, error) {
	namespace, kind, name := structs.SplitLockName(wanted.Name)
	switch lock := p.Draft.Lock(wanted.Name); {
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
	configMap := p.Draft.ConfigMap(namespace, name)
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
	limit, ok := structs.ParseLimit(text)
	if !ok {
		return 0, fmt.Errorf("the limit of the semaphore %s must be a whole number of at least 0, not %.80q", lock, text)
	}
	return limit, nil
}

// locksOn returns the semaphores in use whose limits are in a ConfigMap, and the prefix of their names.
func (p Catalog) locksOn(configMap *structs.ConfigMap) (locks []*structs.Lock, prefix string) {
	prefix = structs.LockName(configMap.Namespace, structs.LockConfigMap, configMap.Name+"/")
	return slices.Collect(p.Draft.Locks(prefix)), prefix
}

// CheckLimits refuses ConfigMaps that would give a semaphore in use a limit that is no number.
func (p Catalog) CheckLimits(e msg.ApplyEvent) *msg.Error {
	for _, configMap := range e.ConfigMaps {
		if e.CreateOnly && p.Draft.Has(configMap) {
			continue
		}
		locks, prefix := p.locksOn(configMap)
		for _, lock := range locks {
			if _, err := limitIn(configMap, lock.Name[len(prefix):]); err != nil && !errors.Is(err, errNoKey) {
				return msg.Errorf(msg.CodeInvalid, "%v", err)
			}
		}
	}
	return nil
}

// followLimits gives the semaphores in use a ConfigMap's limits. One whose entry is gone keeps its last.
func (p Catalog) followLimits(configMap *structs.ConfigMap) {
	locks, prefix := p.locksOn(configMap)
	for _, lock := range locks {
		if limit, err := limitIn(configMap, lock.Name[len(prefix):]); err == nil && limit != lock.Limit {
			p.changeLimit(*lock, limit)
		}
	}
}

func (p Catalog) changeLimit(lock structs.Lock, limit int) {
	lock.Limit = limit
	locking.Put(p.Context, lock)
	locking.Contest(p.Context, lock.Name)
}

// SetLimit is `lock set`.
func (p Catalog) SetLimit(e msg.LimitEvent) msg.Outcome {
	full, err := p.resolveLock(e.Namespace, e.Lock)
	if err == nil {
		err = structs.CheckLockName(full)
	}
	if err != nil {
		return planning.Refuse(msg.CodeInvalid, "%v", err)
	}
	lock := structs.Lock{Name: full}
	if known := p.Draft.Lock(full); known != nil {
		lock = *known
	}
	_, kind, _ := structs.SplitLockName(full)
	if lock.Mutex || kind == structs.LockMutex {
		return planning.Refuse(msg.CodeConflict, "%s is a mutex, whose limit is always 1", full)
	}
	configMap, key, refusal := p.limitEntry(full)
	if refusal != nil {
		return msg.Outcome{Err: refusal}
	}
	exists := p.Draft.Has(&lock)
	if configMap != nil {
		exists = hasKey(configMap, key)
	}
	switch {
	case exists && e.Expect == msg.ExpectAbsent:
		return planning.Refuse(msg.CodeAlreadyExists, "the semaphore %s already has a limit", full)
	case !exists && e.Expect == msg.ExpectPresent:
		return planning.Refuse(msg.CodeNotFound, "the semaphore %s has no limit yet; create it first", full)
	case configMap == nil:
	case exists || e.Expect == msg.ExpectAbsent:
		if _, again := configMap.Overridden[key]; !again {
			configMap.Overridden[key] = configMap.Data[key]
		}
		configMap.Data[key] = strconv.Itoa(e.Limit)
		p.Draft.Put(configMap)
	case !p.Draft.Has(&lock):
		return planning.Refuse(msg.CodeNotFound, "namespace %s has no ConfigMap %s with the key %q; apply one first", configMap.Namespace, configMap.Name, key)
	}
	p.changeLimit(lock, e.Limit)
	lock.Limit = e.Limit
	return msg.Outcome{Receipt: structs.Receipt{Lock: &lock}}
}

// limitEntry returns the key of a ConfigMap semaphore's limit, and a copy of that ConfigMap or else an empty one.
// Other locks have neither.
func (p Catalog) limitEntry(lock string) (_ *structs.ConfigMap, key string, _ *msg.Error) {
	namespace, kind, name := structs.SplitLockName(lock)
	if kind != structs.LockConfigMap {
		return nil, "", nil
	}
	name, key, _ = strings.Cut(name, "/")
	if spec.ValidName(name) != nil || !spec.IsEntryKey(key) {
		return nil, "", msg.Errorf(msg.CodeInvalid, "the semaphore %.300s does not end in a valid name of a ConfigMap and a valid key", lock)
	}
	configMap := structs.ConfigMap{Namespace: namespace, Name: name}
	if old := p.Draft.ConfigMap(namespace, name); old != nil {
		configMap = *old
	}
	if _, binary := configMap.BinaryData[key]; binary || configMap.IsSettings() {
		return nil, "", msg.Errorf(msg.CodeConflict, "the entry %s of the ConfigMap %s cannot be a semaphore's limit; `weir apply` changes it", key, name)
	}
	data, overridden := map[string]string{}, map[string]string{}
	maps.Copy(data, configMap.Data)
	maps.Copy(overridden, configMap.Overridden)
	configMap.Data, configMap.Overridden = data, overridden
	return &configMap, key, nil
}

// DeleteLock forgets a semaphore's limit. A ConfigMap's entry must be named in full, since it may be there for another purpose.
func (p Catalog) DeleteLock(e msg.DeleteLockEvent) msg.Outcome {
	full, err := p.resolveLock(e.Namespace, e.Lock)
	if err != nil {
		return planning.Refuse(msg.CodeInvalid, "%v", err)
	}
	lock := p.Draft.Lock(full)
	if lock != nil && lock.Holders+lock.Waiting > 0 {
		return planning.Refuse(msg.CodeConflict, "the lock %s is in use: %d held, %d waiting", full, lock.Holders, lock.Waiting)
	} else if lock != nil {
		p.Draft.Delete(lock)
		return msg.Outcome{Receipt: structs.Receipt{Lock: lock}}
	}
	configMap, key, refusal := p.limitEntry(e.Lock)
	if refusal != nil {
		return msg.Outcome{Err: refusal}
	} else if configMap == nil {
		return planning.Refuse(msg.CodeNotFound, "there is no database semaphore %.200s", full)
	}
	limit, err := limitIn(configMap, key)
	if err != nil {
		return planning.Refuse(msg.CodeNotFound, "%v", err)
	}
	delete(configMap.Data, key)
	delete(configMap.Overridden, key)
	p.Draft.Put(configMap)
	return msg.Outcome{Receipt: structs.Receipt{Lock: &structs.Lock{Name: full, Limit: limit}}}
}

func hasKey(configMap *structs.ConfigMap, key string) bool {
	_, ok := configMap.Data[key]
	return ok
}

// resolveLock returns the full name of the lock whose name ends as given: one in use, or else a ConfigMap's limit.
// A plain word that is neither names a new database semaphore.
func (p Catalog) resolveLock(namespace, given string) (string, error) {
	if _, kind, _ := structs.SplitLockName(given); kind.Valid() {
		return given, nil
	}
	var unused []string
	for configMap := range p.Draft.ConfigMaps(namespace) {
		key := given[strings.LastIndex(given, "/")+1:]
		if _, err := limitIn(configMap, key); err == nil {
			unused = append(unused, structs.LockName(namespace, structs.LockConfigMap, configMap.Name+"/"+key))
		}
	}
	found, err := p.Draft.LockEndingIn(namespace, given, unused...)
	switch name := strings.TrimPrefix(given, string(structs.LockDatabase)+"/"); {
	case found != "" || err != nil:
		return found, err
	case strings.Contains(name, "/"):
		return "", fmt.Errorf("no semaphore in namespace %s has a name that ends in %.200q", namespace, given)
	default:
		return structs.LockName(namespace, structs.LockDatabase, name), nil
	}
}
