package invariant

import (
	"maps"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// checkQuotas checks that each namespace's quota counts exactly its caches and its request IDs.
func (c *checker) checkQuotas() {
	cacheBytes, requestBytes := map[string]int{}, map[string]int{}
	for f := range state.All[*structs.Quota](c.Reader) {
		cacheBytes[f.Namespace], requestBytes[f.Namespace] = f.CacheBytes, f.RequestBytes
		if f.CacheBytes == 0 && f.RequestBytes == 0 {
			c.breach("namespace %s has a quota that counts nothing", f.Namespace)
		}
	}
	for cache := range state.All[*structs.Cache](c.Reader) {
		cacheBytes[cache.Namespace] -= cache.Bytes
	}
	for request := range state.All[*structs.Request](c.Reader) {
		requestBytes[request.Namespace] -= request.Bytes
	}
	agrees := func(_ string, excess int) bool { return excess == 0 }
	maps.DeleteFunc(cacheBytes, agrees)
	maps.DeleteFunc(requestBytes, agrees)
	if len(cacheBytes)+len(requestBytes) > 0 {
		c.breach("the quotas count too many bytes for caches by %v, and for request IDs by %v", cacheBytes, requestBytes)
	}
}

// checkCaches checks that every entry has its cache, its rank and its pins, that there are no others, and that no chore is forgotten.
func (c *checker) checkCaches() {
	wanted := map[structs.Table]int{}
	for cache := range state.All[*structs.Cache](c.Reader) {
		if (cache.Importing || cache.Dropped) && !c.Cluster().CacheChores {
			c.breach("the cache %s/%s has work left that no pass will do", cache.Namespace, cache.Name)
		}
		if m := c.ConfigMap(cache.Namespace, cache.Name); !cache.Dropped && (m == nil || !m.IsCache()) {
			c.breach("the cache %s/%s has outlived its ConfigMap", cache.Namespace, cache.Name)
		}
		c.checkCacheEntries(cache, wanted)
	}
	checkCount[*structs.CacheEntry](c, wanted[structs.TableCacheEntries])
	checkCount[*structs.CacheRank](c, wanted[structs.TableCacheRanks])
	checkCount[*structs.CachePin](c, wanted[structs.TableCachePins])
	for m := range state.All[*structs.ConfigMap](c.Reader) {
		cache := c.Cache(m.Namespace, m.Name)
		if m.HasEntries() && c.Cluster().IsIndexed() && (cache == nil || !cache.Importing) {
			c.breach("the ConfigMap %s/%s has entries that are not being imported", m.Namespace, m.Name)
		}
	}
}

// checkCacheEntries checks one cache's entries, and adds the rows that they call for to wanted.
func (c *checker) checkCacheEntries(cache *structs.Cache, wanted map[structs.Table]int) {
	entries, bytes, from := 0, 0, c.Quota(cache.Namespace).CacheFrom
	for entry := range c.CacheEntries(cache.ID, "") {
		entries, bytes = entries+1, bytes+entry.Bytes()
		for _, row := range entry.IndexRows(cache) {
			wanted[row.Table()]++
			if !c.Has(row) {
				c.breach("the entry %s of the cache %s/%s lacks its row in the table %s", entry.Name, cache.Namespace, cache.Name, row.Table())
			}
		}
		if cache.Dropped && entry.Name <= cache.Done || !cache.Dropped && entry.UsedAt < from {
			c.breach("the entry %s of the cache %s/%s would never be removed", entry.Name, cache.Namespace, cache.Name)
		}
	}
	wanted[structs.TableCacheEntries] += entries
	if !cache.Dropped && (entries != cache.Entries || bytes != cache.Bytes) {
		c.breach("the cache %s/%s counts %d entries of %d bytes, but has %d of %d", cache.Namespace, cache.Name, cache.Entries, cache.Bytes, entries, bytes)
	}
}
