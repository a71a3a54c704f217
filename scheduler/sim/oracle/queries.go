package oracle

import (
	"cmp"
	"errors"
	"iter"
	"reflect"
	"slices"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// query is a blocking query that is always parked, which means waiting, at the index of its last answer.
type query struct {
	name  string
	scope structs.Scope
	// read returns the rows that the answer is made from.
	read  func(*state.View) answer
	watch state.Watch
	// last is the answer at the watch's index, if known is set. It is read lazily, since it is needed only when a plan keeps the index.
	last  answer
	known bool
}

type answer []structs.Row

func appendRows[R structs.Row](a answer, rows iter.Seq[R]) answer {
	for row := range rows {
		a = append(a, row)
	}
	return a
}

func (a answer) equal(b answer) bool {
	return slices.EqualFunc(a, b, func(x, y structs.Row) bool { return x == y || reflect.DeepEqual(x, y) })
}

// park adds a query that checkQueries follows from now on.
func (o *Oracle) park(name string, scope structs.Scope, read func(*state.View) answer) {
	// A query that is added during a check must start from the state before the plan, like the others.
	view := cmp.Or(o.before, o.After)
	o.queries = append(o.queries, &query{name: name, scope: scope, read: read, watch: view.Watch(scope)})
}

// parkAll parks a query on everything that users and nodes can watch.
func (o *Oracle) parkAll(namespaces, names []string, nodes []structs.NodeID) {
	for _, namespace := range namespaces {
		for _, name := range names {
			o.parkWorkflow(structs.WorkflowRef{Namespace: namespace, Name: name})
			o.parkWorkflow(structs.WorkflowRef{Namespace: namespace, Name: name, Archived: true})
		}
	}
	for _, namespace := range append(slices.Clip(namespaces), structs.AllNamespaces) {
		for _, list := range []string{namespace, structs.ArchiveOf(namespace)} {
			o.park("the list "+list, structs.ListScope(list), func(v *state.View) (a answer) {
				for header := range v.Workflows(list, 0) {
					a = append(a, header, v.Spec(header.ID))
				}
				return a
			})
		}
	}
	for _, node := range nodes {
		o.park("the feed of "+string(node), structs.FeedScope(node), func(v *state.View) answer {
			return appendRows(appendRows(nil, v.Allocations(node)), v.Cleanups(node))
		})
	}
	o.park("the nodes", structs.ScopeNodes, table[*structs.Node])
	o.park("the claims", structs.ScopeNodes, func(v *state.View) answer {
		return slices.Concat(table[*structs.Claim](v), table[*structs.Relocation](v), appendRows(nil, v.Objects(spec.KindPersistentVolumeClaim)))
	})
	o.park("the ConfigMaps", structs.ScopeConfigMaps, func(v *state.View) (a answer) {
		for m := range state.All[*structs.ConfigMap](v.Reader) {
			a = append(a, configMap(v, m)...)
		}
		return a
	})
	for _, namespace := range namespaces {
		o.park("the cache of "+namespace, structs.ConfigMapScope(namespace, generate.Cache), func(v *state.View) answer {
			return configMap(v, v.ConfigMap(namespace, generate.Cache))
		})
	}
	for _, kind := range []string{spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate, spec.KindPersistentVolumeClaim} {
		o.park("each "+kind, structs.ObjectScope(kind), func(v *state.View) answer { return appendRows(nil, v.Objects(kind)) })
	}
	o.park("the CronWorkflows", structs.ObjectScope(spec.KindCronWorkflow), func(v *state.View) answer {
		return appendRows(table[*structs.Cron](v), v.Objects(spec.KindCronWorkflow))
	})
	o.park("the allocations", structs.ScopeAllocations, func(v *state.View) (a answer) {
		for allocation := range state.All[*structs.Allocation](v.Reader) {
			a = append(a, allocation, v.Step(allocation.Workflow, allocation.Step))
		}
		return a
	})
	o.park("the locks", structs.ScopeLocks, func(v *state.View) (a answer) {
		for lock := range v.Locks("") {
			a = appendRows(appendRows(append(a, lock), v.Holders(lock)), v.Waiters(lock.Queue()))
		}
		return a
	})
}

func table[R structs.Row](v *state.View) answer { return appendRows(nil, state.All[R](v.Reader)) }

// configMap returns a ConfigMap, which may be nil, with the entries and the counts of its cache.
func configMap(v *state.View, m *structs.ConfigMap) answer {
	if m == nil {
		return nil
	}
	page, _ := v.WithEntries(m, "")
	return answer{page, v.Cache(m.Namespace, m.Name)}
}

// parkWorkflow parks a query on a workflow and its steps, which also hold the records of its allocations.
func (o *Oracle) parkWorkflow(ref structs.WorkflowRef) {
	name := "the workflow " + ref.Namespace + "/" + ref.Name
	if ref.Archived {
		name += " in the archive"
	}
	o.park(name, ref.Scope(), func(v *state.View) answer {
		header := v.WorkflowByName(ref)
		if header == nil {
			return nil
		}
		a := appendRows(answer{header, v.Spec(header.ID)}, v.Steps(header.ID, structs.TopSeq))
		return appendRows(appendRows(a, state.Owned[*structs.Global](v.Reader, header.ID)), state.Owned[*structs.Chunk](v.Reader, header.ID))
	})
}

// checkQueries requires that a changed answer raises the query's index, and that a raised index wakes the query.
func (o *Oracle) checkQueries() {
	for _, q := range o.queries {
		watch := o.After.Watch(q.scope)
		woken := closed(q.watch.Changed) || closed(q.watch.Deleted)
		switch {
		case watch.Index < q.watch.Index:
			o.breach("the index of %s fell from %d to %d", q.name, q.watch.Index, watch.Index)
		case watch.Index > q.watch.Index:
			q.known = false
			if !woken {
				o.breach("the index of %s rose, but a parked query did not wake", q.name)
			}
		default:
			if !q.known {
				q.last, q.known = q.read(o.before), true
			}
			if !q.last.equal(q.read(o.After)) {
				o.breach("the answer to a query for %s changed, but its index stayed at %d", q.name, watch.Index)
			}
			// A parked query keeps its channels until one of them wakes it.
			if !woken {
				continue
			}
		}
		q.watch = watch
	}
}

// CheckRestore requires that restoring a snapshot wakes every query and moves no index.
func (o *Oracle) CheckRestore(view *state.View) error {
	o.After, o.breaches = view, nil
	for _, q := range o.queries {
		watch := view.Watch(q.scope)
		if !closed(q.watch.Replaced) || watch.Index != q.watch.Index {
			o.breach("a restore left the query for %s parked, or moved its index", q.name)
		}
		q.watch, q.known = watch, false
	}
	return errors.Join(o.breaches...)
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
