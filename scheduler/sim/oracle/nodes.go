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
	"github.com/weirflow/weir/structs/msg"
)

// node is what the acknowledged writes say of one.
type node struct {
	offer      structs.Node
	registered structs.Index
	silence    time.Duration
	// away is set unless its last word was a registration without stale tasks.
	away, draining, lost, purged bool
}

func (o *Oracle) learnOfNodes(event msg.NodeEvent, receipt structs.Receipt) {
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
	case msg.DrainEvent:
		o.nodes[receipt.Node.ID].draining = !e.Undo
	case msg.PurgeEvent:
		o.nodes[receipt.Node.ID].purged = true
	case msg.PauseEvent:
		o.paused = e.Paused
	case msg.ReportEvent:
		o.ended[e.Report.ID] = o.ended[e.Report.ID] || e.Report.End != nil
	}
}

// forgetPurged holds that only a purge removes a node.
func (o *Oracle) forgetPurged() {
	for _, id := range slices.Sorted(maps.Keys(o.nodes)) {
		if o.After.Node(id) == nil {
			if !o.nodes[id].purged {
				o.breach("node %s is gone, but was not purged", id)
			}
			delete(o.nodes, id)
		}
	}
}

// mayGiveUp reports whether an allocation may end without its node's word.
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

// mainOf is the container of a generated template that does its work. A request has none.
func mainOf(t *program.Template) *spec.Container {
	if t.ContainerSet != nil {
		return &t.ContainerSet.Containers[0].Container
	}
	return t.Container
}

// asks returns the whole cores and GPUs of a generated template.
func asks(t *program.Template) (cores, gpus int) {
	main := mainOf(t)
	if main == nil {
		return 0, 0
	}
	cores, _ = strconv.Atoi(string(main.Resources.Requests["cpu"])) // none is zero
	gpus, _ = strconv.Atoi(string(main.Resources.Limits[generate.GPU]))
	return cores, gpus
}

func (n *node) has() (cores, gpus int) {
	return int(n.offer.Capacity[structs.ResourceCPU] / 1000), int(n.offer.Capacity[generate.GPU])
}

// suits knows only the few things that generated templates ask for.
func (n *node) suits(t *program.Template, s *structs.Step) bool {
	cores, gpus := asks(t)
	hasCores, hasGPUs := n.has()
	barred := len(n.offer.Taints) > 0 && n.offer.Taints[0].Effect != structs.PreferNoSchedule && len(t.Tolerations) == 0
	return cores <= hasCores && gpus <= hasGPUs && !barred && n.understands(mainOf(t), s) &&
		(len(t.NodeSelector) == 0 || n.offer.Labels[generate.Label] != "") && (t.Affinity == nil || n.offer.Labels[generate.Rank] != "0")
}

// understands goes by the node's drivers, and by whether it is of the first release.
func (n *node) understands(main *spec.Container, s *structs.Step) bool {
	switch offer := n.offer; {
	case s.WantsResult && offer.Abilities == 0:
		return false
	case main == nil:
		return true
	case slices.Contains(main.Args, generate.LongArgument) && offer.Abilities == 0:
		return false
	case main.Image == "":
		return slices.Contains(offer.Drivers, "exec")
	default:
		return slices.Contains(offer.Drivers, "docker") || offer.Abilities.Has(structs.IgnoreImages)
	}
}

// Suited reports whether any node could run a step's task.
func (o *Oracle) Suited(workflow structs.WorkflowID, seq structs.Seq) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(o.nodes)), func(n *node) bool {
		return n.suits(o.templateOf(workflow, seq), o.After.Step(workflow, seq)) && o.hasClaims(n.offer.ID, workflow, seq)
	})
}

// checkPlacement holds a new allocation to its spec, its node and the tasks beside it.
func (o *Oracle) checkPlacement(a *structs.Allocation, s *structs.Step) {
	n, template := o.nodes[a.Node], o.templateOf(a.Workflow, a.Step)
	if o.paused || n.away || n.draining || !n.suits(template, s) {
		o.breach("%s was placed, with scheduling paused %t, on %+v", o.name(s), o.paused, *n)
	}
	if _, leased := template.Annotations[spec.AnnotationLease]; leased != (a.Task.Lease > 0) {
		o.breach("%s has the lease %s, against its spec", o.name(s), a.Task.Lease)
	}
	cores, gpus := asks(template)
	hasCores, hasGPUs := n.has()
	own := GPUs(a.Task)
	if len(own) != gpus || slices.ContainsFunc(own, func(index int) bool { return index >= hasGPUs }) {
		o.breach("%s asks for %d of %d GPUs, and is told of %v", o.name(s), gpus, hasGPUs, own)
	}
	var tasks, allCores int
	for other := range o.After.Allocations(a.Node) {
		otherCores, _ := asks(o.templateOf(other.Workflow, other.Step))
		tasks, allCores = tasks+1, allCores+otherCores
		if other.ID != a.ID && ShareGPU(a.Task, other.Task) {
			o.breach("%s shares a GPU with allocation %s", o.name(s), other.ID)
		}
	}
	if tasks > n.offer.MaxTasks || (cores > 0 && allCores > hasCores) {
		o.breach("%s takes its node to %d tasks and %d cores, of %d and %d", o.name(s), tasks, allCores, n.offer.MaxTasks, hasCores)
	}
}

// Main is the container of a generated task that does its work.
func Main(task *structs.Task) *structs.Task {
	if task.Set {
		return task.Containers[0].Task
	}
	return task
}

// GPUs are those that a task would use.
func GPUs(task *structs.Task) (indexes []int) {
	for _, entry := range Main(task).Env {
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

// ShareGPU reports whether two tasks of a node would use the same.
func ShareGPU(a, b *structs.Task) bool {
	return slices.ContainsFunc(GPUs(a), func(index int) bool { return slices.Contains(GPUs(b), index) })
}
