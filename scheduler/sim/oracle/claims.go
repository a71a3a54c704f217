package oracle

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// folder is where a claim's files are.
type folder struct {
	node structs.NodeID
	name string
}

// claimsOf returns the claims that a step's template mounts. In generated specs a volume has the name of its claim.
func (o *Oracle) claimsOf(workflow structs.WorkflowID, seq structs.Seq) (names []structs.ClaimName) {
	main := mainContainer(o.templateOf(workflow, seq))
	if main == nil {
		return nil
	}
	for _, mount := range main.VolumeMounts {
		if mount.Name == generate.SharedClaim {
			names = append(names, structs.ClaimName{Namespace: o.After.Workflow(workflow).Namespace, Name: mount.Name})
		} else {
			names = append(names, structs.ClaimName{Workflow: workflow, Name: mount.Name})
		}
	}
	return names
}

// checkMounts requires that all tasks of a claim get the same folder on the same node, and that no other claim has had that folder.
func (o *Oracle) checkMounts(a *structs.Allocation, s *structs.Step) {
	for _, claim := range o.claimsOf(a.Workflow, a.Step) {
		i := slices.IndexFunc(a.Task.Volumes, func(v structs.Volume) bool { return v.Name == claim.Name && v.Claim != "" })
		if i < 0 {
			o.breach("%s lacks its claim %s", o.name(s), claim.Name)
			continue
		}
		given := folder{a.Node, a.Task.Volumes[i].Claim}
		if earlier, bound := o.claims[claim]; bound && earlier != given {
			o.breach("%s has the claim %s at %v, but an earlier task had it at %v", o.name(s), claim.Name, given, earlier)
		}
		if owner, taken := o.owners[given]; taken && owner != claim {
			o.breach("%s has the claim %s in the folder of %v", o.name(s), claim.Name, owner)
		}
		o.claims[claim], o.owners[given] = given, claim
		o.mounts[given]++
	}
}

// releaseClaims allows a workflow's own claims to be removed, unless it failed and keeps them
// for a retry. retired is set if the workflow is archived or deleted.
func (o *Oracle) releaseClaims(id structs.WorkflowID, end structs.Phase, retired bool) {
	if retired || !end.Bad() || o.sources[id].Spec.VolumeClaimGC != nil {
		maps.DeleteFunc(o.claims, func(claim structs.ClaimName, _ folder) bool { return claim.Workflow == id })
	}
}

// onClaimsRetried allows a retry to recreate the claims on purged nodes, and those released when the workflow ended earlier in this pass.
func (o *Oracle) onClaimsRetried(header *structs.Workflow, archived bool) {
	if stored := o.After.Spec(header.ID); stored != nil {
		o.releaseClaims(header.ID, stored.Retries[header.Retries-1].Phase, archived)
	}
	maps.DeleteFunc(o.claims, func(claim structs.ClaimName, at folder) bool {
		return claim.Workflow == header.ID && (o.nodes[at.node] == nil || o.nodes[at.node].purged)
	})
}

// checkClaims requires that no node is told to remove the folder of a claim that must be kept.
func (o *Oracle) checkClaims() {
	for claim := range o.claims {
		if claim.Workflow == 0 {
			continue
		}
		if header := o.After.Workflow(claim.Workflow); header == nil {
			delete(o.claims, claim)
		} else if header.Phase.Finished() {
			o.releaseClaims(header.ID, header.Phase, header.Archived || header.Deleting)
		}
	}
	for _, cleanup := range puts[*structs.Cleanup](o.Plan) {
		for _, name := range cleanup.Claims {
			if removed := (folder{cleanup.Node, name}); o.claims[o.owners[removed]] == removed {
				o.breach("%s is told to remove the claim %v, which is still needed", cleanup.Node, o.owners[removed])
			}
		}
	}
}

// claimsAllow reports whether a step may run on a node, which it may not if one of its claims is on another.
func (o *Oracle) claimsAllow(node structs.NodeID, workflow structs.WorkflowID, seq structs.Seq) bool {
	return !slices.ContainsFunc(o.claimsOf(workflow, seq), func(name structs.ClaimName) bool {
		claim := o.After.Claim(name)
		if claim == nil {
			return false
		}
		holder, _ := o.After.ClaimHolder(claim)
		return holder != node
	})
}

// onMoved takes the claims of a drained node to its receiver, if the scheduler has accepted that the copy is whole.
func (o *Oracle) onMoved(e msg.MovedEvent) {
	from := o.before.MovingTo(e.Node)
	if from == nil || from.Move.ID != e.ID || !e.Done {
		return
	}
	for claim, at := range o.claims {
		if bound := o.before.Claim(claim); at.node == from.ID && bound != nil && o.After.Holder(bound.Node, bound.Allocation()) == e.Node {
			o.claims[claim], o.owners[folder{e.Node, at.name}] = folder{e.Node, at.name}, claim
			o.mounts[folder{e.Node, at.name}] = o.mounts[at]
		}
	}
}
