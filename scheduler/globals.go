package scheduler

import (
	"cmp"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A global output has one row for its value, and one for each value that it had before. When a manual retry resets a step,
// the step's rows go, and the latest of those that are left is the value again.

// publishGlobals makes a step's outputs that have a globalName the workflow's.
func (tx *txn) publishGlobals(s *structs.Step) {
	at := tx.Now
	for _, g := range s.Globals() {
		// Each value needs a later time than the last, though many steps may end in one plan and a new leader's clock may be behind.
		if current := tx.Draft.CurrentGlobal(g); current != nil {
			at = max(at, current.At+1)
		}
	}
	tx.publishGlobalsAt(s, at)
}

func (tx *txn) publishGlobalsAt(s *structs.Step, at structs.Time) {
	for _, g := range s.Globals() {
		s.Published, g.At = at, at
		switch current := tx.Draft.CurrentGlobal(g); {
		case current == nil || current.Step == 0 || current.Step == g.Step:
			tx.Draft.Put(g)
		case g.After(current):
			tx.Draft.Put(current.AsReplaced(), g)
		default:
			tx.Draft.Put(g.AsReplaced())
		}
	}
}

// migrateGlobals gives rows of their own to the global outputs of a step from format 1, which kept only the last value of each.
func (tx *txn) migrateGlobals(s *structs.Step) {
	// A daemon is left out, since it has no outputs yet when it counts as finished.
	if s.Published == 0 && s.Address == "" && len(s.Globals()) > 0 {
		// A template ends at the same time as its last step, but its outputs must sort after that step's.
		tx.publishGlobalsAt(tx.edit(s.Seq), s.FinishedAt.Add(-time.Duration(s.Depth)))
	}
}

// withdrawGlobals takes back the global outputs of a step.
func (tx *txn) withdrawGlobals(s *structs.Step) {
	if s.Published == 0 {
		return
	}
	for _, g := range s.Globals() {
		if current := tx.Draft.CurrentGlobal(g); current == nil || current.Step != s.Seq {
			tx.Draft.Delete(g.AsReplaced())
		} else if earlier := tx.Draft.ReplacedGlobal(g); earlier == nil {
			tx.Draft.Delete(current)
		} else {
			restored := *earlier
			restored.Replaced = false
			tx.Draft.Delete(earlier)
			tx.Draft.Put(&restored)
		}
	}
	tx.edit(s.Seq).Published = 0
}

func (tx *txn) hasGlobals() bool { return state.First(tx.Draft.Globals(tx.header.ID)) != nil }

// withdrawAhead takes back the global outputs of all steps that a manual retry is going to reset, and reports whether that is done.
// A template is reset only once it has its slot and its locks, and the steps that run before then must not see its old outputs.
func (tx *txn) withdrawAhead(top *structs.Step) bool {
	asReset := forecast{}
	for tx.hasGlobals() {
		s := tx.readFrom(max(top.Reset.Walk, structs.EntrySeq))
		if s == nil {
			break
		}
		top.Reset.Walk = s.Seq + 1
		tx.Work += planning.ReadWork
		if s.Published != 0 && tx.willWithdraw(s, asReset) {
			tx.withdrawGlobals(s)
		}
		if tx.Spent() {
			tx.visitLater(top.Seq)
			return false
		}
	}
	top.Reset.Walk = 0
	return true
}

// willWithdraw reports whether a manual retry is going to take back a step's global outputs.
func (tx *txn) willWithdraw(s *structs.Step, asReset forecast) bool {
	// An earlier attempt is never compared with new parameters, so its outputs go when its retry step is reset.
	if tx.read(structs.TopSeq).Review&structs.ReviewParameters != 0 {
		s = cmp.Or(tx.supersededIn(s), s)
	}
	fate := tx.forecastFate(s, asReset)
	return fate == structs.FateErase || fate == structs.FateReopen
}

// supersededIn returns the outermost retry step in which s is, or lies within, an earlier attempt. It is nil if there is none.
func (tx *txn) supersededIn(s *structs.Step) (retry *structs.Step) {
	for ; s.Parent != 0; s = tx.read(s.Parent) {
		if parent := tx.read(s.Parent); tx.isAttempt(s) && parent.First != s.Seq {
			retry = parent
		}
	}
	return retry
}

// staleReaders returns a check for txn.review, which finds the steps that have read a value which the retry takes back.
// Such a step need not depend on the one that set the value, so it would otherwise be kept.
func (tx *txn) staleReaders(top *structs.Step) func(*structs.Step) eval.Finding {
	asReset := forecast{}
	// stale reports whether any value that some outputs had between two times will be withdrawn.
	stale := func(outputs []*structs.Global, from, to structs.Time) bool {
		for _, g := range outputs {
			for value := range tx.Draft.GlobalsUntil(g, to) {
				tx.Work += planning.ReadWork
				if setter := tx.read(value.Step); setter != nil && tx.willWithdraw(setter, asReset) {
					return true
				}
				if value.At <= from {
					break
				}
			}
		}
		return false
	}
	return func(s *structs.Step) (finding eval.Finding) {
		atStart, atEnd := tx.eval().GlobalsRead(s)
		began := s.StartedAt
		if s.Kind.CountsAsTask() {
			began = max(began, s.RanAt) // A task is rendered when it gets its node.
		}
		switch {
		case stale(atStart, s.StartedAt, began):
			finding.Mark = structs.MarkRestart
		case !s.Mark.Reruns() && stale(atEnd, s.FinishedAt, s.FinishedAt):
			finding.Mark = structs.MarkReopen
		}
		top.Reset.WalkAgain = top.Reset.WalkAgain || finding.Mark != 0
		return finding
	}
}
