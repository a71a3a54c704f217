package state

import (
	"iter"
	"strings"

	"github.com/weirflow/weir/structs"
)

// source is rows by key: a snapshot, or a draft over one.
type source interface {
	get(table structs.Table, key string) structs.Row
	// from yields the rows whose key is at least start, in order.
	from(table structs.Table, start string) iter.Seq2[string, structs.Row]
}

// Reader is every typed read, the same for a View and a Draft. A read of an absent row gives nil.
// Rows are shared: never change one.
type Reader struct{ source source }

func get[R structs.Row](r Reader, key string) R {
	var row R
	row, _ = r.source.get(row.Table(), key).(R)
	return row
}

// scan yields the rows whose key has the prefix and is at least start.
func scan[R structs.Row](r Reader, prefix, start string) iter.Seq[R] {
	return func(yield func(R) bool) {
		var none R
		for key, row := range r.source.from(none.Table(), max(prefix, start)) {
			if !strings.HasPrefix(key, prefix) || !yield(row.(R)) {
				return
			}
		}
	}
}

// past is the least key above all those that begin with key.
func past(key string) string {
	last := len(key) - 1
	for key[last] == 0xff {
		last--
	}
	return key[:last] + string([]byte{key[last] + 1})
}

// First returns the first row of a sequence, or nil.
func First[R any](rows iter.Seq[*R]) *R {
	for row := range rows {
		return row
	}
	return nil
}

// All yields a whole table.
func All[R structs.Row](r Reader) iter.Seq[R] { return scan[R](r, "", "") }

// Owned yields a workflow's rows in a table whose keys begin with the workflow's.
func Owned[R structs.Row](r Reader, id structs.WorkflowID) iter.Seq[R] {
	return scan[R](r, id.Key(), "")
}

// Has reports whether a row with the same key exists.
func (r Reader) Has(row structs.Row) bool { return r.source.get(row.Table(), row.Key()) != nil }

// Cluster returns the cluster's counters. It is never nil.
func (r Reader) Cluster() *structs.Cluster {
	if c := get[*structs.Cluster](r, structs.ClusterKey); c != nil {
		return c
	}
	return &structs.Cluster{Index: structs.FirstIndex}
}

// Workflow returns a header by ID, even that of a workflow being deleted.
func (r Reader) Workflow(id structs.WorkflowID) *structs.Workflow {
	return get[*structs.Workflow](r, id.Key())
}

// WorkflowByName returns the header that a name, or structs.Latest, stands for.
func (r Reader) WorkflowByName(ref structs.WorkflowRef) *structs.Workflow {
	if ref.Archived {
		return r.archivedByName(ref)
	}
	if ref.Name == structs.Latest {
		return First(r.Workflows(ref.Namespace, 0))
	}
	if name := get[*structs.Name](r, structs.NameKey(ref.Namespace, ref.Name)); name != nil {
		return r.Workflow(name.Workflow)
	}
	return nil
}

// Workflows yields the headers of a namespace, or of structs.AllNamespaces, or of the structs.ArchiveOf either, newest first.
// Unless after is zero, it starts with the next older one.
func (r Reader) Workflows(namespace string, after structs.WorkflowID) iter.Seq[*structs.Workflow] {
	start := ""
	if after != 0 {
		start = past((&structs.Listing{Namespace: namespace, Workflow: after}).Key())
	}
	return func(yield func(*structs.Workflow) bool) {
		for listing := range scan[*structs.Listing](r, structs.NamespaceKey(namespace), start) {
			if !yield(r.Workflow(listing.Workflow)) {
				return
			}
		}
	}
}

// Spec returns a workflow's spec and metadata.
func (r Reader) Spec(id structs.WorkflowID) *structs.Spec { return get[*structs.Spec](r, id.Key()) }

// Step returns one step.
func (r Reader) Step(id structs.WorkflowID, seq structs.Seq) *structs.Step {
	return get[*structs.Step](r, structs.StepKey(id, seq))
}

// Steps yields a workflow's steps from a sequence number on, hidden ones included. Parents come before their children.
func (r Reader) Steps(id structs.WorkflowID, from structs.Seq) iter.Seq[*structs.Step] {
	return scan[*structs.Step](r, id.Key(), structs.StepKey(id, from))
}

// Block yields the steps that exist among the width numbers from first on.
func (r Reader) Block(id structs.WorkflowID, first structs.Seq, width int) iter.Seq[*structs.Step] {
	return func(yield func(*structs.Step) bool) {
		if width == 0 {
			return
		}
		for step := range r.Steps(id, first) {
			if step.Seq >= first+structs.Seq(width) || !yield(step) {
				return
			}
		}
	}
}

// Text returns a value's text.
func (r Reader) Text(id structs.WorkflowID, value structs.Value) string {
	if value.Hash == "" {
		return value.Text
	}
	return get[*structs.LargeValue](r, (&structs.LargeValue{Workflow: id, Hash: value.Hash}).Key()).Text
}

// Global returns one of a workflow's output parameters.
func (r Reader) Global(id structs.WorkflowID, name string) *structs.Global {
	return get[*structs.Global](r, (&structs.Global{Workflow: id, Name: name}).Key())
}

// Waiters yields a queue in order.
func (r Reader) Waiters(queue structs.Queue) iter.Seq[*structs.Waiter] {
	return scan[*structs.Waiter](r, queue.Key(), "")
}

// WaiterFrom returns the first waiter of a queue that is not before a place, or nil.
func (r Reader) WaiterFrom(place *structs.Waiter) *structs.Waiter {
	return First(scan[*structs.Waiter](r, place.Queue.Key(), place.Key()))
}

// heads yields the first waiter of each queue whose key has the prefix.
func (r Reader) heads(prefix string) iter.Seq[*structs.Waiter] {
	return func(yield func(*structs.Waiter) bool) {
		head := First(scan[*structs.Waiter](r, prefix, ""))
		for head != nil && yield(head) {
			head = First(scan[*structs.Waiter](r, prefix, past(head.Queue.Key())))
		}
	}
}

// CursorAfter returns a cursor of the next workflow that has one, going round to the first after the last.
func (r Reader) CursorAfter(id structs.WorkflowID) *structs.Cursor {
	if cursor := First(scan[*structs.Cursor](r, "", past(id.Key()))); cursor != nil {
		return cursor
	}
	return First(All[*structs.Cursor](r))
}

// Node returns one node.
func (r Reader) Node(id structs.NodeID) *structs.Node { return get[*structs.Node](r, id.Key()) }

// Allocation returns a live allocation.
func (r Reader) Allocation(node structs.NodeID, id structs.AllocationID) *structs.Allocation {
	return get[*structs.Allocation](r, structs.AllocationKey(node, id))
}

// Allocations yields a node's live allocations, oldest first.
func (r Reader) Allocations(node structs.NodeID) iter.Seq[*structs.Allocation] {
	return scan[*structs.Allocation](r, node.Key(), "")
}

// Cleanups yields a node's open clean-ups, oldest first.
func (r Reader) Cleanups(node structs.NodeID) iter.Seq[*structs.Cleanup] {
	return scan[*structs.Cleanup](r, node.Key(), "")
}

// ConfigMap returns one ConfigMap.
func (r Reader) ConfigMap(namespace, name string) *structs.ConfigMap {
	return get[*structs.ConfigMap](r, structs.NameKey(namespace, name))
}

// ConfigMaps yields a namespace's ConfigMaps by name.
func (r Reader) ConfigMaps(namespace string) iter.Seq[*structs.ConfigMap] {
	return scan[*structs.ConfigMap](r, structs.NamespaceKey(namespace), "")
}

// Secret returns one Secret.
func (r Reader) Secret(namespace, name string) *structs.Secret {
	return get[*structs.Secret](r, structs.NameKey(namespace, name))
}

// Token returns the token with a hash.
func (r Reader) Token(hash string) *structs.Token {
	return get[*structs.Token](r, (&structs.Token{Hash: hash}).Key())
}

// Request returns the record of an earlier write.
func (r Reader) Request(id string) *structs.Request {
	return get[*structs.Request](r, (&structs.Request{ID: id}).Key())
}
