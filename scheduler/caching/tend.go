package caching

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Tend does the work on caches that may not fit in one plan. Eviction has an allowance of its own, so that no long removal holds it up.
func (c Caches) Tend(rows int) {
	if c.Cluster.CacheChores {
		c.Allow(rows)
		c.Cluster.CacheChores = !c.doChores()
	}
	if c.Cluster.CachesOverfull {
		c.Allow(rows)
		c.Cluster.CachesOverfull = !c.evict()
	}
	c.More = c.More || c.Cluster.CacheChores || c.Cluster.CachesOverfull
}

// evict takes one entry in turn from each namespace that is above the bound, and reports whether none is left.
func (c Caches) evict() bool {
	var overfull []string
	for f := range state.All[*structs.Quota](c.Draft.Reader) {
		if f.CacheBytes > c.MaxBytes {
			overfull = append(overfull, f.Namespace)
		}
	}
	for len(overfull) > 0 {
		namespace := overfull[0]
		overfull = overfull[1:]
		c.evictOne(namespace)
		if c.Draft.Quota(namespace).CacheBytes > c.MaxBytes {
			overfull = append(overfull, namespace)
		}
		if c.Spent() {
			break
		}
	}
	return len(overfull) == 0
}

func (c Caches) evictOne(namespace string) {
	f := c.Draft.Quota(namespace)
	oldest := c.Draft.LeastRecentlyUsed(f)
	f.CacheFrom = oldest.UsedAt
	c.Draft.PutQuota(f)
	live := c.Draft.Cache(namespace, oldest.CacheName)
	if live == nil || live.ID != oldest.Cache {
		c.remove(&structs.Cache{Namespace: namespace}, c.Draft.CacheEntry(oldest.Cache, oldest.Entry)) // Its cache has been dropped.
		return
	}
	cache := new(*live)
	c.replace(cache, oldest.Entry, nil)
	cache.Evictions++
	c.Cluster.CacheEvictions++
	c.Draft.Put(cache)
}

// doChores carries on with the imports and with the removal of dropped caches, and reports whether all are done.
func (c Caches) doChores() bool {
	var busy []*structs.Cache
	for cache := range state.All[*structs.Cache](c.Draft.Reader) {
		if cache.Importing || cache.Dropped {
			busy = append(busy, new(*cache))
		}
	}
	for i, cache := range busy {
		chore := c.importEntries
		if cache.Dropped {
			chore = c.removeEntries
		}
		if done := chore(cache); !done || c.Spent() {
			return done && i == len(busy)-1
		}
	}
	return true
}

// importEntries copies the entries in a ConfigMap's Data to rows, and reports whether that is done. The ConfigMap is written once, at the end.
func (c Caches) importEntries(cache *structs.Cache) bool {
	m := new(*c.Draft.ConfigMap(cache.Namespace, cache.Name))
	c.Draft.Put(cache)
	for _, key := range slices.Sorted(maps.Keys(m.Data)) {
		text := m.Data[key]
		if key <= cache.Done || !structs.IsCacheEntry(text) {
			continue
		}
		var entry *structs.CacheEntry
		if text != "" {
			entry = structs.NewCacheEntry(cache.ID, key, text, c.Now)
		}
		c.replace(cache, key, entry)
		cache.Done = key
		c.Work += planning.ReadWork
		if c.Spent() {
			return false
		}
	}
	// A new map, since a clone would keep the room of all the entries.
	data := m.Data
	m.Data = map[string]string{}
	for key, text := range data {
		if !structs.IsCacheEntry(text) {
			m.Data[key] = text
		}
	}
	cache.Importing, cache.Done = false, ""
	c.Draft.Put(m)
	return true
}

// removeEntries deletes the entries of a dropped cache and then its row, and reports whether that is done.
func (c Caches) removeEntries(cache *structs.Cache) bool {
	for {
		entry := state.First(c.Draft.CacheEntries(cache.ID, cache.Done))
		if entry == nil {
			c.Draft.Delete(cache)
			return true
		}
		c.remove(cache, entry)
		cache.Done = entry.Name
		if c.Spent() {
			c.Draft.Put(cache)
			return false
		}
	}
}
