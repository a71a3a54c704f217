package state

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// This file has the cursors that find workflows by their names.

// namespaces lists one namespace, or for structs.AllNamespaces all that have workflows.
func (r Reader) namespaces(namespace string) (all []string) {
	if namespace != structs.AllNamespaces {
		return []string{namespace}
	}
	for t := range All[*structs.Tally](r) {
		all = append(all, t.Namespace)
	}
	return all
}

// named walks the workflows with a name, or in the archive also the one with that UID.
func (r Reader) named(namespace string, archived bool, name string) cursor {
	var cursors []cursor
	for _, namespace := range r.namespaces(namespace) {
		if archived {
			cursors = append(cursors, newestFirst(r, func(id structs.WorkflowID) *structs.ArchivedName {
				return &structs.ArchivedName{Namespace: namespace, Name: name, Workflow: id}
			}, func(n *structs.ArchivedName) structs.WorkflowID { return n.Workflow }))
		} else if row := get[*structs.Name](r, structs.NameKey(namespace, name)); row != nil {
			cursors = append(cursors, among([]structs.WorkflowID{row.Workflow}))
		}
	}
	return anyOf(cursors...)
}

// among walks IDs that are sorted in ascending order.
func among(ids []structs.WorkflowID) cursor {
	return func(limit structs.WorkflowID) structs.WorkflowID {
		if above, _ := slices.BinarySearch(ids, limit+1); above > 0 {
			return ids[above-1]
		}
		return 0
	}
}

// stemsWith returns the stems of the finished workflows in a list whose names have a prefix.
// It reports false if there are many, or if the prefix may reach past a stem.
func (r Reader) stemsWith(list, prefix string) (stems []structs.Term, ok bool) {
	const most = 16
	firstWith := func(prefix, start string) *structs.Posting { return First(scan[*structs.Posting](r, prefix, start)) }
	keyOf := func(term structs.Term) string { return structs.NamespaceKey(list) + string(term) }
	whole := structs.StemTerms + structs.Term(prefix)
	if shorter := structs.StemTerm(prefix); prefix == "" || shorter != whole && firstWith(keyOf(shorter)+"\x00", "") != nil {
		return nil, false
	}
	for p := firstWith(keyOf(whole), ""); p != nil && len(stems) <= most; p = firstWith(keyOf(whole), Past(keyOf(p.Term)+"\x00")) {
		stems = append(stems, p.Term)
	}
	return stems, len(stems) <= most
}

// namedLike walks the workflows whose names pass a filter's prefix and substring. Names are indexed in their own order, so the index
// helps only once all with the prefix have been read. That is quick for a rare prefix, while for a common one the list itself soon
// fills a page. So the cursor allows every ID, and reads some names every few calls, until it has them all.
func (r Reader) namedLike(namespace string, archived bool, f *msg.WorkflowFilter) cursor {
	const callsPerBatch, batch = 16, 64
	table, namespaces, start := structs.TableNames, r.namespaces(namespace), ""
	if archived {
		table = structs.TableArchivedNames
	}
	var ids []structs.WorkflowID
	readNames := func() {
		for read := 0; len(namespaces) > 0; namespaces, start = namespaces[1:], "" {
			for key, row := range r.source.Scan(table, structs.NamespaceKey(namespaces[0])+f.Prefix, start) {
				if read == batch {
					start = key
					return
				}
				read++
				if name, id := nameOf(row); strings.Contains(name, f.Contains) {
					ids = append(ids, id)
				}
			}
		}
		slices.Sort(ids)
	}
	calls := 0
	return func(limit structs.WorkflowID) structs.WorkflowID {
		if len(namespaces) > 0 && calls%callsPerBatch == 0 {
			readNames()
		}
		calls++
		if len(namespaces) > 0 {
			return limit
		}
		return among(ids)(limit)
	}
}

func nameOf(row structs.Row) (string, structs.WorkflowID) {
	if archived, ok := row.(*structs.ArchivedName); ok {
		return archived.Name, archived.Workflow
	}
	name := row.(*structs.Name)
	return name.Name, name.Workflow
}
