package structs

import (
	"encoding/json"
	"slices"
	"strings"
)

// A cache of memoized outputs is a ConfigMap, a Cache, and a CacheEntry on disk for each key. Entries that come in the ConfigMap's
// Data, from a file or from format 1, are imported into rows. Until then, and for any other text, a key in Data hides the row.

// CacheID tells a cache from an earlier one of the same name, whose entries may still wait for their removal.
type CacheID uint64

// Key is the prefix of the keys of the cache's entries.
func (id CacheID) Key() string { return string(newKey().number(uint64(id))) }

// Cache counts the entries of the ConfigMap that has its name.
type Cache struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Namespace, Name string
	ID              CacheID
	// Bytes sums the entries' Bytes. Evictions counts the entries that have given way to others.
	Entries, Bytes, Evictions int
	// Importing is set while the ConfigMap's Data has entries. A Dropped cache has lost its ConfigMap, and its entries are being removed.
	Importing, Dropped bool
	// Done is the last key that has been imported or removed.
	Done string
}

func (*Cache) Table() Table { return TableCaches }
func (c *Cache) Key() string {
	if c.Dropped {
		return NameKey(c.Namespace, c.Name) + c.ID.Key()
	}
	return NameKey(c.Namespace, c.Name)
}

// CacheEntry is the saved outputs of one step.
type CacheEntry struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Cache CacheID
	// Name is the entry's key in the ConfigMap, and Text its value. scheduler/eval knows the text's fields.
	Name, Text string
	// UsedAt is when it was saved or, to within limits.CacheUseInterval, last hit.
	UsedAt Time
	// Allocations are those whose artifacts the text names on the nodes, in order.
	Allocations []AllocationID
}

// NewCacheEntry returns the row for a text.
func NewCacheEntry(cache CacheID, name, text string, now Time) *CacheEntry {
	e := &CacheEntry{Cache: cache, Name: name, Text: text, UsedAt: now}
	for _, a := range cachedArtifacts(text) {
		if a.Held != nil && !a.Held.Kept {
			e.Allocations = append(e.Allocations, a.Held.Allocation)
		}
	}
	slices.Sort(e.Allocations)
	e.Allocations = slices.Compact(e.Allocations)
	return e
}

func (*CacheEntry) Table() Table  { return TableCacheEntries }
func (e *CacheEntry) Key() string { return e.Cache.Key() + e.Name + "\x00" }

// Bytes is what the entry and its IndexRows count against limits.CacheBytes.
func (e *CacheEntry) Bytes() int {
	const forRow = 64
	return len(e.Text) + (2+len(e.Allocations))*(forRow+len(e.Name))
}

// IndexRows returns the rank and the pins of an entry of the cache.
func (e *CacheEntry) IndexRows(cache *Cache) []Row {
	rows := []Row{&CacheRank{Namespace: cache.Namespace, UsedAt: e.UsedAt, Cache: e.Cache, CacheName: cache.Name, Entry: e.Name}}
	for _, id := range e.Allocations {
		rows = append(rows, &CachePin{Allocation: id, Namespace: cache.Namespace, Cache: e.Cache, Entry: e.Name})
	}
	return rows
}

// IsCacheEntry reports whether a value in a cache's Data is to be imported. An empty one removes the entry of its key.
// Any other text, such as a semaphore's limit, stays in the ConfigMap.
func IsCacheEntry(text string) bool { return text == "" || strings.HasPrefix(text, "{") }

// cachedArtifacts returns the artifacts that an entry's text refers to.
func cachedArtifacts(text string) []Artifact {
	var entry struct {
		Artifacts []Artifact `json:"artifacts"`
	}
	if err := json.Unmarshal([]byte(text), &entry); err != nil {
		return nil
	}
	return entry.Artifacts
}

// CacheRank is an index of a namespace's entries by their last use, so that the one to evict is found at once.
type CacheRank struct {
	Namespace string
	UsedAt    Time
	Cache     CacheID
	CacheName string
	Entry     string
}

func (*CacheRank) Table() Table { return TableCacheRanks }
func (r *CacheRank) Key() string {
	return string(newKey().text(r.Namespace).number(uint64(r.UsedAt)).number(uint64(r.Cache)).text(r.Entry))
}

// CachePin is an index of entries by the allocations whose artifacts they name, so that a node learns at once what it must not evict.
type CachePin struct {
	Allocation AllocationID
	Namespace  string
	Cache      CacheID
	Entry      string
}

// CachePinKey is the prefix of the keys of an allocation's pins in a namespace, or in AllNamespaces.
func CachePinKey(id AllocationID, namespace string) string {
	if namespace == AllNamespaces {
		return string(newKey().number(uint64(id)))
	}
	return string(newKey().number(uint64(id)).text(namespace))
}

func (*CachePin) Table() Table { return TableCachePins }
func (p *CachePin) Key() string {
	return CachePinKey(p.Allocation, p.Namespace) + p.Cache.Key() + p.Entry + "\x00"
}
