// Package metrics holds an agent's Prometheus metrics, which docs/reference/metrics.md lists. Nothing here is global,
// since one process may run many agents. Gauges are computed when a scrape asks for them. Start with Registry.
package metrics

import (
	"net/http"
	"runtime"
	"strconv"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/hashicorp/go-hclog"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Config names the parts that an agent has. Any may be left out.
type Config struct {
	Version string
	// Expires is when the agent's certificate expires.
	Expires time.Time
	Health  func() error
	Server  *Server
	Node    Node
	Memory  *memory.Budget
	Logger  hclog.Logger
}

// Node is what the metrics need of a client.
type Node interface {
	Health() error
	Problems() []structs.NodeProblem
	Running() int
	DiskUsage() (*msg.DiskUsage, error)
}

type Registry struct {
	config   Config
	requests *prometheus.CounterVec
	// handler is made by the first scrape, so that an agent which nobody scrapes starts no slower.
	handler func() http.Handler
}

func New(c Config) *Registry {
	r := &Registry{config: c, requests: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "weir_http_requests_total", Help: "HTTP requests that have been answered.",
	}, []string{"method", "route", "code"})}
	r.handler = sync.OnceValue(r.newHandler)
	return r
}

func (r *Registry) newHandler() http.Handler {
	all := prometheus.NewRegistry()
	all.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), r.requests, gaugeCollector(r.read))
	if r.config.Server != nil {
		all.MustRegister(r.config.Server.collectors()...)
	}
	options := promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}
	if r.config.Logger != nil {
		options.ErrorLog = r.config.Logger.StandardLogger(&hclog.StandardLoggerOptions{ForceLevel: hclog.Warn})
	}
	return promhttp.HandlerFor(all, options)
}

// ServeHTTP answers a scrape. It checks no token; the caller does that.
func (r *Registry) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	r.handler().ServeHTTP(w, request)
}

// HasServer reports whether a scrape can reveal the cluster's state.
func (r *Registry) HasServer() bool { return r.config.Server != nil }

// Answered counts a request. Its method and route must come from a fixed set.
func (r *Registry) Answered(method, route string, status int) {
	r.requests.WithLabelValues(method, route, strconv.Itoa(status)).Inc()
}

func (r *Registry) read(s scrape) {
	c := &r.config
	s.gauge("weir_build_info", "Always 1.", "version", "go_version").set(1, c.Version, runtime.Version())
	if c.Health != nil {
		s.flag("weir_healthy", "Whether /v1/health answers 200.", c.Health() == nil)
	}
	if !c.Expires.IsZero() {
		s.gauge("weir_certificate_expiry_timestamp_seconds", "When the agent's certificate expires.").set(float64(c.Expires.Unix()))
	}
	if c.Memory != nil {
		readMemory(s, c.Memory.Usage())
	}
	if c.Node != nil {
		s.flag("weir_client_connected", "Whether the node is registered and its heartbeats are confirmed.", c.Node.Health() == nil)
		s.count("weir_client_running_tasks", "Tasks that run on this node.", c.Node.Running())
		unhealthy, node := s.gauge("weir_client_unhealthy", "Whether a part of this node has a problem.", "part"), structs.Node{Problems: c.Node.Problems()}
		for _, part := range structs.NodeParts {
			var value float64
			if node.ProblemOf(part) != nil {
				value = 1
			}
			unhealthy.set(value, string(part))
		}
		readDisk(s, c.Node)
	}
}

// gaugeCollector computes its gauges anew for each scrape.
type gaugeCollector func(scrape)

// Describe names nothing, since the set of gauges changes when a server gains or loses the leadership.
func (gaugeCollector) Describe(chan<- *prometheus.Desc) {}

func (r gaugeCollector) Collect(out chan<- prometheus.Metric) { r(out) }

// scrape receives the samples of one scrape.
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
	value := 0
	if on {
		value = 1
	}
	s.count(name, help, value)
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
