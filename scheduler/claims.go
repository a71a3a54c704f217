package scheduler

import (
	"fmt"
	"slices"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// pinOf returns the claims that a task mounts, and the node that those which are bound tie it to.
func (r *run) pinOf(s *structs.Step) (claims []*structs.Claim, pin *structs.Pin, err error) {
	if claims, err = r.eval().Claims(s); err != nil {
		return nil, nil, err
	}
	for _, claim := range claims {
		switch bound := r.draft.Claim(claim.ClaimName); {
		case bound == nil || bound.UID != claim.UID:
		case r.draft.Node(bound.Node) == nil:
			return nil, nil, fmt.Errorf("the volume claim %s was on the node %s, which was purged", bound.Name, bound.NodeName)
		case pin == nil:
			pin = &structs.Pin{Claim: bound.Name, Node: bound.Node, NodeName: bound.NodeName}
		case pin.Node != bound.Node:
			return nil, nil, fmt.Errorf("no node has both of its volume claims: %s is on %s, and %s is on %s", pin.Claim, pin.NodeName, bound.Name, bound.NodeName)
		}
	}
	return claims, pin, nil
}

// bindClaims gives a step's node those of its claims that no node has yet.
func (r *run) bindClaims(s *structs.Step, claims []*structs.Claim) {
	for i, claim := range claims {
		if bound := r.draft.Claim(claim.ClaimName); bound == nil || bound.UID != claim.UID {
			r.dropClaim(claim.ClaimName)
			claim.Node, claim.NodeName, claim.Folder = s.Node, s.NodeName, fmt.Sprintf("%s-%d", s.Allocation, i)
			r.draft.Put(claim)
		}
	}
}

// dropClaim forgets where a claim is, if it is bound, and has that node remove its folder.
func (p *pass) dropClaim(name structs.ClaimName) {
	if claim := p.draft.Claim(name); claim != nil {
		p.draft.Delete(claim)
		p.order(&structs.Cleanup{Node: claim.Node, Claims: []string{claim.Folder}})
	}
}

// dropOwnClaims removes those of a finished workflow's claims that no retry is to find.
func (r *run) dropOwnClaims() {
	for _, claim := range slices.Collect(state.Owned[*structs.Claim](r.draft.Reader, r.header.ID)) {
		if h := r.header; h.Deleting || h.Archived || !h.Phase.Bad() || !claim.OutlastsFailure {
			r.dropClaim(claim.ClaimName)
		}
	}
}
