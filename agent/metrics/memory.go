package metrics

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirflow/weir/rpc/memory"
)

func readMemory(s scrape, u memory.Usage) {
	s.count("weir_request_memory_limit_bytes", "The limit request-memory on this agent.", u.Limit)
	s.count("weir_request_memory_bytes", "The estimated memory that replies and parses hold.", u.Held)
	s.count("weir_request_memory_waiting", "Requests that wait for memory.", u.Waiting)
	ended := prometheus.NewDesc("weir_request_memory_failures_total", "Requests that got no memory, or lost it because their reader stalled.", []string{"reason"}, nil)
	s <- prometheus.MustNewConstMetric(ended, prometheus.CounterValue, float64(u.Refused), "refused")
	s <- prometheus.MustNewConstMetric(ended, prometheus.CounterValue, float64(u.Cut), "stalled")
}
