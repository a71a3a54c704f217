package rpc

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// relayArtifact gives the calling node a chunk of an artifact that another node holds. One of the caller's tasks must have it as an input.
func (e *endpoints) relayArtifact(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
	isRequested := func(p structs.ArtifactPart) bool { return p.Held != nil && *p.Held == *r.Held }
	if allocation := e.Store.View().Allocation(r.Node, r.For); allocation != nil && r.Held != nil {
		for _, input := range allocation.Task.Inputs {
			if slices.ContainsFunc(input.Parts, isRequested) {
				// Only Held has been checked, so any other store that the request names is dropped.
				artifact := r.Artifact
				artifact.Location = structs.Location{Held: r.Held}
				return e.readHeld(ctx, structs.ArtifactOrder{Artifact: artifact}, r.Offset)
			}
		}
	}
	// A deposed leader may not know the allocation yet.
	if _, err := e.Leader.Confirm(ctx); err != nil {
		return nil, err
	}
	return nil, msg.Errorf(msg.CodeForbidden, "no live allocation of the node has the artifact %.100q as an input", r.Name)
}

// readHeld asks the holder of an artifact for the chunk at offset. If a drain moves the artifact during the call, it asks the new holder.
func (e *endpoints) readHeld(ctx context.Context, order structs.ArtifactOrder, offset int64) (*msg.ArtifactReply, error) {
	holder := func() structs.NodeID { return e.Store.View().Holder(order.Held.Node, order.Held.Allocation) }
	asked := holder()
	reply, err := e.readFrom(ctx, asked, order, offset)
	if now := holder(); err != nil && now != asked {
		return e.readFrom(ctx, now, order, offset)
	}
	return reply, err
}

// readFrom asks a node for the chunk of an artifact at offset.
func (e *endpoints) readFrom(ctx context.Context, id structs.NodeID, order structs.ArtifactOrder, offset int64) (*msg.ArtifactReply, error) {
	node := e.Store.View().Node(id)
	switch {
	case node == nil:
		return nil, msg.Errorf(msg.CodeNotFound, "the artifact %s is gone: the node that held it has been purged", order.Name)
	case node.Status == structs.NodeLost:
		return nil, msg.Errorf(msg.CodeNotFound, "the artifact %s is gone: the node %s, which held it, is lost", order.Name, node.Name)
	}
	reply, err := askNode(ctx, e, id, transport.ClientArtifact, transport.ServerArtifact, &msg.ArtifactRequest{ArtifactOrder: order, Offset: offset, Node: id})
	if msg.CodeOf(err) == msg.CodeUnavailable {
		return nil, msg.Errorf(msg.CodeUnavailable, "the node %s, which has the artifact %s, does not answer (it is %s)", node.Name, order.Name, node.Status)
	}
	return reply, err
}

// artifactHere passes on another server's request to a node that is connected to this one.
func (e *endpoints) artifactHere(ctx context.Context, r *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
	return askHere(ctx, e, r.Node, transport.ClientArtifact, r)
}

// readArtifact gives a user a chunk of a step's artifact.
// Even if that is in a repository, a node fetches it, since servers make no connections on a workflow's behalf.
func (e *endpoints) readArtifact(ctx context.Context, r *msg.StepArtifactRequest) (*msg.StepArtifactReply, error) {
	f, err := e.queryWorkflow(ctx, r.WorkflowRef, msg.QueryOptions{Stale: r.Stale})
	if err != nil {
		return nil, err
	}
	header := f.orArchived(r.WorkflowRef)
	if header == nil {
		return nil, e.notFoundAnywhere(r.WorkflowRef)
	}
	whole, err := archive.Whole(f.view, header)
	if err != nil {
		return nil, err
	}
	step, artifact := findArtifact(whole, header, r)
	if artifact == nil || artifact.Deleted {
		return nil, msg.Errorf(msg.CodeNotFound, "step %.300s of workflow %s has no artifact %.100q, or no longer",
			cmp.Or(r.ArgoID, fmt.Sprint(r.Step)), header.Name, r.Artifact)
	}
	order := structs.ArtifactOrder{Artifact: *artifact}
	var part *msg.ArtifactReply
	switch {
	case order.Held != nil:
		part, err = e.readHeld(ctx, order, r.Offset)
	case order.Address().Repository:
		if order.Credentials, err = f.view.Credentials(header.Namespace, order.Location); err != nil {
			return nil, msg.Errorf(msg.CodeConflict, "the artifact %s cannot be read: %v", order.Name, err)
		}
		part, err = e.readRepository(ctx, step.Node, order, r.Offset)
	default:
		return nil, msg.Errorf(msg.CodeConflict, "the artifact %s is neither on a node nor in S3; `weir get -o yaml` shows where it is", order.Name)
	}
	if err != nil {
		return nil, err
	}
	return &msg.StepArtifactReply{Step: step.Seq, Artifact: order.Artifact, Part: *part}, nil
}

// findArtifact returns the step and the artifact that a request names, or nils.
func findArtifact(view *state.View, header *structs.Workflow, r *msg.StepArtifactRequest) (*structs.Step, *structs.Artifact) {
	steps := view.Block(header.ID, r.Step, 1)
	if r.ArgoID != "" {
		steps = view.Steps(header.ID, structs.EntrySeq)
	}
	for step := range steps {
		artifacts := step.OutputArtifacts
		if r.Input {
			artifacts = step.InputArtifacts
		}
		at := slices.IndexFunc(artifacts, func(a structs.Artifact) bool { return a.Name == r.Artifact && a.SHA256 == cmp.Or(r.SHA256, a.SHA256) })
		if at < 0 {
			continue
		}
		// The later of two steps whose IDs collide is shown with its number added.
		if id := structs.ArgoID(header.Name, step.Path); r.ArgoID == "" || r.ArgoID == id || r.ArgoID == fmt.Sprintf("%s-%d", id, step.Seq) {
			return step, new(artifacts[at].WithRawData(func(v structs.Value) string { return view.Text(header.ID, v) }))
		}
	}
	return nil, nil
}
