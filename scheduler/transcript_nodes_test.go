package scheduler_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/cockroachdb/datadriven"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// nodeEvent is what a story's command says of a node.
func (s *story) nodeEvent(d *datadriven.TestData, args map[string]string) msg.Event {
	name := cmp.Or(args["name"], nodeID)
	id := structs.NodeID(cmp.Or(args["id"], name))
	switch d.Cmd {
	case "leave":
		return msg.LeaveEvent{Node: id}
	case "silence":
		e := msg.SilenceEvent{Node: id, Registered: s.world.View().Node(id).Registered, For: s.duration(args["for"]), Lost: d.HasArg("lost")}
		if d.HasArg("old") {
			e.Registered--
		}
		return e
	case "drain":
		e := msg.DrainEvent{Node: name, Undo: d.HasArg("undo")}
		if d.HasArg("deadline") {
			e.Deadline = new(s.duration(args["deadline"]))
		}
		return e
	case "health":
		e := msg.HealthEvent{Node: id}
		for _, part := range structs.NodeParts {
			if !d.HasArg(string(part)) {
				continue
			}
			problem := structs.NodeProblem{Part: part, Cause: "the " + string(part) + " is broken", Remedy: "mend it"}
			if part == structs.PartDriver {
				problem.Disables = structs.Images | structs.AnyImage
			}
			e.Problems = append(e.Problems, problem)
		}
		return e
	case "images":
		return msg.ImagesEvent{Node: id, Added: []structs.ImageKey{structs.KeyOfImage(args["pull"])}, Removed: []structs.ImageKey{structs.KeyOfImage(args["prune"])}}
	case "purge":
		return msg.PurgeEvent{Node: name}
	}
	e := msg.RegisterEvent{Node: structs.Node{
		ID: id, Name: name, MaxTasks: s.number(cmp.Or(args["tasks"], "128")), Labels: map[string]string{"disk": args["disk"]},
	}}
	switch {
	case d.HasArg("released"):
		e.Node.Drivers = strings.Split(args["released"], ",")
	case d.HasArg("can"):
		e.Node.Abilities = structs.Features
		for ability, name := range sim.Able.Each {
			if slices.Contains(strings.Split(args["can"], ","), name) {
				e.Node.Abilities |= ability
			}
		}
	default:
		e.Node.Abilities = sim.Able
	}
	e.Node.TaskAddress = args["address"]
	if d.HasArg("networks") {
		e.Node.Abilities |= structs.OwnNetworks
	}
	for _, pair := range pairs(args["has"]) {
		amount, err := spec.ParseAmount(pair[0], pair[1])
		if err != nil {
			s.t.Fatal(err)
		}
		e.Node.Capacity = e.Node.Capacity.Plus(structs.Resources{pair[0]: amount}, 1)
	}
	for _, pair := range pairs(args["taint"]) {
		e.Node.Taints = append(e.Node.Taints, structs.Taint{Key: pair[0], Effect: pair[1]})
	}
	if d.HasArg("stale") {
		e.Running = []structs.AllocationID{1}
	}
	return e
}

// pairs reads "a:1,b:2".
func pairs(text string) (list [][2]string) {
	for item := range strings.SplitSeq(text, ",") {
		if key, value, ok := strings.Cut(item, ":"); ok {
			list = append(list, [2]string{key, value})
		}
	}
	return list
}

func (s *story) nodes() (text string) {
	for node := range state.All[*structs.Node](s.world.View().Reader) {
		text += fmt.Sprintf("%s: %s since %s, tasks %d", node.ID, node.Status, node.Since.Std().Format("15:04:05"), node.Tasks)
		if node.Draining {
			text += ", draining"
		}
		for _, problem := range node.Problems {
			text += ", " + problem.Cause + " since " + problem.Since.Std().Format("15:04:05")
		}
		if node.Used != nil {
			text += ", using " + node.Used.Describe()
		}
		if node.Reservation != nil {
			text += ", kept until " + node.Reservation.Until.Std().Format("15:04:05")
		}
		text += "\n"
	}
	return cmp.Or(text, "no nodes\n")
}

// where shows the node of each live task, and what it is told of devices.
func (s *story) where() string {
	var lines []string
	for _, a := range s.world.Allocations() {
		told := slices.DeleteFunc(slices.Clone(a.Task.Env), func(entry string) bool { return !strings.Contains(entry, "_DEVICES") })
		lines = append(lines, strings.Join(append([]string{s.nameOf(a) + ": " + string(a.Node)}, told...), " ")+"\n")
	}
	slices.Sort(lines)
	return cmp.Or(strings.Join(lines, ""), "no tasks\n")
}
