package graph

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Node returns a step with its place in the graph. The step must not be hidden.
func (g *Graph) Node(s *structs.Step) msg.ArgoNode {
	v := g.vertices[s.Seq]
	n := msg.ArgoNode{
		Step: s, ID: v.id, Progress: v.progress, Retried: v.parent.kind == structs.KindRetry,
		Children: lists.Map(v.next, func(next *vertex) string { return next.id }), Hooks: len(v.hooks),
	}
	if boundary := g.vertices[s.Boundary]; boundary != nil {
		n.BoundaryID, n.Scope = boundary.id, program.Scope(boundary.template)
	}
	if v.set != nil {
		n.Members = v.set.all
	}
	if !s.Kind.IsBoundary() || !s.Phase.Finished() {
		return n
	}
	for _, last := range g.outbound(v) {
		if last.set != nil {
			n.Outbound = append(n.Outbound, last.set.last...)
		} else {
			n.Outbound = append(n.Outbound, last.id)
		}
	}
	return n
}

// Locks lists, by name, the locks that the workflow holds or waits for.
func (g *Graph) Locks() []msg.LockUse {
	return lists.Map(slices.Sorted(maps.Keys(g.locks)), func(name string) msg.LockUse { return *g.locks[name] })
}

func (g *Graph) addLocks(v *vertex, s *structs.Step) {
	for _, name := range s.Locks {
		use := g.locks[name]
		if use == nil {
			use = &msg.LockUse{Name: name}
			g.locks[name] = use
		}
		holder := g.header.Namespace + "/" + g.header.Name
		switch {
		case !s.Locked:
			use.Awaited = true
		case s.Kind == structs.KindTop:
			use.Holders = append(use.Holders, holder)
		default:
			use.Holders = append(use.Holders, holder+"/"+v.id)
		}
	}
}
