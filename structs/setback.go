package structs

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/structs/limits"
)

// This file has what steers a task away from nodes: its own failed starts, and the failures of earlier attempts.

// FailedStarts records the allocations of one attempt that never started because of their nodes.
// It passes from the task's Waiter to its Allocation and back, and is never changed in place.
type FailedStarts struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	// Faults counts the nodes' failures to start the task. Declines counts the times that a node gave it back on purpose.
	Faults, Declines int
	// Latest has the last one on each node, newest first.
	Latest []FailedStart
}

// FailedStart says why a node did not start a task.
type FailedStart struct {
	Node            NodeID
	NodeName, Cause string
}

// With returns a record that has one more failed start. The receiver may be nil.
func (f *FailedStarts) With(latest FailedStart, declined bool) *FailedStarts {
	var next FailedStarts
	if f != nil {
		next = *f
	}
	if declined {
		next.Declines++
	} else {
		next.Faults++
	}
	next.Latest = slices.DeleteFunc(slices.Clone(next.Latest), func(old FailedStart) bool { return old.Node == latest.Node })
	next.Latest = slices.Insert(next.Latest[:min(len(next.Latest), limits.AvoidedNodes.Max-1)], 0, latest)
	return &next
}

// Check returns an error if the task has been placed again as often as it may be.
func (f *FailedStarts) Check() error {
	if err := limits.FailedStarts.Check("the number of failed starts", f.Faults); err != nil {
		return err
	}
	return limits.DeclinedStarts.Check("the number of declined starts", f.Declines)
}

// Nodes lists the nodes of Latest. The receiver may be nil.
func (f *FailedStarts) Nodes() (nodes []NodeID) {
	if f == nil {
		return nil
	}
	for _, start := range f.Latest {
		nodes = append(nodes, start.Node)
	}
	return nodes
}

// Describe gives words such as "on b: the agent shut down; on a: no space left on device".
func (f *FailedStarts) Describe() string {
	var parts []string
	for _, start := range f.Latest {
		parts = append(parts, "on "+start.NodeName+": "+start.Cause)
	}
	return strings.Join(parts, "; ")
}

// FailedOn lists, newest first, the nodes on which tasks of the attempts before this one failed.
// It is stored in Problem, which only a step group uses, since a step's row has no room for another field.
func (s *Step) FailedOn() (nodes []NodeID) {
	for line := range strings.Lines(s.Problem) {
		nodes = append(nodes, NodeID(strings.TrimSuffix(line, "\n")))
	}
	return nodes
}

func (s *Step) SetFailedOn(nodes []NodeID) {
	var lines strings.Builder
	for _, node := range nodes {
		lines.WriteString(string(node) + "\n")
	}
	s.Problem = lines.String()
}
