package metrics

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Users name namespaces and locks, so the number that get series of their own is limited.
const (
	maxNamespaces = 100
	maxLocks      = 100
	// otherNamespaces stands for the rest. No namespace can have this name.
	otherNamespaces = "_other"
)

var nodeStatuses = []structs.NodeStatus{structs.NodeReady, structs.NodeSettling, structs.NodeDisconnected, structs.NodeLeft, structs.NodeLost}

// readCluster reads tallies, locks and nodes. It reads no workflow, which keeps a scrape cheap.
func readCluster(s scrape, view *state.View, census state.Census, now time.Time) {
	s.flag("weir_scheduler_paused", "Whether scheduling is paused.", view.Cluster().Paused)
	s.count("weir_archived_workflows", "Workflows in the archive.", view.Cluster().Archived)
	readWorkflows(s, view)
	readObjects(s, view)
	readQuotas(s, view)
	readSteps(s, census)
	readLocks(s, view, structs.TimeOf(now))
	readNodes(s, view)
}

// readWorkflows counts by namespace. The namespaces with the most workflows get series of their own.
func readWorkflows(s scrape, view *state.View) {
	size := func(t *structs.Tally) (n int) {
		for _, count := range t.Phases {
			n += count
		}
		return n + t.Classes[structs.ClassSuccess].Count + t.Classes[structs.ClassFailure].Count
	}
	tallies := slices.SortedStableFunc(state.All[*structs.Tally](view.Reader), func(a, b *structs.Tally) int { return cmp.Compare(size(b), size(a)) })
	if len(tallies) > maxNamespaces {
		others := &structs.Tally{Namespace: otherNamespaces}
		for _, t := range tallies[maxNamespaces:] {
			for i, count := range t.Phases {
				others.Phases[i] += count
			}
			for class, counted := range t.Classes {
				others.Classes[class].Bytes += counted.Bytes
			}
		}
		tallies = append(tallies[:maxNamespaces], others)
	}
	workflows := s.gauge("weir_workflows", "Workflows outside the archive.", "namespace", "phase")
	archived := s.gauge("weir_archive_bytes", "What the archive counts against its budget.", "namespace")
	for _, t := range tallies {
		archived.set(float64(t.Classes[structs.ClassSuccess].Bytes+t.Classes[structs.ClassFailure].Bytes), t.Namespace)
		if slices.Max(t.Phases[:]) == 0 {
			continue
		}
		for i, phase := range structs.WorkflowPhases {
			workflows.set(float64(t.Phases[i]), t.Namespace, string(phase))
		}
	}
}

// readObjects counts by namespace. The namespaces that are nearest to a limit get series of their own.
func readObjects(s scrape, view *state.View) {
	own := maps.Collect(view.Footprints())
	fullness := func(namespace string) int {
		return max(own[namespace].Objects*limits.NamespaceObjectBytes.Max, own[namespace].Bytes*limits.NamespaceObjects.Max)
	}
	names := slices.SortedFunc(maps.Keys(own), func(a, b string) int { return cmp.Or(cmp.Compare(fullness(b), fullness(a)), cmp.Compare(a, b)) })
	if len(names) > maxNamespaces {
		var others state.Footprint
		for _, namespace := range names[maxNamespaces:] {
			others.Objects, others.Bytes = others.Objects+own[namespace].Objects, others.Bytes+own[namespace].Bytes
		}
		names, own[otherNamespaces] = append(names[:maxNamespaces], otherNamespaces), others
	}
	objects := s.gauge("weir_objects", "Stored ConfigMaps, Secrets, templates, CronWorkflows, volume claims and semaphore limits.", "namespace")
	bytes := s.gauge("weir_object_bytes", "What stored objects count against their limits.", "namespace")
	for _, namespace := range names {
		objects.set(float64(own[namespace].Objects), namespace)
		bytes.set(float64(own[namespace].Bytes), namespace)
	}
}

func readSteps(s scrape, census state.Census) {
	steps := s.gauge("weir_steps", "Steps of unfinished and recently finished workflows.", "phase")
	for i, phase := range state.StepPhases {
		steps.set(float64(census.Phases[i]), string(phase))
	}
	waiting := s.gauge("weir_steps_waiting", "Steps in a queue.", "reason")
	waiting.set(float64(census.ForNode), string(structs.WaitNode))
	waiting.set(float64(census.ForLock), string(structs.WaitLock))
	waiting.set(float64(census.ForParallelism), string(structs.WaitParallelism))
}

// readLocks gives series to the locks with the longest waits.
func readLocks(s scrape, view *state.View, now structs.Time) {
	type lockWait struct {
		*structs.Lock
		longest time.Duration
	}
	var locks []lockWait
	for lock := range view.Locks("") {
		switch {
		case lock.Waiting > 0:
			locks = append(locks, lockWait{lock, max(now.Sub(view.WaitedSince(lock)), 0)})
		case !lock.Mutex:
			// A mutex is often named after one run's parameters, and each would leave series behind.
			locks = append(locks, lockWait{lock, 0})
		}
	}
	slices.SortFunc(locks, func(a, b lockWait) int {
		return cmp.Or(cmp.Compare(b.longest, a.longest), cmp.Compare(b.Holders, a.Holders), cmp.Compare(a.Name, b.Name))
	})
	limit := s.gauge("weir_lock_limit", "A lock's permits.", "lock")
	held := s.gauge("weir_lock_held", "A lock's permits that are in use.", "lock")
	waiting := s.gauge("weir_lock_waiting", "Steps and workflows in a lock's queue.", "lock")
	oldest := s.gauge("weir_lock_oldest_wait_seconds", "How long a lock's oldest waiter has waited.", "lock")
	for _, lock := range locks[:min(len(locks), maxLocks)] {
		limit.set(float64(lock.Limit), lock.Name)
		held.set(float64(lock.Holders), lock.Name)
		waiting.set(float64(lock.Waiting), lock.Name)
		oldest.set(lock.longest.Seconds(), lock.Name)
	}
}

func readNodes(s scrape, view *state.View) {
	counts := map[structs.NodeStatus]int{}
	problems := map[structs.NodePart]int{}
	var draining, allocations int
	for node := range state.All[*structs.Node](view.Reader) {
		counts[node.Status]++
		allocations += node.Tasks
		if node.Draining {
			draining++
		}
		for _, problem := range node.Problems {
			if node.Connected() {
				problems[problem.Part]++
			}
		}
	}
	nodes := s.gauge("weir_nodes", "Nodes that the servers know.", "status")
	for _, status := range nodeStatuses {
		nodes.set(float64(counts[status]), string(status))
	}
	unhealthy := s.gauge("weir_nodes_unhealthy", "Connected nodes that report a problem.", "part")
	for _, part := range structs.NodeParts {
		unhealthy.set(float64(problems[part]), string(part))
	}
	s.count("weir_nodes_draining", "Nodes that are drained, or being drained.", draining)
	s.count("weir_allocations", "Live allocations on all nodes.", allocations)
}
