package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state/graph"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// argoNodes is Argo's status.nodes, which has a node for each step that is not hidden.
func argoNodes(d *msg.WorkflowDetail, compiled *program.Program, ids map[structs.Seq]string) map[string]api.NodeStatus {
	g := graph.New(d.Steps, compiled)
	idOf := func(s *structs.Step) string { return ids[s.Seq] }
	// Going backwards visits children before their parent, so progress has the sum of a step's children by its turn.
	progress := map[structs.Seq]structs.Progress{}
	all := make(map[string]api.NodeStatus, len(ids))
	for _, s := range slices.Backward(d.Steps) {
		own := progress[s.Seq].Plus(s.OwnProgress(), 1)
		if s.Kind.CountsAsTask() && !s.Hidden {
			own.Total++
			if s.Phase == structs.PhaseSucceeded {
				own.Done++
			}
		}
		progress[s.Parent] = progress[s.Parent].Plus(own, 1)
		if s.Hidden {
			continue
		}
		n := argoNode(d, compiled, s)
		n.ID, n.BoundaryID, n.Children = ids[s.Seq], ids[s.Boundary], lists.Map(g.Next(s), idOf)
		setTemplate(&n, d.Header, s, g.Step(s.Boundary))
		if own.Total > 0 {
			n.Progress = own.String()
		}
		if s.Kind.IsBoundary() && s.Phase.Finished() {
			for _, last := range g.Outbound(s) {
				n.OutboundNodes = append(n.OutboundNodes, lastIDs(d.Header, last, ids[last.Seq])...)
			}
		}
		if s.Role != structs.RoleChild {
			n.NodeFlag = &api.NodeFlag{Hooked: true}
		} else if g.Step(s.Parent).Kind == structs.KindRetry {
			n.NodeFlag = &api.NodeFlag{Retried: true}
		}
		if len(s.Members) > 0 && !s.Memoized {
			// The pod's members come between it and the steps that follow it. Its hooks stay its own children.
			var hooks, after []string
			for _, next := range g.Next(s) {
				if next.Parent == s.Seq {
					hooks = append(hooks, ids[next.Seq])
				} else {
					after = append(after, ids[next.Seq])
				}
			}
			n.Children = append(addMembers(all, d.Header, s, &n, after), hooks...)
		}
		all[n.ID] = n
	}
	return all
}

// argoIDs gives each shown step Argo's ID. Where two collide, the later step's gets its sequence number added.
func argoIDs(d *msg.WorkflowDetail) map[structs.Seq]string {
	ids := make(map[structs.Seq]string, len(d.Steps))
	taken := make(map[string]bool, len(d.Steps))
	for _, s := range d.Steps {
		if s.Hidden {
			continue
		}
		id := structs.ArgoID(d.Header.Name, s.Path)
		if taken[id] {
			id = fmt.Sprintf("%s-%d", id, s.Seq)
		}
		ids[s.Seq] = id
		taken[id] = true
	}
	return ids
}

// argoNode is the part of a step's node that does not depend on other steps.
func argoNode(d *msg.WorkflowDetail, compiled *program.Program, s *structs.Step) api.NodeStatus {
	n := api.NodeStatus{
		Name: d.Header.StepName(s), DisplayName: d.Header.DisplayName(s), Type: s.Type(),
		Phase: api.Phase(s.ShownPhase()), Message: s.Message, Note: note(s), HostNodeName: s.NodeName,
		StartedAt: instant(s.StartedAt), FinishedAt: finishedAt(s), PodIP: s.Address, Daemoned: s.Serving && s.Ready,
	}
	if use := s.Cache; use != nil {
		n.MemoizationStatus = &api.MemoizationStatus{Hit: use.Hit, Key: use.Key, CacheName: use.Name}
	}
	if s.Memoized {
		n.Type, n.Phase = structs.KindSkipped.String(), api.Skipped
	}
	if len(s.Locks) > 0 && !s.Locked {
		n.SynchronizationStatus = &api.NodeSynchronization{Waiting: s.Locks[0]}
	}
	if len(s.Inputs)+len(s.InputArtifacts) > 0 {
		n.Inputs = &api.Inputs{Parameters: parameters(d, s.Inputs)}
		if len(s.InputArtifacts) > 0 {
			n.Inputs.Artifacts = artifacts(d, s.InputArtifacts, compiled.Template(s.Template).Inputs.Artifacts)
		}
	}
	if len(s.Outputs)+len(s.OutputArtifacts) > 0 || s.Result != nil || s.ExitCode != "" {
		n.Outputs = &api.Outputs{Parameters: parameters(d, s.Outputs), ExitCode: s.ExitCode}
		if len(s.OutputArtifacts) > 0 {
			n.Outputs.Artifacts = artifacts(d, s.OutputArtifacts, compiled.Template(s.Template).Outputs.Artifacts)
		}
		if s.Result != nil && s.Result.Flaw == 0 {
			n.Outputs.Result = new(d.Text(*s.Result))
		}
	}
	return n
}

// parameters converts a step's inputs or outputs. It leaves out those whose value could not be read whole.
func parameters(d *msg.WorkflowDetail, stored []structs.Parameter) (list []api.Parameter) {
	for _, p := range stored {
		if p.Flaw != 0 {
			continue
		}
		text := lang.Rendered{Text: d.Text(p.Value), Late: p.Late}.AsWritten()
		list = append(list, api.Parameter{Name: p.Name, Value: text, GlobalName: p.GlobalName})
	}
	return list
}

// addMembers adds a Container node for each member of a containerSet, and returns the IDs of those that start first.
// after are the nodes that follow the pod. They become the children of its last members.
func addMembers(all map[string]api.NodeStatus, header *structs.Workflow, s *structs.Step, pod *api.NodeStatus, after []string) (first []string) {
	for _, m := range s.Members {
		n := api.NodeStatus{
			ID: memberID(header, s, m), Name: pod.Name + "." + m.Name, DisplayName: m.Name, Type: "Container", BoundaryID: pod.ID,
			TemplateName: pod.TemplateName, TemplateRef: pod.TemplateRef, TemplateScope: pod.TemplateScope,
			Phase: api.Phase(m.Phase), Message: m.Message, StartedAt: instant(cmp.Or(m.StartedAt, s.StartedAt)), FinishedAt: instant(m.FinishedAt),
			Progress: "0/1", Children: dependents(header, s, m),
		}
		if m.Phase == structs.PhaseSucceeded {
			n.Progress = "1/1"
		}
		if n.Children == nil {
			n.Children = after
		}
		all[n.ID] = n
		if len(m.After) == 0 {
			first = append(first, n.ID)
		}
	}
	return first
}

func memberID(header *structs.Workflow, s *structs.Step, m structs.SetMember) string {
	return structs.ArgoID(header.Name, s.Path+"."+m.Name)
}

// dependents lists the IDs of the members that wait for m.
func dependents(header *structs.Workflow, s *structs.Step, m structs.SetMember) (ids []string) {
	for _, other := range s.Members {
		if slices.Contains(other.After, m.Name) {
			ids = append(ids, memberID(header, s, other))
		}
	}
	return ids
}

// lastIDs lists the nodes with which a step ends: the last members of its containerSet, or else its own node.
func lastIDs(header *structs.Workflow, s *structs.Step, own string) (ids []string) {
	if len(s.Members) == 0 || s.Memoized {
		return []string{own}
	}
	for _, m := range s.Members {
		if dependents(header, s, m) == nil {
			ids = append(ids, memberID(header, s, m))
		}
	}
	return ids
}

// setTemplate names a node's template as its call does. boundary is nil if the workflow itself calls it.
func setTemplate(n *api.NodeStatus, header *structs.Workflow, s, boundary *structs.Step) {
	var scope string
	if boundary != nil {
		scope = program.Scope(boundary.Template)
	}
	n.TemplateScope = cmp.Or(scope, "local/"+header.Name)
	if ref := program.TemplateRef(s.Template); s.ByRef && ref != nil {
		n.TemplateRef = &api.TemplateRef{Name: ref.Name, Template: ref.Template, ClusterScope: ref.ClusterScope}
	} else {
		n.TemplateName = program.TemplateName(s.Template)
	}
}

// archiveFields has the value of an artifact's archive field in Argo, for each way of packing it.
var archiveFields = [...]json.RawMessage{
	structs.PackingTar: []byte(`{"tar":{}}`), structs.PackingZip: []byte(`{"zip":{}}`), structs.PackingNone: []byte(`{"none":{}}`),
}

// artifacts converts a step's inputs or outputs. Their paths come from the template, and are left out if they have tags.
func artifacts(d *msg.WorkflowDetail, stored []structs.Artifact, declared []spec.Artifact) []api.Artifact {
	return lists.Map(stored, func(a structs.Artifact) api.Artifact {
		shown := artifact(d, new(a.WithRawData(d.Text)))
		if i := slices.IndexFunc(declared, func(other spec.Artifact) bool { return other.Name == a.Name }); i >= 0 && !lang.HasTag(declared[i].Path) {
			shown.Path = declared[i].Path
		}
		return shown
	})
}

func artifact(d *msg.WorkflowDetail, a *structs.Artifact) api.Artifact {
	shown := api.Artifact{
		Name: a.Name, SubPath: a.SubPath, GlobalName: a.GlobalName, Optional: a.Optional, Deleted: a.Deleted, Bytes: a.Bytes, SHA256: a.SHA256,
	}
	_ = json.Unmarshal(asJSON(a.ShownLocation()), &shown) // The spec and the API have the same key for each store.
	if int(a.Packing) < len(archiveFields) {
		shown.Archive = archiveFields[a.Packing]
	}
	if a.Held != nil {
		shown.NodeID = string(cmp.Or(d.Holders[a.Held.Allocation], a.Held.Node))
		shown.Deleted = a.Deleted || (d.Header.Archived && d.Header.Chunks > 0 && !a.Held.Kept) // Format 1 removed them with the move to the archive.
	}
	return shown
}
