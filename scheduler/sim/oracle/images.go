package oracle

import (
	"slices"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/structs"
)

// checkImagePreference requires that no task pulls its image while an idle node that has it could take the task.
// It leaves out the tasks that something else steers, and the plans in which the idle node's row has changed.
func (o *Oracle) checkImagePreference(a *structs.Allocation, s *structs.Step) {
	image, chosen := structs.KeyOfImage(generate.Image), o.before.Node(a.Node)
	isSteered := a.FailedStarts != nil || o.hasDaemon(a) || o.isBesideClaim(a) || s.Role != structs.RoleChild || o.hasRetryAbove(s) || o.before.Cluster().Reserving || o.After.Cluster().Reserving
	if MainTask(a.Task).Image == "" || isSteered || chosen == nil || chosen.HasImage(image) || o.After.Node(a.Node).HasImage(image) {
		return
	}
	for id, n := range o.nodes {
		row := o.After.Node(id)
		isIdle := row != nil && row == o.before.Node(id) && row.Tasks == 0 && row.TakesWork() && len(row.Problems)+len(row.Taints) == 0
		if isIdle && slices.Contains(row.Images, image) && n.suits(o.templateOf(a.Workflow, a.Step), s) && o.claimsAllow(id, a.Workflow, a.Step) {
			o.breach("%s was placed on %s, which lacks its image, while %s has it and is idle", o.name(s), a.Node, id)
		}
	}
}

func (o *Oracle) hasRetryAbove(s *structs.Step) bool {
	for ; s.Parent != 0; s = o.After.Step(s.Workflow, s.Parent) {
		if s.Kind == structs.KindRetry {
			return true
		}
	}
	return false
}
