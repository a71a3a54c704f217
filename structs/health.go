package structs

import "slices"

// NodePart is a part of a node that has a check of its own.
type NodePart string

const (
	PartDisk       NodePart = "disk"
	PartMemory     NodePart = "memory"
	PartDriver     NodePart = "driver"
	PartSupervisor NodePart = "supervisor"
)

// NodeParts lists the parts in the order in which a node reports their problems.
var NodeParts = [...]NodePart{PartSupervisor, PartDisk, PartMemory, PartDriver}

// NodeProblem keeps new tasks off a node for as long as the node reports it. A node has at most one for each part.
type NodeProblem struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Part NodePart
	// Cause says what is wrong, and Remedy what an operator can do about it.
	Cause, Remedy string
	// Disables, unless zero, limits the problem to the tasks that need one of these abilities.
	Disables Abilities

	// The servers set these when the part begins to have a problem.
	Since Time
	Index Index
}

// Bars reports whether the problem keeps a task with these needs off the node.
func (p NodeProblem) Bars(needs Abilities) bool { return p.Disables == 0 || p.Disables&needs != 0 }

// SameProblems reports whether two lists agree in all that the node itself gives.
func SameProblems(a, b []NodeProblem) bool {
	return slices.EqualFunc(a, b, func(a, b NodeProblem) bool {
		a.Since, a.Index = b.Since, b.Index
		return a == b
	})
}

// ProblemFor returns the first problem that keeps a task with these needs off the node, or nil.
func (n *Node) ProblemFor(needs Abilities) *NodeProblem {
	for i := range n.Problems {
		if n.Problems[i].Bars(needs) {
			return &n.Problems[i]
		}
	}
	return nil
}

// ProblemOf returns the problem of one of the node's parts, or nil.
func (n *Node) ProblemOf(part NodePart) *NodeProblem {
	if i := slices.IndexFunc(n.Problems, func(p NodeProblem) bool { return p.Part == part }); i >= 0 {
		return &n.Problems[i]
	}
	return nil
}

// Disabled returns the abilities that the node has, but cannot use for now.
func (n *Node) Disabled() (disabled Abilities) {
	for i := range n.Problems {
		disabled |= n.Problems[i].Disables
	}
	return disabled
}
