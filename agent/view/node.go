package view

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs"
)

// Node shapes a node that runs tasks.
func Node(n *structs.Node) api.Node {
	node := api.Node{
		ID: string(n.ID), Name: n.Name, Status: string(n.Status), Since: n.Since.Std(), Labels: n.Labels,
		Drivers: append([]string{}, n.Drivers...), Tasks: n.Tasks, MaxTasks: n.MaxTasks,
		Version: n.Version, Abilities: abilityNames(n.Abilities),
		Capacity: n.Capacity, Reserved: n.Used, Draining: n.Draining, DrainBy: n.DrainBy.Std(),
	}
	for _, taint := range n.Taints {
		node.Taints = append(node.Taints, api.Taint(taint))
	}
	for i, s := range n.Supervisors {
		node.Supervisors = append(node.Supervisors, api.Supervisor{PID: s.PID, Version: s.Version, Abilities: abilityNames(s.Abilities), Retiring: i > 0})
	}
	return node
}

func abilityNames(abilities structs.Abilities) (names []string) {
	for _, name := range abilities.Each {
		names = append(names, name)
	}
	return names
}
