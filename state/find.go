package state

import (
	"cmp"
	"iter"
	"math"
	"strings"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Search says which workflows Find must yield.
type Search struct {
	// Namespace may be structs.AllNamespaces. Archived searches its archive, and Listed the workflows outside it.
	Namespace        string
	Listed, Archived bool
	// Readable, unless nil, narrows a search of all namespaces to these, so that its caller does not pay for the others.
	Readable []string
	// Filter's selector is not read. Labels has, for each key that the workflow must have, the values that will do.
	Filter *msg.WorkflowFilter
	Labels map[string][]string
}

// Find yields, newest first, every workflow that may match a search. The caller must still test each one, since an index
// only rules workflows out. Unless after is zero, it starts with the next older one.
func (r Reader) Find(s Search, after structs.WorkflowID) iter.Seq[*structs.Workflow] {
	return func(yield func(*structs.Workflow) bool) {
		namespaces := []string{s.Namespace}
		if s.Namespace == structs.AllNamespaces && s.Readable != nil {
			namespaces = s.Readable
		}
		var lists []cursor
		for _, namespace := range namespaces {
			one := s
			one.Namespace = namespace
			if s.Listed {
				lists = append(lists, r.candidates(one, false))
			}
			if s.Archived {
				lists = append(lists, r.candidates(one, true))
			}
		}
		next := anyOf(lists...)
		id := next(cmp.Or(after, math.MaxInt64) - 1)
		for id != 0 && yield(r.Workflow(id)) {
			id = next(id - 1)
		}
	}
}

// UnfinishedPhases are those of a workflow that has not finished.
var UnfinishedPhases = []structs.Phase{structs.PhasePending, structs.PhaseRunning}

// Unfinished yields the unfinished workflows of a namespace, or of structs.AllNamespaces, newest first.
func (r Reader) Unfinished(namespace string) iter.Seq[*structs.Workflow] {
	return func(yield func(*structs.Workflow) bool) {
		for w := range r.Find(Search{Namespace: namespace, Listed: true, Filter: &msg.WorkflowFilter{Phases: UnfinishedPhases}}, 0) {
			if !w.Phase.Finished() && !yield(w) {
				return
			}
		}
	}
}

// A cursor walks a set of workflows from the newest to the oldest. It returns the greatest ID in the set that is at most limit, or zero.
// limit must not rise from one call to the next.
type cursor func(limit structs.WorkflowID) structs.WorkflowID

// cached spares a cursor the calls whose answer is the same as the last one's.
func cached(c cursor) cursor {
	last := structs.WorkflowID(math.MaxInt64)
	return func(limit structs.WorkflowID) structs.WorkflowID {
		if last > limit {
			last = c(limit)
		}
		return last
	}
}

func anyOf(cursors ...cursor) cursor {
	return cached(func(limit structs.WorkflowID) (id structs.WorkflowID) {
		for _, c := range cursors {
			id = max(id, c(limit))
		}
		return id
	})
}

// allOf lets each cursor skip to the others' position until they agree, so the rarest condition sets the cost.
func allOf(cursors ...cursor) cursor {
	return cached(func(limit structs.WorkflowID) structs.WorkflowID {
		for i, agreed := 0, 0; agreed < len(cursors) && limit != 0; i = (i + 1) % len(cursors) {
			if id := cursors[i](limit); id != limit {
				limit, agreed = id, 0
			}
			agreed++
		}
		return limit
	})
}

// newestFirst walks the rows that differ only in their workflow, which is the last part of their keys. row makes such a row.
func newestFirst[R structs.Row](r Reader, row func(structs.WorkflowID) R, workflow func(R) structs.WorkflowID) cursor {
	return cached(func(limit structs.WorkflowID) structs.WorkflowID {
		const idBytes = 8
		start := row(limit).Key()
		for found := range scan[R](r, start[:len(start)-idBytes], start) {
			return workflow(found)
		}
		return 0
	})
}

// candidates walks the workflows in the archive, or those outside it, that a search's conditions allow.
func (r Reader) candidates(s Search, archived bool) cursor {
	list, f := s.Namespace, s.Filter
	if archived {
		list = structs.ArchiveOf(list)
	}
	listed := newestFirst(r, func(id structs.WorkflowID) *structs.Listing { return &structs.Listing{Namespace: list, Workflow: id} },
		func(l *structs.Listing) structs.WorkflowID { return l.Workflow })
	if !r.Cluster().IsIndexed() {
		return listed
	}
	having := func(terms ...structs.Term) cursor {
		var cursors []cursor
		for _, term := range terms {
			cursors = append(cursors, newestFirst(r, func(id structs.WorkflowID) *structs.Posting {
				return &structs.Posting{List: list, Term: term, Workflow: id}
			},
				func(p *structs.Posting) structs.WorkflowID { return p.Workflow }))
		}
		return anyOf(cursors...)
	}
	var conditions []cursor
	if len(f.Phases) > 0 {
		var terms []structs.Term
		for _, phase := range f.Phases {
			if phase.Finished() {
				terms = append(terms, structs.PhaseTerm(phase))
			} else {
				terms = append(terms, structs.TermUnfinished)
			}
		}
		conditions = append(conditions, having(terms...))
	}
	for key, values := range s.Labels {
		terms := []structs.Term{structs.TermUnfinished, structs.TermManyLabels}
		for _, value := range values {
			terms = append(terms, structs.LabelTerm(key, value))
		}
		conditions = append(conditions, having(terms...))
	}
	if f.UID != "" && !archived {
		conditions = append(conditions, having(structs.UIDTerm(f.UID), structs.TermUnfinished))
	}
	if len(conditions) == 0 {
		conditions = append(conditions, listed) // Postings belong to one list, and the conditions below do not.
	}
	for _, period := range [...]msg.Period{f.Created, f.Started, f.Finished} {
		if period != (msg.Period{}) {
			conditions = append(conditions, anyOf(r.during(period), having(structs.TermUnfinished)))
		}
	}
	if name := f.Name; name != "" || archived && f.UID != "" {
		conditions = append(conditions, r.named(s.Namespace, archived, cmp.Or(name, f.UID)))
	} else if stems, ok := r.stemsWith(list, f.Prefix); ok && f.Contains == "" {
		conditions = append(conditions, having(append(stems, structs.TermUnfinished)...))
	} else if f.Prefix != "" || f.Contains != "" {
		conditions = append(conditions, r.namedLike(s.Namespace, archived, f))
	}
	return allOf(conditions...)
}

// during walks all IDs of the zones that overlap a period.
func (r Reader) during(period msg.Period) cursor {
	zones := func(width, limit structs.WorkflowID) iter.Seq[*structs.Zone] {
		return scan[*structs.Zone](r, width.Key(), structs.ZoneOf(width, limit).Key())
	}
	overlaps := func(z *structs.Zone) bool {
		return z.To > period.After && (period.Before == 0 || z.From < period.Before)
	}
	var current *structs.Zone
	return func(limit structs.WorkflowID) structs.WorkflowID {
		if current != nil && limit >= current.First {
			return min(limit, current.Last())
		}
		for wide := range zones(structs.WideZone, limit) {
			if !overlaps(wide) {
				continue
			}
			for narrow := range zones(structs.NarrowZone, min(limit, wide.Last())) {
				if narrow.First < wide.First {
					break
				}
				if overlaps(narrow) {
					current = narrow
					return min(limit, narrow.Last())
				}
			}
		}
		current = &structs.Zone{Width: 1} // It holds only zero, which answers all later calls.
		return 0
	}
}

// ArchivedLabels yields the label keys of the workflows in a namespace's archive, or if key is set, that label's values.
// It reads one posting for each, and the workflows whose labels are not in the index. It may yield a text twice.
func (r Reader) ArchivedLabels(namespace, key string) iter.Seq[string] {
	return func(yield func(string) bool) {
		list, terms := structs.ArchiveOf(namespace), structs.LabelTerms
		if key != "" {
			terms = structs.LabelTerm(key, "")
		}
		prefix := structs.NamespaceKey(list) + string(terms)
		for p := First(scan[*structs.Posting](r, prefix, "")); p != nil; {
			text := string(p.Term[len(terms):])
			end := "\x00"
			if key == "" {
				text, _, _ = strings.Cut(text, "=")
				end = "="
			}
			if !yield(text) {
				return
			}
			p = First(scan[*structs.Posting](r, prefix, Past(prefix+text+end)))
		}
		// No label has the empty key, so this search finds only the workflows whose labels are not indexed.
		unindexed := Search{Namespace: namespace, Archived: true, Filter: &msg.WorkflowFilter{}, Labels: map[string][]string{"": nil}}
		for w := range r.Find(unindexed, 0) {
			for k, value := range r.Spec(w.ID).Labels {
				if key == "" && !yield(k) || key == k && !yield(value) {
					return
				}
			}
		}
	}
}
