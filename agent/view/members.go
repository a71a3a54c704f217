package view

import (
	"cmp"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs"
)

// addMembers adds a Container node for each member of a containerSet, and returns the IDs of those that start first.
// after are the nodes that follow the pod, and so its last members.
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

func dependents(header *structs.Workflow, s *structs.Step, m structs.SetMember) (ids []string) {
	for _, other := range s.Members {
		if slices.Contains(other.After, m.Name) {
			ids = append(ids, memberID(header, s, other))
		}
	}
	return ids
}

// lastIDs are the nodes with which a step ends: its last members, or else its own.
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
