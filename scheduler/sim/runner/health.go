package runner

import (
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// changeHealth may give a node a problem, or solve the one that it has.
func (s *simulation) changeHealth(n *node) {
	switch {
	case s.Chance(s.faults.SickNode):
		problem := structs.NodeProblem{Part: random.Pick(s.Source, structs.NodeParts[:]...), Cause: "it is broken", Remedy: "mend it"}
		if problem.Part == structs.PartDriver {
			problem.Disables = structs.Images | structs.AnyImage
		}
		n.Problems = []structs.NodeProblem{problem}
		s.coverage["sick node"]++
	case n.Problems != nil && s.Chance(25):
		n.Problems = nil
	}
}

// reportHealth does what a node does when a heartbeat shows that the servers have other problems stored, as after a late report.
func (s *simulation) reportHealth(n *node) {
	if row := s.world.View().Node(n.ID); row != nil && !structs.SameProblems(row.Problems, n.Problems) {
		s.sendUnreliably(msg.Write{Event: msg.HealthEvent{Node: n.ID, Problems: n.Problems}})
	}
}
