package nodes

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// relocate makes a receiver the holder of all that a node holds: its own files, and those that it was given earlier.
// The table grows only here, so this is also where it is tidied. On an error nothing has changed.
func (r Registry) relocate(node, to *structs.Node, kept bool) error {
	before := slices.Collect(state.All[*structs.Relocation](r.Draft.Reader))
	rows := slices.DeleteFunc(slices.Clone(before), r.obsolete())
	own := &structs.Relocation{Node: node.ID, UpTo: node.Move.UpTo, To: node.ID, LastWorkflow: r.Cluster.LastWorkflow, Kept: kept}
	// If no allocation has been made since the node's last move, it has no new files of its own.
	if at, found := slices.BinarySearchFunc(rows, own, compareKeys); !found {
		rows = slices.Insert(rows, at, own)
	}
	for i, row := range rows {
		if row.To == node.ID {
			moved := *row
			moved.To, moved.ToName = to.ID, to.Name
			rows[i] = &moved
		}
	}
	rows = compact(rows)
	if err := limits.Relocations.Check("the number of moves whose files are still in use", len(rows)); err != nil {
		return err
	}
	for _, row := range before {
		if _, stays := slices.BinarySearchFunc(rows, row, compareKeys); !stays {
			r.Draft.Delete(row)
		}
	}
	for _, row := range rows {
		if r.Draft.Relocation(row.Node, row.UpTo) != row {
			r.Draft.Put(row)
		}
	}
	return nil
}

func compareKeys(a, b *structs.Relocation) int { return strings.Compare(a.Key(), b.Key()) }

// obsolete returns a test for the rows that nothing can refer to any more, because all that owned their files is gone.
func (r Registry) obsolete() func(*structs.Relocation) bool {
	oldest := r.Cluster.LastWorkflow + 1
	if header := state.First(state.All[*structs.Workflow](r.Draft.Reader)); header != nil {
		oldest = header.ID
	}
	// PersistentVolumeClaims belong to no workflow.
	claimed := map[*structs.Relocation]bool{}
	for claim := range state.Owned[*structs.Claim](r.Draft.Reader, 0) {
		claimed[r.Draft.Relocation(claim.Node, claim.Allocation())] = true
	}
	return func(row *structs.Relocation) bool {
		return row.LastWorkflow < oldest && !claimed[row] && (!row.Kept || r.Draft.Node(row.To) == nil)
	}
}

// compact merges a node's neighbouring ranges that have one holder, and drops its last range if that has come home.
func compact(rows []*structs.Relocation) (fewer []*structs.Relocation) {
	for _, row := range slices.Backward(rows) {
		last := len(fewer) - 1
		switch isNewest := last < 0 || fewer[last].Node != row.Node; {
		case isNewest && row.To == row.Node:
			continue
		case !isNewest && fewer[last].To == row.To:
			merged := *fewer[last]
			merged.Kept = merged.Kept || row.Kept
			fewer[last] = &merged
		default:
			fewer = append(fewer, row)
		}
	}
	slices.Reverse(fewer)
	return fewer
}
