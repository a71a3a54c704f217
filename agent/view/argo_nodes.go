package view

import (
	"cmp"
	"encoding/json"
	"iter"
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

// Nodes is Argo's status.nodes, which has a node for each step that is not hidden.
// It makes them one at a time, in the order of the steps, and stops at the first error of yield.
type Nodes func(yield func(*api.NodeStatus) error) error

// nodesOfSteps returns the nodes of a detail that has all steps, or nil if there are none.
func nodesOfSteps(d *msg.WorkflowDetail, compiled *program.Program, g *graph.Graph) Nodes {
	if !slices.ContainsFunc(d.Steps, func(s *structs.Step) bool { return !s.Hidden }) {
		return nil
	}
	return func(yield func(*api.NodeStatus) error) error {
		for _, s := range d.Steps {
			if s.Hidden {
				continue
			}
			if err := yieldNode(d, compiled, g.Node(s), yield); err != nil {
				return err
			}
		}
		return nil
	}
}

func nodesOfParts(header *structs.Workflow, compiled *program.Program, parts iter.Seq2[*msg.WorkflowDetail, error]) Nodes {
	return func(yield func(*api.NodeStatus) error) error {
		for part, err := range parts {
			if err != nil || len(part.Nodes) == 0 {
				return err // Only outputs come after a part without nodes.
			}
			d := &msg.WorkflowDetail{Header: header, Values: part.Values, Holders: part.Holders}
			for _, node := range part.Nodes {
				if err := yieldNode(d, compiled, node, yield); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

// yieldNode yields a step's node, and then those of its containerSet's members.
func yieldNode(d *msg.WorkflowDetail, compiled *program.Program, node msg.ArgoNode, yield func(*api.NodeStatus) error) error {
	s := node.Step
	n := argoNode(d, compiled, s)
	n.ID, n.BoundaryID, n.Children, n.OutboundNodes = node.ID, node.BoundaryID, node.Children, node.Outbound
	n.TemplateScope = cmp.Or(node.Scope, "local/"+d.Header.Name)
	if ref := program.TemplateRef(s.Template); s.ByRef && ref != nil {
		n.TemplateRef = &api.TemplateRef{Name: ref.Name, Template: ref.Template, ClusterScope: ref.ClusterScope}
	} else {
		n.TemplateName = program.TemplateName(s.Template)
	}
	if node.Progress.Total > 0 {
		n.Progress = node.Progress.String()
	}
	if s.Role != structs.RoleChild {
		n.NodeFlag = &api.NodeFlag{Hooked: true}
	} else if node.Retried {
		n.NodeFlag = &api.NodeFlag{Retried: true}
	}
	members := insertMembers(&n, node)
	err := yield(&n)
	for i := 0; i < len(members) && err == nil; i++ {
		err = yield(&members[i])
	}
	return err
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

// insertMembers returns a Container node for each member of a containerSet. They come between the pod and the nodes
// that follow it, so it changes the pod's children. The pod's hooks stay its own children.
func insertMembers(pod *api.NodeStatus, node msg.ArgoNode) (members []api.NodeStatus) {
	if len(node.Members) == 0 {
		return nil
	}
	s, firstHook := node.Step, len(node.Children)-node.Hooks
	pod.Children = nil
	for i, m := range s.Members {
		n := api.NodeStatus{
			ID: node.Members[i], Name: pod.Name + "." + m.Name, DisplayName: m.Name, Type: "Container", BoundaryID: pod.ID,
			TemplateName: pod.TemplateName, TemplateRef: pod.TemplateRef, TemplateScope: pod.TemplateScope,
			Phase: api.Phase(m.Phase), Message: m.Message, StartedAt: instant(cmp.Or(m.StartedAt, s.StartedAt)), FinishedAt: instant(m.FinishedAt),
			Progress: "0/1",
		}
		if m.Phase == structs.PhaseSucceeded {
			n.Progress = "1/1"
		}
		for j, other := range s.Members {
			if slices.Contains(other.After, m.Name) {
				n.Children = append(n.Children, node.Members[j])
			}
		}
		if n.Children == nil && firstHook > 0 {
			n.Children = node.Children[:firstHook]
		}
		if len(m.After) == 0 {
			pod.Children = append(pod.Children, n.ID)
		}
		members = append(members, n)
	}
	pod.Children = append(pod.Children, node.Children[firstHook:]...)
	return members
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
