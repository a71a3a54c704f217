package runner

import (
	"maps"
	"slices"
	"strconv"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// editCache deletes a cache, or applies a file that drops some of its entries and copies others to new keys.
func (s *simulation) editCache() {
	view := s.world.View()
	caches := slices.DeleteFunc(slices.Collect(state.All[*structs.Cache](view.Reader)), func(c *structs.Cache) bool { return c.Dropped })
	if len(caches) == 0 {
		return
	}
	cache := random.Pick(s.Source, caches...)
	if s.Chance(30) {
		s.request(msg.DeleteConfigMapEvent{Namespace: cache.Namespace, Name: cache.Name})
		return
	}
	stored, _ := view.WithEntries(view.ConfigMap(cache.Namespace, cache.Name), "")
	file := &structs.ConfigMap{Namespace: cache.Namespace, Name: cache.Name, Labels: stored.Labels, Data: map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(stored.Data)) {
		file.Data["k"+strconv.Itoa(s.IntN(6))] = stored.Data[key]
		file.Data[key] = random.Pick(s.Source, stored.Data[key], stored.Data[key], "", "not an entry")
	}
	s.request(msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{file}})
}

// checkCacheBytes requires that the caches of an idle cluster are within their bound.
func (s *simulation) checkCacheBytes(view *state.View) {
	for f := range state.All[*structs.Quota](view.Reader) {
		if f.CacheBytes > s.world.CacheBytes {
			s.fail("the caches of namespace %s have %d bytes, and may have %d", f.Namespace, f.CacheBytes, s.world.CacheBytes)
		}
	}
}

// deleteCaches deletes every cache, once the writes that are under way have had their effect.
func (s *simulation) deleteCaches() {
	s.runUntilIdle()
	for cache := range state.All[*structs.Cache](s.world.View().Reader) {
		s.send(msg.DeleteConfigMapEvent{Namespace: cache.Namespace, Name: cache.Name})
	}
}
