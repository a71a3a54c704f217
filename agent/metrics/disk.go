package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirflow/weir/structs/msg"
)

// readDisk reads a node's disk budget. It names no namespace, since a client's metrics may be read without a token.
func readDisk(s scrape, node Node) {
	usage, err := node.DiskUsage()
	if err != nil {
		return // The node logs why.
	}
	s.gauge("weir_client_disk_budget_bytes", "The node's -disk-budget.").set(float64(usage.Budget))
	s.gauge("weir_client_keep_budget_bytes", "The node's -keep-budget.").set(float64(usage.KeepBudget))
	kept := s.gauge("weir_client_keep_used_bytes", "Room that claims and keyed artifacts take.", "kind")
	kept.set(float64(usage.Claims), "claims")
	kept.set(float64(usage.Keyed), "keyed")
	used := s.gauge("weir_client_disk_used_bytes", "Room that finished tasks' files take.", "kind")
	evictions := prometheus.NewDesc("weir_client_evictions_total", "Finished tasks whose files the node has evicted.", []string{"kind"}, nil)
	evicted := prometheus.NewDesc("weir_client_evicted_bytes_total", "Room that evictions have freed.", []string{"kind"}, nil)
	for kind, use := range map[string]msg.DiskUse{"logs": usage.Logs, "artifacts": usage.Artifacts} {
		used.set(float64(use.Bytes), kind)
		s <- prometheus.MustNewConstMetric(evictions, prometheus.CounterValue, float64(use.Evictions), kind)
		s <- prometheus.MustNewConstMetric(evicted, prometheus.CounterValue, float64(use.EvictedBytes), kind)
	}
}
