package metrics

import (
	"cmp"
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// readQuotas gives series to the namespaces whose caches and idempotency keys take most room.
func readQuotas(s scrape, view *state.View) {
	evictions := prometheus.NewDesc("weir_cache_evictions_total", "Entries of memoization caches that have given way to others.", nil, nil)
	s <- prometheus.MustNewConstMetric(evictions, prometheus.CounterValue, float64(view.Cluster().CacheEvictions))

	quotas := slices.SortedStableFunc(state.All[*structs.Quota](view.Reader), func(a, b *structs.Quota) int {
		return cmp.Compare(b.CacheBytes+b.RequestBytes, a.CacheBytes+a.RequestBytes)
	})
	caches := s.gauge("weir_cache_bytes", "What memoization caches count against cache-bytes.", "namespace")
	keys := s.gauge("weir_idempotency_bytes", "What idempotency keys count against idempotency-bytes.", "namespace")
	for _, f := range quotas[:min(len(quotas), maxNamespaces)] {
		caches.set(float64(f.CacheBytes), f.Namespace)
		keys.set(float64(f.RequestBytes), f.Namespace)
	}
}
