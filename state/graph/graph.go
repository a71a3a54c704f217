// Package graph derives Argo's "runs next" edges from a workflow's steps. Rows record only what contains what,
// since a stored list of successors would grow with the workflow.
package graph

import (
	"slices"

	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// Graph is the steps of one workflow that have Argo nodes, and the edges between them.
type Graph struct {
	program *program.Program
	steps   map[structs.Seq]*structs.Step
	// These are by step: what it contains, its hooks, and the answers of Outbound and Next.
	children map[structs.Seq][]*structs.Step
	hooks    map[structs.Seq][]*structs.Step
	outbound map[structs.Seq][]*structs.Step
	next     map[structs.Seq][]*structs.Step
}

// New links all the steps of a workflow, given in order.
func New(steps []*structs.Step, compiled *program.Program) *Graph {
	g := &Graph{
		program:  compiled,
		steps:    make(map[structs.Seq]*structs.Step, len(steps)),
		children: map[structs.Seq][]*structs.Step{},
		hooks:    map[structs.Seq][]*structs.Step{},
		outbound: map[structs.Seq][]*structs.Step{},
		next:     make(map[structs.Seq][]*structs.Step, len(steps)),
	}
	for _, s := range steps {
		g.steps[s.Seq] = s
		switch {
		case s.Hidden:
			continue
		case s.Role == structs.RoleChild:
			parent := g.steps[s.Parent]
			if parent.Kind == structs.KindLoop && parent.Hidden {
				parent = g.steps[parent.Parent]
			}
			g.children[parent.Seq] = append(g.children[parent.Seq], s)
		case s.Path != ".onExit": // the workflow's exit handler is a second root
			g.hooks[s.Parent] = append(g.hooks[s.Parent], s)
		}
	}
	for _, s := range steps {
		if !s.Hidden {
			g.link(s)
		}
	}
	return g
}

// Step returns a step, hidden or not, or nil.
func (g *Graph) Step(seq structs.Seq) *structs.Step { return g.steps[seq] }

// Next lists the steps that run after s: Argo's children.
func (g *Graph) Next(s *structs.Step) []*structs.Step { return g.next[s.Seq] }

// link adds the edges that lead to the children and the hooks of s.
func (g *Graph) link(s *structs.Step) {
	children := g.children[s.Seq]
	for i, child := range children {
		before := []*structs.Step{s}
		switch {
		case s.Kind == structs.KindSteps && i > 0:
			before = g.Outbound(children[i-1])
		case s.Kind == structs.KindDAG:
			if dependencies := g.program.Template(s.Template).Tasks[child.Position].Dependencies; len(dependencies) > 0 {
				before = g.outboundOfTasks(s, dependencies)
			}
		}
		for _, from := range before {
			g.next[from.Seq] = append(g.next[from.Seq], child)
		}
	}
	g.next[s.Seq] = append(g.next[s.Seq], g.hooks[s.Seq]...)
}

// Outbound lists the last steps inside s, which Argo calls its outbound nodes. The edges to the successors of s start from them.
func (g *Graph) Outbound(s *structs.Step) []*structs.Step {
	children := g.children[s.Seq]
	if len(children) == 0 {
		return []*structs.Step{s}
	}
	ends, known := g.outbound[s.Seq]
	if known {
		return ends
	}
	switch s.Kind {
	case structs.KindRetry:
		all := slices.Concat(children, g.hooks[s.Seq])
		ends = all[len(all)-1:]
	case structs.KindSteps:
		ends = g.Outbound(children[len(children)-1])
	case structs.KindDAG:
		if selection, err := g.program.Template(s.Template).Select(s.Targets); err == nil {
			ends = g.outboundOfTasks(s, selection.Targets)
		}
	default:
		for _, child := range children {
			ends = append(ends, g.Outbound(child)...)
		}
	}
	if len(ends) == 0 {
		ends = []*structs.Step{s}
	}
	g.outbound[s.Seq] = ends
	return ends
}

func (g *Graph) outboundOfTasks(dag *structs.Step, positions []int) (ends []*structs.Step) {
	for _, position := range positions {
		if task := g.steps[dag.First+structs.Seq(position)]; task != nil && !task.Hidden {
			ends = append(ends, g.Outbound(task)...)
		}
	}
	return ends
}
