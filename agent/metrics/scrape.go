package metrics

import (
	"strconv"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
)

// reading is a collector of gauges that are worked out for each scrape.
type reading func(scrape)

// Describe names nothing, since what there is to read changes with the agent's role.
func (reading) Describe(chan<- *prometheus.Desc) {}

func (r reading) Collect(out chan<- prometheus.Metric) { r(out) }

// scrape takes the samples of one reading.
type scrape chan<- prometheus.Metric

type gauge struct {
	out  scrape
	desc *prometheus.Desc
}

func (s scrape) gauge(name, help string, labels ...string) gauge {
	return gauge{s, prometheus.NewDesc(name, help, labels, nil)}
}

func (s scrape) count(name, help string, n int) { s.gauge(name, help).set(float64(n)) }

func (s scrape) flag(name, help string, on bool) {
	if on {
		s.count(name, help, 1)
	} else {
		s.count(name, help, 0)
	}
}

func (g gauge) set(value float64, labels ...string) {
	for i, label := range labels {
		// Prometheus takes only UTF-8, and users choose the names of locks.
		if !utf8.ValidString(label) {
			labels[i] = strconv.Quote(label)
		}
	}
	g.out <- prometheus.MustNewConstMetric(g.desc, prometheus.GaugeValue, value, labels...)
}
