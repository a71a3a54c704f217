// Package caching keeps the rows of memoization caches: it saves entries, notes their use, and in bounded plans imports,
// evicts and removes them. What an entry says, and whether it is a hit, is up to scheduler/eval. structs/cache.go has the layout.
package caching

import (
	"fmt"
	"maps"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Caches changes the caches during one pass.
type Caches struct {
	*planning.Context
	// MaxBytes bounds the entries of each namespace.
	MaxBytes int
}

// Save stores an entry in the cache of a ConfigMap, which it creates if need be.
func (c Caches) Save(m *structs.ConfigMap, key, text string) error {
	// One large entry may displace more small ones than a plan can remove, so eviction lags. This bounds the lag.
	if c.Draft.Quota(m.Namespace).CacheBytes > c.MaxBytes+limits.CacheSlackBytes {
		return fmt.Errorf("the namespace's caches exceed the limit %s (%d), and are still making room", limits.CacheBytes.Name, c.MaxBytes)
	}
	if !c.Draft.Has(m) {
		if err := c.Draft.CheckRoom(m); err != nil {
			return err
		}
	}
	if _, hides := m.Data[key]; hides {
		m = new(*m)
		m.Data = maps.Clone(m.Data)
		delete(m.Data, key)
	}
	c.Draft.Put(m)
	cache := c.open(m)
	c.replace(cache, key, structs.NewCacheEntry(cache.ID, key, text, c.Now))
	c.Draft.Put(cache)
	return nil
}

// NoteHit moves an entry to the end of the order of eviction. It writes nothing if the entry was used a short while ago.
func (c Caches) NoteHit(namespace string, use *structs.CacheUse) {
	cache := c.Draft.Cache(namespace, use.Name)
	if cache == nil {
		return
	}
	if entry := c.Draft.CacheEntry(cache.ID, use.Key); entry != nil && c.Now.Sub(entry.UsedAt).Abs() >= limits.CacheUseInterval {
		used := *entry
		used.UsedAt = c.Now
		c.replace(new(*cache), use.Key, &used) // The counts stay the same, so no query wakes.
	}
}

// Update follows a ConfigMap that a file or format 1 has stored. It starts the import of the entries in its Data,
// or drops the cache if the ConfigMap is no longer one.
func (c Caches) Update(m *structs.ConfigMap) {
	if !m.IsCache() {
		c.Drop(m)
	} else if m.HasEntries() {
		cache := c.open(m)
		cache.Importing, cache.Done, c.Cluster.CacheChores = true, "", true
		c.Draft.Put(cache)
	}
}

// Drop empties the cache of a ConfigMap at once, if it has one. Tend removes the rows.
func (c Caches) Drop(m *structs.ConfigMap) {
	cache := c.Draft.Cache(m.Namespace, m.Name)
	if cache == nil {
		return
	}
	f := c.Draft.Quota(m.Namespace)
	f.CacheBytes -= cache.Bytes
	c.Draft.PutQuota(f)
	c.Draft.Delete(cache)
	c.Draft.Put(&structs.Cache{Namespace: m.Namespace, Name: m.Name, ID: cache.ID, Dropped: true})
	c.Cluster.CacheChores = true
}

// open returns a copy of a ConfigMap's cache, or a new one. The caller stores it.
func (c Caches) open(m *structs.ConfigMap) *structs.Cache {
	if cache := c.Draft.Cache(m.Namespace, m.Name); cache != nil {
		return new(*cache)
	}
	c.Cluster.LastCache++
	return &structs.Cache{Namespace: m.Namespace, Name: m.Name, ID: c.Cluster.LastCache}
}

// replace stores an entry under a key, or with nil removes the one there. It updates the counts in cache, which the caller stores.
func (c Caches) replace(cache *structs.Cache, key string, entry *structs.CacheEntry) {
	f, before := c.Draft.Quota(cache.Namespace), cache.Bytes
	if old := c.Draft.CacheEntry(cache.ID, key); old != nil {
		c.remove(cache, old)
		cache.Entries, cache.Bytes = cache.Entries-1, cache.Bytes-old.Bytes()
	}
	if entry != nil {
		c.Draft.Put(entry)
		c.Draft.Put(entry.IndexRows(cache)...)
		cache.Entries, cache.Bytes = cache.Entries+1, cache.Bytes+entry.Bytes()
		if f.CacheBytes == 0 || entry.UsedAt < f.CacheFrom {
			f.CacheFrom = entry.UsedAt
		}
	}
	f.CacheBytes += cache.Bytes - before
	c.Draft.PutQuota(f)
	c.Cluster.CachesOverfull = c.Cluster.CachesOverfull || f.CacheBytes > c.MaxBytes
}

// remove deletes an entry's rows. Its text counts as work, since the draft keeps what it has read from the disk.
func (c Caches) remove(cache *structs.Cache, entry *structs.CacheEntry) {
	const bytesOfOneOperation = 16
	c.Draft.Delete(entry)
	c.Draft.Delete(entry.IndexRows(cache)...)
	c.Work += len(entry.Text) / bytesOfOneOperation
}
