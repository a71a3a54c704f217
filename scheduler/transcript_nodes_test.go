package scheduler_test

import (
	"cmp"
	"fmt"

	"github.com/cockroachdb/datadriven"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// nodeEvent is what a story's command says of a node.
func (s *story) nodeEvent(d *datadriven.TestData, args map[string]string) structs.Event {
	name := cmp.Or(args["name"], nodeID)
	id := structs.NodeID(cmp.Or(args["id"], name))
	switch d.Cmd {
	case "leave":
		return structs.LeaveEvent{Node: id}
	case "silence":
		e := structs.SilenceEvent{Node: id, Registered: s.world.View().Node(id).Registered, For: s.duration(args["for"]), Lost: d.HasArg("lost")}
		if d.HasArg("old") {
			e.Registered--
		}
		return e
	case "drain":
		e := structs.DrainEvent{Node: name, Undo: d.HasArg("undo")}
		if d.HasArg("deadline") {
			e.Deadline = new(s.duration(args["deadline"]))
		}
		return e
	case "purge":
		return structs.PurgeEvent{Node: name}
	}
	e := structs.RegisterEvent{Node: structs.Node{
		ID: id, Name: name, MaxTasks: s.number(cmp.Or(args["tasks"], "128")), Labels: map[string]string{"disk": args["disk"]},
	}}
	if d.HasArg("stale") {
		e.Running = []structs.AllocationID{1}
	}
	return e
}

func (s *story) nodes() (text string) {
	for node := range state.All[*structs.Node](s.world.View().Reader) {
		text += fmt.Sprintf("%s: %s since %s, tasks %d", node.ID, node.Status, node.Since.Std().Format("15:04:05"), node.Tasks)
		if node.Draining {
			text += ", draining"
		}
		text += "\n"
	}
	return cmp.Or(text, "no nodes\n")
}
