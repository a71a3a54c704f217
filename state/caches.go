package state

import (
	"encoding/json"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Cache returns the counts of a ConfigMap's entries, or nil if it has never had a row for one.
func (r Reader) Cache(namespace, name string) *structs.Cache {
	return get[*structs.Cache](r, structs.NameKey(namespace, name))
}

func (r Reader) CacheEntry(cache structs.CacheID, key string) *structs.CacheEntry {
	return get[*structs.CacheEntry](r, (&structs.CacheEntry{Cache: cache, Name: key}).Key())
}

// CacheEntries yields the entries of a cache whose keys are above after.
func (r Reader) CacheEntries(cache structs.CacheID, after string) iter.Seq[*structs.CacheEntry] {
	return scan[*structs.CacheEntry](r, cache.Key(), (&structs.CacheEntry{Cache: cache, Name: after}).Key()+"\x00")
}

// CachedText returns the value of a key in a ConfigMap or among its entries, or nothing.
func (r Reader) CachedText(m *structs.ConfigMap, key string) string {
	if text, ok := m.Data[key]; ok {
		return text
	}
	if cache := r.Cache(m.Namespace, m.Name); cache != nil {
		if entry := r.CacheEntry(cache.ID, key); entry != nil {
			return entry.Text
		}
	}
	return ""
}

// WithEntries returns a ConfigMap as users see it, which for a cache is one page: the keys above after that fit in a ConfigMap.
// next is the after of the following page, or empty on the last.
func (r Reader) WithEntries(m *structs.ConfigMap, after string) (page *structs.ConfigMap, next string) {
	cache := r.Cache(m.Namespace, m.Name)
	if cache == nil {
		return m, ""
	}
	candidates, bytes := map[string]string{}, 0
	for entry := range r.CacheEntries(cache.ID, after) {
		if _, hidden := m.Data[entry.Name]; hidden {
			continue
		}
		// Two entries beyond the bound show that there is a further page, even after one that is too large for any.
		candidates[entry.Name], bytes = entry.Text, bytes+len(entry.Name)+len(entry.Text)
		if bytes > limits.ConfigMapBytes.Max && len(candidates) > 1 {
			break
		}
	}
	for key, text := range m.Data {
		if key > after && text != "" {
			candidates[key] = text
		}
	}
	page = new(*m)
	page.Data, bytes = map[string]string{}, 0
	for _, key := range slices.Sorted(maps.Keys(candidates)) {
		bytes += len(key) + len(candidates[key])
		if bytes > limits.ConfigMapBytes.Max && next != "" {
			return page, next
		}
		page.Data[key], next = candidates[key], key
	}
	return page, ""
}

// LeastRecentlyUsed returns the rank of the namespace's entry that is next to be evicted, or nil.
func (r Reader) LeastRecentlyUsed(f structs.Quota) *structs.CacheRank {
	from := structs.CacheRank{Namespace: f.Namespace, UsedAt: f.CacheFrom}
	return First(scan[*structs.CacheRank](r, structs.NamespaceKey(f.Namespace), from.Key()))
}

// IsPinned reports whether a cache entry in a namespace, or in AllNamespaces, names an artifact that a node holds for an allocation.
// An entry does not count if its maxAge was over well before now.
func (r Reader) IsPinned(id structs.AllocationID, namespace string, now structs.Time) bool {
	// A hit from just before the end may not be committed yet, and the next leader's clock may be behind.
	const margin = time.Hour
	for pin := range scan[*structs.CachePin](r, structs.CachePinKey(id, namespace), "") {
		var entry struct {
			PinnedUntil structs.Time `json:"pinnedUntil"`
		}
		_ = json.Unmarshal([]byte(r.CacheEntry(pin.Cache, pin.Entry).Text), &entry) // Without a time, the pin lasts.
		if entry.PinnedUntil == 0 || now.Sub(entry.PinnedUntil) <= margin {
			return true
		}
	}
	return false
}
