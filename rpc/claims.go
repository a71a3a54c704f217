package rpc

import (
	"context"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// listClaims lists the PersistentVolumeClaims, mounted or not, and then the workflows' own claims that a task has mounted.
func (e *endpoints) listClaims(ctx context.Context, r *msg.ListRequest) (*msg.Page[msg.ClaimDetail], error) {
	view, meta, p, err := e.queryList(ctx, r, structs.ScopeNodes)
	if err != nil {
		return nil, err
	}
	claims := func(yield func(*structs.Claim) bool) {
		for object := range view.Objects(spec.KindPersistentVolumeClaim) {
			claim := &structs.Claim{ClaimName: structs.ClaimName{Namespace: object.Namespace, Name: object.Name}}
			if bound := view.Claim(claim.ClaimName); bound != nil && bound.UID == object.UID {
				claim = bound
			}
			if claim.Key() > p.after && !yield(claim) {
				return
			}
		}
		for claim := range view.WorkflowClaims(p.after) {
			if !yield(claim) {
				return
			}
		}
	}
	c := callerOf(ctx)
	return fillPage(ctx, p, meta, claims, (*structs.Claim).Key, func(claim *structs.Claim) (msg.ClaimDetail, bool) {
		detail := describeClaim(view, claim)
		return detail, c.lists(r, detail.Namespace)
	})
}

func describeClaim(view *state.View, claim *structs.Claim) msg.ClaimDetail {
	detail := msg.ClaimDetail{Namespace: claim.Namespace, Name: claim.Name}
	if header := view.Workflow(claim.Workflow); header != nil {
		detail.Namespace, detail.Workflow, detail.CreatedAt = header.Namespace, header.Name, header.CreatedAt
	} else if object := view.Object(spec.KindPersistentVolumeClaim, claim.Namespace, claim.Name); object != nil {
		detail.CreatedAt = object.CreatedAt
	}
	detail.Node, detail.NodeName = view.ClaimHolder(claim)
	if node := view.Node(detail.Node); node != nil {
		detail.NodeName, detail.NodeStatus, detail.Draining = node.Name, node.Status, node.Draining
	}
	return detail
}
