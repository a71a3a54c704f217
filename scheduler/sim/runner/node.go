package runner

import (
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/scheduler/sim/oracle"
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// link is a node's standing with the servers.
type link uint8

const (
	connected link = iota
	cut
	registering
)

// node follows the client's protocol: it learns of orders only from its feed, and repeats news until it is answered.
type node struct {
	structs.Node
	link     link
	settling bool
	// index is that of the last feed it read.
	index    structs.Index
	tasks    []*task
	cleanups []uint64
}

// task is an allocation whose end the leader has yet to acknowledge.
type task struct {
	order  *structs.Allocation
	report structs.AllocationReport
	// unheard is set while the report has news, and sent while that is in the inbox.
	unheard, sent bool
	// stale is set if the servers had given it up when the node last registered.
	stale bool
}

func (t *task) running() bool { return t.report.StartedAt != 0 && t.report.End == nil }

func (t *trial) node(id structs.NodeID) *node {
	return t.nodes[slices.IndexFunc(t.nodes, func(n *node) bool { return n.ID == id })]
}

func (n *node) task(id structs.AllocationID) *task {
	for _, task := range n.tasks {
		if task.order.ID == id {
			return task
		}
	}
	return nil
}

func (t *trial) register(n *node) {
	e := msg.RegisterEvent{Node: n.Node}
	for _, task := range n.tasks {
		if task.running() {
			e.Running = append(e.Running, task.order.ID)
		}
	}
	n.link = registering
	t.send(e)
}

// registered begins to stop the tasks that the servers have given up, and reads the feed from its start.
func (t *trial) registered(n *node, row *structs.Node) {
	view := t.world.View()
	n.link, n.index, n.Registered, n.settling = connected, 0, row.Registered, row.Status == structs.NodeSettling
	for _, task := range n.tasks {
		task.stale = view.Allocation(n.ID, task.order.ID) == nil
		if task.stale {
			task.order = &structs.Allocation{ID: task.order.ID, Task: task.order.Task, Stop: true}
		}
	}
	if n.settling {
		t.tally["settling"]++
	}
}

// work is a node's part in a tick. Its tasks go on even while it is cut off.
func (t *trial) work(n *node) {
	if n.link == connected && !t.Roll(t.faults.Slow/2) {
		t.readFeed(n)
	}
	for _, task := range n.tasks {
		t.advance(n, task)
		if task.unheard && !task.sent && n.link == connected {
			waiting := len(t.inbox)
			t.transmit(msg.Write{Event: msg.ReportEvent{Node: n.ID, Report: task.report}})
			task.sent = len(t.inbox) > waiting
		}
	}
	if n.link == connected && !t.Roll(t.faults.Slow) {
		for _, id := range n.cleanups {
			t.deliver(msg.Write{Event: msg.CleanedEvent{Node: n.ID, Cleanup: id}})
		}
		n.cleanups = nil
	}
	if n.link == connected && n.settling && !slices.ContainsFunc(n.tasks, func(task *task) bool { return task.stale && task.running() }) {
		t.register(n)
	}
}

func (t *trial) readFeed(n *node) {
	view := t.world.View()
	index := view.Watch(structs.FeedScope(n.ID)).Index
	if index <= n.index {
		return
	}
	for order := range view.Allocations(n.ID) {
		if order.Index <= n.index {
			continue
		}
		if known := n.task(order.ID); known != nil {
			known.order = order
		} else {
			n.tasks = append(n.tasks, &task{order: order, report: structs.AllocationReport{ID: order.ID, Driver: "sim"}})
		}
	}
	for cleanup := range view.Cleanups(n.ID) {
		if cleanup.Index <= n.index {
			continue
		}
		n.cleanups = append(n.cleanups, cleanup.ID)
		for _, id := range cleanup.Allocations {
			if view.Allocation(n.ID, id) != nil {
				t.fail("%s is told to clean up allocation %s, which is live", n.Name, id)
			}
		}
	}
	n.index = index
}

// advance may start a task, end it, or both.
func (t *trial) advance(n *node, task *task) {
	report, now := &task.report, t.world.Now
	if report.End != nil {
		return
	}
	if report.StartedAt == 0 && !task.order.Stop {
		for _, other := range n.tasks {
			if other.running() && oracle.ShareGPU(task.order.Task, other.order.Task) {
				t.fail("%s starts allocation %s on a GPU that %s still uses", n.Name, task.order.ID, other.order.ID)
			}
		}
		report.StartedAt, task.unheard = now, true
	}
	if t.Roll(t.faults.Slow) || t.Roll(t.faults.Long) {
		return
	}
	command := commandOf(task.order.Task)
	if task.order.Task.Daemon && !task.order.Stop && (command == generate.CommandSucceeds || t.Roll(70)) {
		if !report.Ready {
			report.Ready, report.Address, task.unheard = true, "127.0.0.1", true
		}
		return
	}
	report.End, task.unheard = &structs.TaskEnd{At: now}, true
	switch {
	case report.StartedAt == 0:
	case task.order.Stop && t.Roll(80):
		report.End.ExitCode = new(143)
	case t.Roll(t.faults.Broken):
		report.End.Error = "the driver failed"
	case command == generate.CommandFails || (command == generate.CommandFlaky && t.Roll(50)):
		report.End.ExitCode = new(1)
	default:
		report.End.ExitCode = new(0)
	}
	for _, file := range task.order.Task.Outputs {
		report.End.Outputs = append(report.End.Outputs, structs.OutputValue{Name: file.Name, Value: random.Pick(t.Dice, outputs...)})
	}
	for _, order := range task.order.Task.Artifacts {
		report.End.Artifacts = append(report.End.Artifacts, structs.SavedArtifact{Artifact: order.Artifact, Missing: t.Roll(10)})
	}
	if code := report.End.ExitCode; code != nil && *code == 0 && task.order.Task.Request != nil {
		report.End.Response = &structs.HTTPResponse{Status: random.Pick(t.Dice, 200, 200, 200, 503)}
	}
}

func commandOf(task *structs.Task) string {
	if task.Request != nil {
		return path.Base(task.Request.URL)
	}
	return oracle.Main(task).Command[0]
}

// outputs are lists, so that a loop can run over them. The last is stored apart from its step.
var outputs = []string{`[]`, `["u"]`, `["u","v"]`, `["` + strings.Repeat("w", structs.InlineValueBytes) + `"]`}

func (n *node) acknowledged(report structs.AllocationReport) {
	known := n.task(report.ID)
	switch {
	case known == nil:
	case report.End != nil:
		n.tasks = slices.DeleteFunc(n.tasks, func(other *task) bool { return other == known })
	default:
		known.unheard, known.sent = known.report.End != nil || known.report.Ready != report.Ready, false
	}
}

func (t *trial) newNode(number int) *node {
	name := "node" + strconv.Itoa(number)
	n := &node{Node: structs.Node{
		ID: structs.NodeID(name), Name: name, MaxTasks: t.Between(1, 4) + int(t.users.mix.Wide/10),
		Labels: map[string]string{generate.Rank: strconv.Itoa(number)},
	}}
	t.install(n)
	if number == 0 {
		n.Labels[generate.Label] = "yes"
	}
	if t.users.mix.Demands > 0 {
		t.equip(n)
		n.MaxTasks++
		if number > 0 && t.Roll(40) {
			n.Taints = []structs.Taint{{Key: generate.Taint, Effect: random.Pick(t.Dice, "NoSchedule", "NoExecute", structs.PreferNoSchedule)}}
		}
	}
	return n
}

// install gives a node its drivers, and the current version or the first.
func (t *trial) install(n *node) {
	n.Drivers, n.Abilities = []string{"exec"}, structs.HostPrograms|structs.Features
	if t.users.mix.Needs == 0 {
		return
	}
	switch {
	case t.Roll(25):
		n.Drivers, n.Abilities = []string{"docker"}, structs.Images|structs.Features
	case t.Roll(35):
		n.Drivers, n.Abilities = []string{"docker", "exec"}, n.Abilities|structs.Images
	case t.Roll(50):
		n.Abilities |= structs.IgnoreImages
	}
	if t.Roll(40) {
		n.Abilities = 0
		t.tally["node of the first release"]++
	}
}

func (t *trial) equip(n *node) {
	n.Capacity = structs.Resources{structs.ResourceCPU: 1000 * int64(t.Between(2, 4))}
	if gpus := random.Pick[int64](t.Dice, 0, 2, 2, 3); gpus > 0 {
		n.Capacity[generate.GPU] = gpus
	}
}
