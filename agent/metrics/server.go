package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Vitals are the values of a server's gauges at one instant.
type Vitals struct {
	// Leads is set once the server has won an election and caught up.
	Leads, HasLeader                           bool
	Term, LastIndex, CommitIndex, AppliedIndex uint64
	LastContact, Lag                           time.Duration
	// HealthyVoters and Inbox, the number of waiting writes, are valid only on a leader. Parked counts blocking queries.
	Voters, HealthyVoters int
	Inbox, Parked         int
}

// Server holds the metrics of a server. Recording one takes no lock that a scrape holds.
type Server struct {
	store  *state.Store
	vitals func() Vitals

	// Pass, Write, Commit, Snapshot, LockWait and NodeWait are in seconds.
	Pass, Write, Commit, Snapshot prometheus.Histogram
	LockWait, NodeWait            prometheus.Histogram
	PlanRows, PlanBytes           prometheus.Histogram
	LeaderChanges, Faults         prometheus.Counter
	// Evictions has the label "cause".
	Evictions *prometheus.CounterVec
}

func NewServer(store *state.Store, vitals func() Vitals) *Server {
	histogram := func(name, help string, buckets []float64) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{Name: name, Help: help, Buckets: buckets})
	}
	counter := func(name, help string) prometheus.Counter {
		return prometheus.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	short := []float64{.0001, .00025, .0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10}
	long := []float64{.001, .01, .1, .5, 1, 5, 15, 60, 300, 900, 3600, 4 * 3600, 24 * 3600}
	evictions := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "weir_archive_evictions_total", Help: "Workflows that this server, as the leader, has evicted from the archive.",
	}, []string{"cause"})
	// A series that starts at zero lets a rate show the first eviction.
	for _, cause := range [...]structs.EvictionCause{structs.EvictedByAge, structs.EvictedByCount, structs.EvictedBySize} {
		evictions.WithLabelValues(string(cause))
	}
	return &Server{
		store: store, vitals: vitals, Evictions: evictions,
		Pass:          histogram("weir_scheduler_pass_seconds", "Time of a scheduler pass, without its commit.", short),
		Write:         histogram("weir_write_seconds", "Time from a write's arrival in the inbox until it is committed.", short),
		Commit:        histogram("weir_raft_commit_seconds", "Time to replicate and apply a plan.", short),
		Snapshot:      histogram("weir_raft_snapshot_seconds", "Time to write a snapshot, or to receive the leader's.", []float64{.01, .1, .5, 1, 5, 15, 60, 300}),
		LockWait:      histogram("weir_lock_wait_seconds", "Time from joining the queue for locks to their grant.", long),
		NodeWait:      histogram("weir_placement_wait_seconds", "Time from joining the queue for a node to placement.", long),
		PlanRows:      histogram("weir_plan_rows", "Rows that a plan puts or deletes.", prometheus.ExponentialBuckets(2, 2, 11)),
		PlanBytes:     histogram("weir_plan_bytes", "Size of a plan's Raft entry.", prometheus.ExponentialBuckets(256, 4, 9)),
		LeaderChanges: counter("weir_raft_leader_changes_total", "Times that this server has learned of a leader, after another or none."),
		Faults:        counter("weir_scheduler_faults_total", "Panics of the scheduler."),
	}
}

func (m *Server) collectors() []prometheus.Collector {
	return []prometheus.Collector{
		m.Pass, m.Write, m.Commit, m.Snapshot, m.LockWait, m.NodeWait, m.PlanRows, m.PlanBytes, m.LeaderChanges, m.Faults, m.Evictions, gaugeCollector(m.read),
	}
}

func (m *Server) read(s scrape) {
	v := m.vitals()
	s.flag("weir_raft_leader", "Whether this server leads and serves.", v.Leads)
	s.flag("weir_raft_has_leader", "Whether this server knows a leader.", v.HasLeader)
	s.gauge("weir_raft_term", "Raft's current term.").set(float64(v.Term))
	s.gauge("weir_raft_last_index", "The last entry in this server's log.").set(float64(v.LastIndex))
	s.gauge("weir_raft_commit_index", "The last entry that it knows to be committed.").set(float64(v.CommitIndex))
	s.gauge("weir_raft_applied_index", "The last entry that it has handed to the state.").set(float64(v.AppliedIndex))
	s.gauge("weir_raft_last_contact_seconds", "Time since it heard from a leader.").set(v.LastContact.Seconds())
	s.gauge("weir_raft_lag_seconds", "Time since it last had all that the leader had committed.").set(v.Lag.Seconds())
	s.count("weir_raft_voters", "Voters in Raft's configuration.", v.Voters)
	s.count("weir_parked_queries", "Blocking queries that wait on this server.", v.Parked)
	// Only the leader speaks for the cluster, so that a sum over the servers counts nothing twice.
	if v.Leads {
		s.count("weir_raft_healthy_voters", "Voters that have lately answered the leader and keep up with it, itself included.", v.HealthyVoters)
		s.count("weir_inbox_writes", "Writes that wait for the leader's loop.", v.Inbox)
		readCluster(s, m.store.View(), m.store.Census(), time.Now())
	}
}
