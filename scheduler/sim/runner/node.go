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

// connection is the state of a node's connection to the servers.
type connection uint8

const (
	connected connection = iota
	disconnected
	registering
)

// node is a fake node. It follows the client's protocol: it learns of orders only from its feed, and repeats a report until it is answered.
type node struct {
	structs.Node
	connection connection
	// settling is set while it must stop its stale tasks before it gets new ones.
	settling bool
	// broken is set if it never starts a task, even once the faults stop, and yet reports no problem.
	broken bool
	// index is the index of the last feed that it read.
	index structs.Index
	tasks []*task
	// cleanups are the orders to remove files that it has yet to confirm.
	cleanups []uint64
	disk
}

// task is an allocation whose end the leader has yet to acknowledge.
type task struct {
	order  *structs.Allocation
	report structs.AllocationReport
	// changed is set until the leader has acknowledged the present report, and sent while that report is in the inbox.
	changed, sent bool
	// stale is set if the servers had given up the allocation when the node last registered.
	stale bool
}

func (t *task) running() bool { return t.report.StartedAt != 0 && t.report.End == nil }

func (s *simulation) node(id structs.NodeID) *node {
	return s.nodes[slices.IndexFunc(s.nodes, func(n *node) bool { return n.ID == id })]
}

func (n *node) task(id structs.AllocationID) *task {
	for _, task := range n.tasks {
		if task.order.ID == id {
			return task
		}
	}
	return nil
}

func (s *simulation) register(n *node) {
	e := msg.RegisterEvent{Node: n.Node}
	for _, task := range n.tasks {
		if task.running() {
			e.Running = append(e.Running, task.order.ID)
		}
	}
	n.connection = registering
	s.send(e)
}

// onRegistered begins to stop the tasks that the servers have given up, and has the node read its feed from the start.
func (s *simulation) onRegistered(n *node, row *structs.Node) {
	view := s.world.View()
	n.connection, n.index = connected, 0
	n.Registered, n.settling = row.Registered, row.Status == structs.NodeSettling
	for _, task := range n.tasks {
		task.stale = view.Allocation(n.ID, task.order.ID) == nil
		if task.stale {
			task.order = &structs.Allocation{ID: task.order.ID, Task: task.order.Task, Stop: true}
		}
	}
	s.countIf("settling", n.settling)
}

// runNode does a node's work of one tick. Its tasks go on even while it is disconnected.
func (s *simulation) runNode(n *node) {
	if n.connection == connected && !s.Chance(s.faults.Slow/2) {
		s.readFeed(n)
	}
	for _, task := range n.tasks {
		s.advanceTask(n, task)
		if task.changed && !task.sent && n.connection == connected {
			waiting := len(s.inbox)
			s.sendUnreliably(msg.Write{Event: msg.ReportEvent{Node: n.ID, Report: task.report}})
			task.sent = len(s.inbox) > waiting
		}
	}
	if n.connection == connected && !s.Chance(s.faults.Slow) {
		for _, id := range n.cleanups {
			s.deliver(msg.Write{Event: msg.CleanedEvent{Node: n.ID, Cleanup: id}})
		}
		n.cleanups = nil
	}
	if n.connection == connected {
		s.receiveFiles(n)
		s.reportHealth(n)
	}
	if n.connection == connected && n.settling && !slices.ContainsFunc(n.tasks, func(task *task) bool { return task.stale && task.running() }) {
		s.register(n)
	}
}

// readFeed takes the orders and clean-ups that are new since the node last read its feed.
func (s *simulation) readFeed(n *node) {
	view := s.world.View()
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
		n.removeFiles(cleanup)
		for _, id := range cleanup.Allocations {
			if view.Allocation(n.ID, id) != nil {
				s.fail("%s is told to clean up allocation %s, which is live", n.Name, id)
			}
		}
	}
	n.index = index
}

// advanceTask may start a task, end it, or both.
func (s *simulation) advanceTask(n *node, task *task) {
	report, now := &task.report, s.world.Now
	if report.End != nil {
		return
	}
	// A node of the first release never says that a task did not start, or that it was interrupted.
	isNew := n.Abilities != 0
	if report.StartedAt == 0 && !task.order.Stop && isNew && (n.broken || s.Chance(s.faults.FailedStart)) {
		report.End, task.changed = &structs.TaskEnd{At: now, Error: "the disk is full", NeverStarted: true, Interrupted: s.Chance(15)}, true
		return
	}
	if report.StartedAt == 0 && !task.order.Stop {
		for _, other := range n.tasks {
			if other.running() && oracle.ShareGPU(task.order.Task, other.order.Task) {
				s.fail("%s starts allocation %s on a GPU that %s still uses", n.Name, task.order.ID, other.order.ID)
			}
		}
		report.StartedAt, task.changed = now, true
		s.createFiles(n, task.order)
	}
	if s.Chance(s.faults.Slow) || s.Chance(s.faults.LongTask) {
		return
	}
	if task.order.Task.Daemon && !task.order.Stop && (commandOf(task.order.Task) == generate.CommandSucceeds || s.Chance(70)) {
		if !report.Ready {
			s.becomeReady(n, task)
		}
		return
	}
	report.End, task.changed = &structs.TaskEnd{At: now, NeverStarted: isNew && report.StartedAt == 0}, true
	if report.StartedAt != 0 {
		report.End.ExitCode, report.End.Error = s.exitOf(task.order)
		if isNew && s.Chance(s.faults.Shutdown) {
			report.End.Error, report.End.Interrupted = "the agent shut down", true
		}
		report.End.LogTail = &structs.LogTail{Lines: []structs.TailLine{{At: now, Text: task.order.ID.String()}}}
	}
	for _, file := range task.order.Task.Outputs {
		report.End.Outputs = append(report.End.Outputs, structs.OutputValue{Name: file.Name, Value: random.Pick(s.Source, outputs...)})
	}
	for _, order := range task.order.Task.Artifacts {
		report.End.Artifacts = append(report.End.Artifacts, structs.SavedArtifact{Artifact: order.Artifact, Missing: s.Chance(10)})
	}
	if code := report.End.ExitCode; code != nil && *code == 0 && task.order.Task.Request != nil {
		report.End.Response = &structs.HTTPResponse{Status: random.Pick(s.Source, 200, 200, 200, 503)}
	}
}

// exitOf draws how a task that has started ends: with an exit code, or with the driver's error.
func (s *simulation) exitOf(order *structs.Allocation) (code *int, driverError string) {
	switch command := commandOf(order.Task); {
	case order.Stop && s.Chance(80):
		return new(143), ""
	case s.Chance(s.faults.DriverError):
		return nil, "the driver failed"
	case command == generate.CommandFails || (command == generate.CommandFlaky && s.Chance(50)):
		return new(1), ""
	}
	return new(0), ""
}

// commandOf returns the word that says how a generated task ends, such as generate.CommandFails.
func commandOf(task *structs.Task) string {
	if task.Request != nil {
		return path.Base(task.Request.URL)
	}
	return oracle.MainTask(task).Command[0]
}

// outputs are the values that tasks write. They are lists, so that a loop can run over them. The last is too large to be stored in its step's row.
var outputs = []string{`[]`, `["u"]`, `["u","v"]`, `["` + strings.Repeat("w", structs.InlineValueBytes) + `"]`}

// onAcknowledged forgets a task whose end the leader has acknowledged, or notes whether there is more to report.
func (n *node) onAcknowledged(report structs.AllocationReport) {
	if report.End != nil {
		n.tasks = slices.DeleteFunc(n.tasks, func(task *task) bool { return task.order.ID == report.ID })
	} else if task := n.task(report.ID); task != nil {
		task.changed, task.sent = task.report.End != nil || task.report.Ready != report.Ready, false
	}
}

func (s *simulation) newNode(number int) *node {
	name := "node" + strconv.Itoa(number)
	n := &node{Node: structs.Node{
		ID: structs.NodeID(name), Name: name, MaxTasks: s.Between(1, 4) + int(s.users.mix.WideLoops/10),
		Labels: map[string]string{generate.Rank: strconv.Itoa(number)},
	}}
	n.disk = disk{files: map[string]bool{}, lists: map[structs.Index][]string{}}
	n.broken = s.Chance(3)
	s.randomizeSoftware(n)
	if number == 2 {
		n.TaskAddress = routedNetwork + ".0.2"
	}
	if number == 0 {
		n.Labels[generate.Label] = "yes"
	}
	if s.users.mix.Demands > 0 {
		s.randomizeHardware(n)
		n.MaxTasks++
		if number > 0 && s.Chance(40) {
			n.Taints = []structs.Taint{{Key: generate.Taint, Effect: random.Pick(s.Source, "NoSchedule", "NoExecute", structs.PreferNoSchedule)}}
		}
	}
	return n
}

// randomizeSoftware gives a node its drivers, and the current version of Weir or the first release.
func (s *simulation) randomizeSoftware(n *node) {
	n.Drivers, n.Abilities = []string{"exec"}, structs.HostPrograms|structs.Features
	if s.users.mix.Needs == 0 {
		return
	}
	switch {
	case s.Chance(25):
		n.Drivers, n.Abilities = []string{"docker"}, structs.Images|structs.Features
	case s.Chance(35):
		n.Drivers, n.Abilities = []string{"docker", "exec"}, n.Abilities|structs.Images
	case s.Chance(50):
		n.Abilities |= structs.IgnoreImages
	}
	if n.Abilities.Has(structs.Images) && s.Chance(70) {
		n.Abilities |= structs.OwnNetworks
	}
	if s.Chance(40) {
		n.Abilities = 0
		s.coverage["node of the first release"]++
	}
}

// randomizeHardware gives a node its cores and GPUs.
func (s *simulation) randomizeHardware(n *node) {
	n.Capacity = structs.Resources{structs.ResourceCPU: 1000 * int64(s.Between(2, 4))}
	if gpus := random.Pick[int64](s.Source, 0, 2, 2, 3); gpus > 0 {
		n.Capacity[generate.GPU] = gpus
	}
}
