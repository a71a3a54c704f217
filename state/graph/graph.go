// Package graph derives what Argo's nodes say about each other from a workflow's steps: their IDs, their "runs next" edges and
// their progress. Rows record only what contains what, since a stored list of successors would grow with the workflow.
package graph

import (
	"fmt"
	"iter"
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// BytesPerStep is about the memory that a graph takes for each step.
const BytesPerStep = 400

// Graph is the shape of one workflow. It keeps no rows, so those of a large workflow need never be in memory together.
type Graph struct {
	header   *structs.Workflow
	program  *program.Program
	vertices map[structs.Seq]*vertex
	locks    map[string]*msg.LockUse
	// ids has the IDs that are given out, while the graph is built.
	ids map[string]bool
}

// vertex is what the graph keeps of a step.
type vertex struct {
	// id is empty for a hidden step, which has no node.
	id                string
	parent            *vertex
	kind              structs.StepKind
	position          int
	first             structs.Seq
	template, targets string
	progress          structs.Progress
	// children are the shown steps that it contains. outbound caches the answer of Graph.outbound.
	children, hooks, outbound, next []*vertex
	// set is nil unless the step has a node for each member of its containerSet.
	set *containerSet
}

// containerSet has the IDs of all members, and of those that no other waits for.
type containerSet struct{ all, last []string }

// New links all the steps of a workflow, given in order.
func New(header *structs.Workflow, steps iter.Seq[*structs.Step], compiled *program.Program) *Graph {
	g := &Graph{header: header, program: compiled, vertices: map[structs.Seq]*vertex{}, locks: map[string]*msg.LockUse{}, ids: map[string]bool{}}
	var all []*vertex
	for s := range steps {
		all = append(all, g.add(s))
	}
	g.ids = nil
	for _, v := range all {
		if v.id != "" {
			g.link(v)
		}
	}
	// Going backwards visits children before their parent, so a step has the sum of its children by its turn.
	for _, v := range slices.Backward(all) {
		if v.parent != nil {
			v.parent.progress = v.parent.progress.Plus(v.progress, 1)
		}
	}
	return g
}

func (g *Graph) add(s *structs.Step) *vertex {
	v := &vertex{
		parent: g.vertices[s.Parent], kind: s.Kind, position: s.Position, first: s.First, template: s.Template, targets: s.Targets, progress: s.OwnProgress(),
	}
	g.vertices[s.Seq] = v
	if !s.Hidden {
		g.show(v, s)
	}
	g.addLocks(v, s)
	return v
}

// show gives a step its node, and its place in its parent.
func (g *Graph) show(v *vertex, s *structs.Step) {
	v.id = g.newID(s.Path, s.Seq)
	if s.Kind.CountsAsTask() {
		v.progress.Total++
		if s.Phase == structs.PhaseSucceeded {
			v.progress.Done++
		}
	}
	switch parent := v.parent; {
	case s.Role == structs.RoleChild:
		if parent.kind == structs.KindLoop && parent.id == "" {
			parent = parent.parent
		}
		parent.children = append(parent.children, v)
	case s.Path != ".onExit": // the workflow's exit handler is a second root
		parent.hooks = append(parent.hooks, v)
	}
	if len(s.Members) == 0 || s.Memoized {
		return
	}
	v.set = &containerSet{}
	for _, m := range s.Members {
		id := g.newID(s.Path+"."+m.Name, s.Seq)
		v.set.all = append(v.set.all, id)
		if !slices.ContainsFunc(s.Members, func(other structs.SetMember) bool { return slices.Contains(other.After, m.Name) }) {
			v.set.last = append(v.set.last, id)
		}
	}
}

// newID returns Argo's ID for a path. Where two collide, the later one gets its step's sequence number added.
func (g *Graph) newID(path string, seq structs.Seq) string {
	id := structs.ArgoID(g.header.Name, path)
	for g.ids[id] {
		id = fmt.Sprintf("%s-%d", id, seq)
	}
	g.ids[id] = true
	return id
}

// link adds the edges that lead to the children and the hooks of v.
func (g *Graph) link(v *vertex) {
	for i, child := range v.children {
		before := []*vertex{v}
		switch {
		case v.kind == structs.KindSteps && i > 0:
			before = g.outbound(v.children[i-1])
		case v.kind == structs.KindDAG:
			if dependencies := g.program.Template(v.template).Tasks[child.position].Dependencies; len(dependencies) > 0 {
				before = g.outboundOfTasks(v, dependencies)
			}
		}
		for _, from := range before {
			from.next = append(from.next, child)
		}
	}
	v.next = append(v.next, v.hooks...)
}

// outbound lists the last steps inside v, which Argo calls its outbound nodes. The edges to the successors of v start from them.
func (g *Graph) outbound(v *vertex) (ends []*vertex) {
	if len(v.children) == 0 {
		return []*vertex{v}
	}
	if v.outbound != nil {
		return v.outbound
	}
	switch v.kind {
	case structs.KindRetry:
		all := slices.Concat(v.children, v.hooks)
		ends = all[len(all)-1:]
	case structs.KindSteps:
		ends = g.outbound(v.children[len(v.children)-1])
	case structs.KindDAG:
		if selection, err := g.program.Template(v.template).Select(v.targets); err == nil {
			ends = g.outboundOfTasks(v, selection.Targets)
		}
	default:
		for _, child := range v.children {
			ends = append(ends, g.outbound(child)...)
		}
	}
	if len(ends) == 0 {
		ends = []*vertex{v}
	}
	v.outbound = ends
	return ends
}

func (g *Graph) outboundOfTasks(dag *vertex, positions []int) (ends []*vertex) {
	for _, position := range positions {
		if task := g.vertices[dag.first+structs.Seq(position)]; task != nil && task.id != "" {
			ends = append(ends, g.outbound(task)...)
		}
	}
	return ends
}
