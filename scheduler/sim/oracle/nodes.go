package oracle

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// node is the model of a node, built from the acknowledged writes.
type node struct {
	// offer is the node as it registered, and registered is the index of that registration.
	offer      structs.Node
	registered structs.Index
	// silence is the longest that the leader has found it silent for since then.
	silence time.Duration
	// away is set if it has left, fallen silent, or registered with tasks that the servers had given up.
	away, draining, lost, purged bool
}

func (o *Oracle) onNodeEvent(event msg.Event, receipt structs.Receipt) {
	switch e := event.(type) {
	case msg.RegisterEvent:
		old := o.nodes[e.Node.ID]
		stale := slices.ContainsFunc(e.Running, func(id structs.AllocationID) bool { return o.ended[id] || o.before.Allocation(e.Node.ID, id) == nil })
		o.nodes[e.Node.ID] = &node{offer: e.Node, registered: receipt.Node.Registered, away: stale, draining: old != nil && old.draining}
	case msg.LeaveEvent:
		if n := o.nodes[e.Node]; n != nil {
			n.away = true
		}
	case msg.SilenceEvent:
		if n := o.nodes[e.Node]; n != nil && n.registered == e.Registered {
			n.away, n.lost, n.silence = true, n.lost || e.Lost, max(n.silence, e.For)
		}
	case msg.HealthEvent:
		if n := o.nodes[e.Node]; n != nil {
			n.offer.Problems = e.Problems
		}
	case msg.DrainEvent:
		o.nodes[receipt.Node.ID].draining = !e.Undo
	case msg.MovedEvent:
		o.onMoved(e)
	case msg.PurgeEvent:
		o.nodes[receipt.Node.ID].purged = true
	case msg.PauseEvent:
		o.paused = e.Paused
	case msg.ReportEvent:
		if e.Report.End != nil && !o.ended[e.Report.ID] {
			o.ended[e.Report.ID] = true
			o.onEnded(e)
		}
	}
}

// checkRemovedNodes requires that only a purge removes a node, and drops removed nodes from the model.
// The scheduler may purge a node by itself only while too many are away, and only one that is away and has no tasks.
func (o *Oracle) checkRemovedNodes() {
	away := 0
	for _, n := range o.nodes {
		if n.away && !n.purged {
			away++
		}
	}
	for _, id := range slices.Sorted(maps.Keys(o.nodes)) {
		if n, row := o.nodes[id], o.After.Node(id); row != nil && row.Purging && !n.purged {
			if !n.away || row.Tasks > 0 || away <= limits.AbsentNodes.Max {
				o.breach("node %s is being purged, though nobody asked for that and only %d are away", id, away)
			}
			n.purged, away = true, away-1
		}
		if o.After.Node(id) == nil {
			if !o.nodes[id].purged {
				o.breach("node %s is gone, but was not purged", id)
			}
			delete(o.nodes, id)
		}
	}
}

// mayGiveUp reports whether the scheduler may end an allocation whose node has not reported its end.
func (o *Oracle) mayGiveUp(a *structs.Allocation) bool {
	n := o.nodes[a.Node]
	if a.Task.Lease > 0 {
		return n.purged || n.silence > a.Task.Lease+a.Task.Grace
	}
	return n.purged || n.lost
}

func (o *Oracle) templateOf(workflow structs.WorkflowID, seq structs.Seq) *program.Template {
	return o.sources[workflow].Template(o.After.Step(workflow, seq).Template)
}

// mainContainer returns the container that does a generated template's work, or nil for an HTTP template.
func mainContainer(t *program.Template) *spec.Container {
	if t.ContainerSet != nil {
		return &t.ContainerSet.Containers[0].Container
	}
	return t.Container
}

// requests returns the whole cores and GPUs that a generated template asks for.
func requests(t *program.Template) (cores, gpus int) {
	main := mainContainer(t)
	if main == nil {
		return 0, 0
	}
	cores, _ = strconv.Atoi(string(main.Resources.Requests["cpu"])) // A missing request is zero.
	gpus, _ = strconv.Atoi(string(main.Resources.Limits[generate.GPU]))
	return cores, gpus
}

func (n *node) capacity() (cores, gpus int) {
	return int(n.offer.Capacity[structs.ResourceCPU] / 1000), int(n.offer.Capacity[generate.GPU])
}

// suits reports whether an idle node could run a template. It knows only the few things that generated templates ask for.
func (n *node) suits(t *program.Template, s *structs.Step) bool {
	cores, gpus := requests(t)
	hasCores, hasGPUs := n.capacity()
	barred := len(n.offer.Taints) > 0 && n.offer.Taints[0].Effect != structs.PreferNoSchedule && len(t.Tolerations) == 0
	return cores <= hasCores && gpus <= hasGPUs && !barred && n.canRun(mainContainer(t), s) &&
		(len(t.NodeSelector) == 0 || n.offer.Labels[generate.Label] != "") && (t.Affinity == nil || n.offer.Labels[generate.Rank] != "0")
}

// canRun reports whether the node has the drivers and abilities for a task. A node of the first release declares no abilities.
func (n *node) canRun(main *spec.Container, s *structs.Step) bool {
	switch offer := n.offer; {
	case s.WantsResult && offer.Abilities == 0:
		return false
	case main == nil:
		return true
	case len(main.Env) > 0 && main.Env[0].ValueFrom != nil && offer.Abilities == 0:
		return false // It would not mask the Secret.
	case slices.Contains(main.Args, generate.LongArgument) && offer.Abilities == 0:
		return false
	case main.Image == "":
		return slices.Contains(offer.Drivers, "exec")
	default:
		return slices.Contains(offer.Drivers, "docker") || offer.Abilities.Has(structs.IgnoreImages)
	}
}

// isSickFor reports whether a problem keeps a template off the node. The only driver that fails is the one that runs images.
func (n *node) isSickFor(t *program.Template) bool {
	main := mainContainer(t)
	return slices.ContainsFunc(n.offer.Problems, func(p structs.NodeProblem) bool {
		return p.Part != structs.PartDriver || (main != nil && main.Image != "")
	})
}

// AnyNodeSuits reports whether any node but the barred ones could run a step's task.
func (o *Oracle) AnyNodeSuits(workflow structs.WorkflowID, seq structs.Seq, barred []structs.NodeID) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.nodes)), func(n *node) bool {
		return n.suits(o.templateOf(workflow, seq), o.After.Step(workflow, seq)) && o.claimsAllow(n.offer.ID, workflow, seq) &&
			!slices.Contains(barred, n.offer.ID)
	})
}

// checkPlacement requires that a new allocation is on an available node that suits it and has room, and gets the lease and GPUs of its spec.
func (o *Oracle) checkPlacement(a *structs.Allocation, s *structs.Step) {
	n, template := o.nodes[a.Node], o.templateOf(a.Workflow, a.Step)
	if o.paused || n.away || (n.draining && !o.hasDaemon(a)) || n.isSickFor(template) || !n.suits(template, s) {
		o.breach("%s was placed, with scheduling paused %t, on %+v", o.name(s), o.paused, *n)
	}
	if _, leased := template.Annotations[spec.AnnotationLease]; leased != (a.Task.Lease > 0) {
		o.breach("%s has the lease %s, against its spec", o.name(s), a.Task.Lease)
	}
	cores, gpus := requests(template)
	hasCores, hasGPUs := n.capacity()
	own := gpusOf(a.Task)
	if len(own) != gpus || slices.ContainsFunc(own, func(index int) bool { return index >= hasGPUs }) {
		o.breach("%s asks for %d of %d GPUs, and is told of %v", o.name(s), gpus, hasGPUs, own)
	}
	var tasks, daemons, allCores int
	mayBorrow := false
	for other := range o.After.Allocations(a.Node) {
		otherCores, _ := requests(o.templateOf(other.Workflow, other.Step))
		tasks++
		if other.Task.Daemon {
			daemons++
		}
		mayBorrow = mayBorrow || o.hasDaemon(other)
		allCores += otherCores
		if other.ID != a.ID && ShareGPU(a.Task, other.Task) {
			o.breach("%s shares a GPU with allocation %s", o.name(s), other.ID)
		}
	}
	borrows := mayBorrow && tasks-daemons <= 1
	if (tasks > n.offer.MaxTasks && !borrows) || (cores > 0 && allCores > hasCores) {
		o.breach("%s takes its node to %d tasks and %d cores, of %d and %d", o.name(s), tasks, allCores, n.offer.MaxTasks, hasCores)
	}
}

// MainTask returns the part of a generated task that does its work: the task itself, or the first container of a set.
func MainTask(task *structs.Task) *structs.Task {
	if task.Set {
		return task.Containers[0].Task
	}
	return task
}

// gpusOf returns the indexes of the GPUs that a task is told to use.
func gpusOf(task *structs.Task) (indexes []int) {
	for _, entry := range MainTask(task).Env {
		if list, ok := strings.CutPrefix(entry, "CUDA_VISIBLE_DEVICES="); ok {
			for text := range strings.SplitSeq(list, ",") {
				if index, err := strconv.Atoi(text); err == nil {
					indexes = append(indexes, index)
				}
			}
		}
	}
	return indexes
}

// ShareGPU reports whether two tasks of one node are told to use the same GPU.
func ShareGPU(a, b *structs.Task) bool {
	return slices.ContainsFunc(gpusOf(a), func(index int) bool { return slices.Contains(gpusOf(b), index) })
}
