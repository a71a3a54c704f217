package structs

import (
	"strings"

	"github.com/weirflow/weir/structs/limits"
)

// This file has the rows by which a filter finds workflows without reading the others. See state/find.go.

// Posting says that a workflow in a list has a Term. The postings of one term sort newest first, as listings do.
type Posting struct {
	List     string
	Term     Term
	Workflow WorkflowID
}

func (*Posting) Table() Table { return TablePostings }
func (p *Posting) Key() string {
	return string(newKey().text(p.List).text(string(p.Term)).descending(int64(p.Workflow)))
}

// Term is something that a filter may ask of a workflow.
type Term string

const (
	// TermUnfinished is the only term of an unfinished workflow, whose phase and labels may still change.
	TermUnfinished Term = "u"
	// TermManyLabels stands in for the labels of a workflow that has more than limits.IndexedLabels.
	TermManyLabels Term = "m"
	// LabelTerms and StemTerms begin the terms of every label and of every stem.
	LabelTerms, StemTerms Term = "l", "s"
)

func PhaseTerm(phase Phase) Term { return "p" + Term(phase) }

// StemTerm stands for a name up to its last hyphen. The runs of one schedule, or of one generateName, have the same.
func StemTerm(name string) Term { return StemTerms + Term(name[:strings.LastIndexByte(name, '-')+1]) }

// UIDTerm is a term only outside the archive, where there is no ArchivedName.
func UIDTerm(uid string) Term { return "i" + Term(uid) }

func LabelTerm(key, value string) Term { return LabelTerms + Term(key+"="+value) }

// IndexRows returns the rows by which filters and retention find the workflow. They depend on its labels only once it has finished.
func (w *Workflow) IndexRows(labels map[string]string) []Row {
	rows := w.postings(labels)
	if !w.IsKept() {
		return rows
	}
	var rank, expiry Row = &Rank{w.Namespace, w.Class(), w.FinishedIndex, w.ID}, &Expiry{At: w.ExpiresAt, Workflow: w.ID}
	if !w.Indexed {
		rank, expiry = &Retained{w.Archived, w.FinishedIndex, w.ID}, &Timer{At: w.ExpiresAt, Workflow: w.ID}
	}
	if w.ExpiresAt == 0 {
		return append(rows, rank)
	}
	return append(rows, rank, expiry)
}

func (w *Workflow) postings(labels map[string]string) (rows []Row) {
	if w.Deleting || !w.Indexed {
		return nil
	}
	terms := []Term{PhaseTerm(w.Phase), StemTerm(w.Name)}
	if !w.Archived {
		terms = append(terms, UIDTerm(w.UID))
	}
	switch {
	case !w.Phase.Finished():
		terms = []Term{TermUnfinished}
	case len(labels) > limits.IndexedLabels:
		terms = append(terms, TermManyLabels)
	default:
		for key, value := range labels {
			terms = append(terms, LabelTerm(key, value))
		}
	}
	for _, list := range w.Lists() {
		for _, term := range terms {
			rows = append(rows, &Posting{List: list, Term: term, Workflow: w.ID})
		}
	}
	return rows
}

// Zone bounds the times of the finished workflows in one range of IDs, so that a filter by time can skip the whole range.
// IDs rise with time, which keeps the bounds tight. Zones sort newest first.
type Zone struct {
	// The range has Width IDs, from First on.
	Width, First WorkflowID
	// Every creation, start and end of its Workflows lies between From and To.
	From, To  Time
	Workflows int
}

// Each finished workflow is in a narrow zone, and in the wide one around that.
const NarrowZone, WideZone WorkflowID = 1 << 6, 1 << 13

// ZoneWidths returns the widths of the zones that count the workflow.
func (w *Workflow) ZoneWidths() []WorkflowID {
	if !w.IsKept() || !w.Indexed {
		return nil
	}
	return []WorkflowID{NarrowZone, WideZone}
}

// ZoneOf returns an empty zone of a width, around a workflow.
func ZoneOf(width, id WorkflowID) *Zone { return &Zone{Width: width, First: id - id%width} }

func (z *Zone) Last() WorkflowID { return z.First + z.Width - 1 }

func (*Zone) Table() Table  { return TableZones }
func (z *Zone) Key() string { return z.Width.Key() + string(newKey().descending(int64(z.First))) }

// Add adds a finished workflow to the zone, or with -1 takes it away. The bounds never shrink.
func (z *Zone) Add(w *Workflow, n int) {
	z.Workflows += n
	for _, t := range [...]Time{w.CreatedAt, w.StartedAt, w.FinishedAt} {
		z.From, z.To = Earliest(z.From, t), max(z.To, t)
	}
}
