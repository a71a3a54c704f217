package runner

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/oracle"
	"github.com/weirflow/weir/structs"
)

// becomeReady has a daemon report its address. Each gets one that no other has had, so that checkAddresses can tell whose a task has.
func (s *simulation) becomeReady(n *node, task *task) {
	report, number := &task.report, len(s.daemons)
	network := "127.0"
	if task.order.Task.HasOwnNetwork(&n.Node) {
		network, report.OwnNetwork = "172.17", true
	} else if n.TaskAddress != "" {
		network = routedNetwork
	}
	report.Ready, report.Address, task.changed = true, fmt.Sprintf("%s.%d.%d", network, 100+number/100, 100+number%100), true
	s.daemons[report.Address] = task.order
}

// routedNetwork has the addresses that all nodes reach.
const routedNetwork = "10.0"

// checkAddresses requires that an address in a new task leads to the daemon that reported it, unless that has served its time.
func (s *simulation) checkAddresses(a *structs.Allocation) {
	if a.Task.Request != nil {
		return
	}
	view, main := s.world.View(), oracle.MainTask(a.Task)
	for _, word := range slices.Concat(main.Command, main.Args) {
		daemon := s.daemons[word]
		if daemon == nil {
			continue
		}
		step := view.Step(daemon.Workflow, daemon.Step)
		if daemon.Workflow != a.Workflow || step == nil || !isWithin(view.Step, a, step.Boundary) {
			continue
		}
		s.coverage["task with an address"]++
		if view.Allocation(daemon.Node, daemon.ID) == nil || (daemon.Node != a.Node && !strings.HasPrefix(word, routedNetwork)) {
			s.fail("allocation %s on %s has the address %s, which does not lead to allocation %s on %s", a.ID, a.Node, word, daemon.ID, daemon.Node)
		}
	}
}

func isWithin(step func(structs.WorkflowID, structs.Seq) *structs.Step, a *structs.Allocation, scope structs.Seq) bool {
	for s := step(a.Workflow, a.Step); s != nil; s = step(a.Workflow, s.Boundary) {
		if s.Boundary == scope {
			return true
		}
	}
	return false
}
