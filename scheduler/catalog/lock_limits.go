package catalog

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/locking"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// A database semaphore keeps its limit in its own row. A ConfigMap semaphore keeps it in an entry of a ConfigMap,
// and has a row with a copy only while it is in use.

// FindLock returns a lock's row, or the row that its first use gives it.
func (c Catalog) FindLock(wanted structs.Lock) (_ structs.Lock, err error) {
	namespace, kind, name := structs.SplitLockName(wanted.Name)
	switch lock := c.Draft.Lock(wanted.Name); {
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
	configMap := c.Draft.ConfigMap(namespace, name)
	if configMap == nil {
		return wanted, fmt.Errorf("the semaphore %s has no limit: ConfigMap %q not found in namespace %s", wanted.Name, name, namespace)
	}
	wanted.Limit, err = limitIn(configMap, key)
	return wanted, err
}

func semaphoreName(configMap *structs.ConfigMap, key string) string {
	return structs.LockName(configMap.Namespace, structs.LockConfigMap, configMap.Name+"/"+key)
}

func limitIn(configMap *structs.ConfigMap, key string) (int, error) {
	text, ok := configMap.Data[key]
	if !ok {
		return 0, fmt.Errorf("the semaphore %s has no limit: ConfigMap %s has no such key", semaphoreName(configMap, key), configMap.Name)
	}
	limit, ok := structs.ParseLimit(text)
	if !ok {
		return 0, fmt.Errorf("the limit of the semaphore %s must be a whole number of at least 0, not %.80q", semaphoreName(configMap, key), text)
	}
	return limit, nil
}

// checkSemaphores refuses a file whose ConfigMaps would give a semaphore in use a limit that is not a number.
func (c Catalog) checkSemaphores(e msg.ApplyEvent) *msg.Error {
	for _, configMap := range e.ConfigMaps {
		if e.CreateOnly && c.Draft.Has(configMap) {
			continue
		}
		prefix := semaphoreName(configMap, "")
		for lock := range c.Draft.Locks(prefix) {
			key := lock.Name[len(prefix):]
			_, present := configMap.Data[key]
			if _, err := limitIn(configMap, key); present && err != nil {
				return msg.Errorf(msg.CodeInvalid, "%v", err)
			}
		}
	}
	return nil
}

// updateLimits copies a ConfigMap's limits to the semaphores in use. One whose entry is gone keeps its last limit.
func (c Catalog) updateLimits(configMap *structs.ConfigMap) {
	prefix := semaphoreName(configMap, "")
	for _, lock := range slices.Collect(c.Draft.Locks(prefix)) {
		if limit, err := limitIn(configMap, lock.Name[len(prefix):]); err == nil && limit != lock.Limit {
			c.changeLimit(*lock, limit)
		}
	}
}

func (c Catalog) changeLimit(lock structs.Lock, limit int) *structs.Lock {
	lock.Limit = limit
	locking.Put(c.Context, lock)
	locking.Contest(c.Context, lock.Name)
	return &lock
}

// SetLimit is `weir lock set`. It changes a ConfigMap's entry too, and notes there what the entry was before.
func (c Catalog) SetLimit(e msg.LimitEvent) msg.Outcome {
	name, err := c.resolveLock(e.Namespace, e.Lock)
	if err == nil {
		err = structs.CheckLockName(name)
	}
	if err != nil {
		return planning.Refuse(msg.CodeInvalid, "%v", err)
	}
	row := c.Draft.Lock(name)
	lock := *cmp.Or(row, &structs.Lock{Name: name})
	if _, kind, _ := structs.SplitLockName(name); lock.Mutex || kind == structs.LockMutex {
		return planning.Refuse(msg.CodeConflict, "%s is a mutex, whose limit is always 1", name)
	}
	configMap, key, refusal := c.limitEntry(name)
	if refusal != nil {
		return msg.Outcome{Err: refusal}
	}
	// The limit is in the entry for a ConfigMap semaphore, and in the row for any other.
	exists := row != nil
	if configMap != nil {
		_, exists = configMap.Data[key]
	}
	switch {
	case exists && e.Expect == msg.ExpectAbsent:
		return planning.Refuse(msg.CodeAlreadyExists, "the semaphore %s already has a limit", name)
	case !exists && e.Expect == msg.ExpectPresent:
		return planning.Refuse(msg.CodeNotFound, "the semaphore %s has no limit yet; create it first", name)
	case configMap != nil && (exists || e.Expect == msg.ExpectAbsent):
		if _, again := configMap.Overridden[key]; !again {
			configMap.Overridden[key] = configMap.Data[key]
		}
		configMap.Data[key] = strconv.Itoa(e.Limit)
		// A limit that exists can always be changed, since that may be what relieves a system in trouble.
		if err := c.checkNewEntry(configMap); err != nil && !exists {
			return msg.Outcome{Err: err}
		}
		c.Draft.Put(configMap)
	case configMap != nil && row == nil:
		return planning.Refuse(msg.CodeNotFound, "namespace %s has no ConfigMap %s with the key %q; apply one first", configMap.Namespace, configMap.Name, key)
	case configMap == nil:
		if err := c.checkRoom(&lock); err != nil {
			return msg.Outcome{Err: err}
		}
	}
	return msg.Outcome{Receipt: structs.Receipt{Lock: c.changeLimit(lock, e.Limit)}}
}

func (c Catalog) checkNewEntry(configMap *structs.ConfigMap) *msg.Error {
	if err := limits.ConfigMapBytes.Check("the data of the ConfigMap "+configMap.Name, configMap.Bytes()); err != nil {
		return msg.Errorf(msg.CodeTooLarge, "%v", err)
	}
	return c.checkRoom(configMap)
}

// limitEntry returns the key of a ConfigMap semaphore's limit, and a copy of its ConfigMap that the caller may change.
// The copy is empty if there is no such ConfigMap, and nil for other kinds of lock.
func (c Catalog) limitEntry(lock string) (_ *structs.ConfigMap, key string, _ *msg.Error) {
	namespace, kind, name := structs.SplitLockName(lock)
	if kind != structs.LockConfigMap {
		return nil, "", nil
	}
	name, key, _ = strings.Cut(name, "/")
	if spec.ValidName(name) != nil || !spec.IsEntryKey(key) {
		return nil, "", msg.Errorf(msg.CodeInvalid, "the semaphore %.300s does not end in a valid name of a ConfigMap and a valid key", lock)
	}
	configMap := *cmp.Or(c.Draft.ConfigMap(namespace, name), &structs.ConfigMap{Namespace: namespace, Name: name})
	if _, binary := configMap.BinaryData[key]; binary || configMap.IsSettings() {
		return nil, "", msg.Errorf(msg.CodeConflict, "the entry %s of the ConfigMap %s cannot be a semaphore's limit; `weir apply` changes it", key, name)
	}
	// Unlike maps.Clone, this never gives a nil map.
	configMap.Data, configMap.Overridden = maps.Collect(maps.All(configMap.Data)), maps.Collect(maps.All(configMap.Overridden))
	return &configMap, key, nil
}

// DeleteLock forgets an unused semaphore's limit. A ConfigMap's entry must be named in full, since it may be there for another purpose.
func (c Catalog) DeleteLock(e msg.DeleteLockEvent) msg.Outcome {
	name, err := c.resolveLock(e.Namespace, e.Lock)
	if err != nil {
		return planning.Refuse(msg.CodeInvalid, "%v", err)
	}
	if lock := c.Draft.Lock(name); lock != nil {
		if lock.Holders+lock.Waiting > 0 {
			return planning.Refuse(msg.CodeConflict, "the lock %s is in use: %d held, %d waiting", name, lock.Holders, lock.Waiting)
		}
		c.Draft.Delete(lock)
		return msg.Outcome{Receipt: structs.Receipt{Lock: lock}}
	}
	configMap, key, refusal := c.limitEntry(e.Lock)
	if refusal != nil {
		return msg.Outcome{Err: refusal}
	}
	if configMap == nil {
		return planning.Refuse(msg.CodeNotFound, "there is no database semaphore %.200s", name)
	}
	limit, err := limitIn(configMap, key)
	if err != nil {
		return planning.Refuse(msg.CodeNotFound, "%v", err)
	}
	delete(configMap.Data, key)
	delete(configMap.Overridden, key)
	c.Draft.Put(configMap)
	return msg.Outcome{Receipt: structs.Receipt{Lock: &structs.Lock{Name: name, Limit: limit}}}
}

// resolveLock returns the full name of the lock whose name ends as given: one in use, or else a ConfigMap's limit.
// A plain word that is neither names a new database semaphore.
func (c Catalog) resolveLock(namespace, given string) (string, error) {
	if _, kind, _ := structs.SplitLockName(given); kind.Valid() {
		return given, nil
	}
	var inConfigMaps []string
	key := given[strings.LastIndex(given, "/")+1:]
	for configMap := range c.Draft.ConfigMaps(namespace) {
		if _, err := limitIn(configMap, key); err == nil {
			inConfigMaps = append(inConfigMaps, semaphoreName(configMap, key))
		}
	}
	if found, err := c.Draft.LockEndingIn(namespace, given, inConfigMaps...); found != "" || err != nil {
		return found, err
	}
	name := strings.TrimPrefix(given, string(structs.LockDatabase)+"/")
	if strings.Contains(name, "/") {
		return "", fmt.Errorf("no semaphore in namespace %s has a name that ends in %.200q", namespace, given)
	}
	return structs.LockName(namespace, structs.LockDatabase, name), nil
}
