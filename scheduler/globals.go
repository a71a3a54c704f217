package scheduler

import (
	"cmp"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// A global output has one row for its value, and one for each value that it had before. When a retry resets a step,
// the step's rows go, and the latest of those that are left is the value again.

// publish makes the outputs with a globalName the workflow's.
func (tx *txn) publish(s *structs.Step) {
	at := tx.Now
	for _, g := range s.Globals() {
		// Many steps may end in one plan, and a new leader's clock may be behind.
		if current := tx.Draft.CurrentGlobal(g); current != nil {
			at = max(at, current.At+1)
		}
	}
	tx.publishAt(s, at)
}

func (tx *txn) publishAt(s *structs.Step, at structs.Time) {
	for _, g := range s.Globals() {
		s.Published, g.At = at, at
		switch current := tx.Draft.CurrentGlobal(g); {
		case current == nil || current.Step == 0 || current.Step == g.Step:
			tx.Draft.Put(g)
		case g.After(current):
			tx.Draft.Put(current.AsReplaced())
			tx.Draft.Put(g)
		default:
			tx.Draft.Put(g.AsReplaced())
		}
	}
}

// republish gives rows of their own to the global outputs of a step from format 1, which kept only the last value of each.
func (tx *txn) republish(s *structs.Step) {
	// A daemon has no outputs yet when it counts as finished.
	if s.Published == 0 && s.Address == "" && len(s.Globals()) > 0 {
		// A template ends in the same plan as its last step, and after it.
		tx.publishAt(tx.edit(s.Seq), s.FinishedAt.Add(-time.Duration(s.Depth)))
	}
}

// withdraw takes back the global outputs of a step.
func (tx *txn) withdraw(s *structs.Step) {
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

// withdrawAhead takes back the global outputs of the steps that a retry is going to reset, and reports whether that is done.
// A template is reset only once it has its slot and its locks, and the steps that run before then must not see them.
func (tx *txn) withdrawAhead(top *structs.Step) bool {
	willWithdraw := tx.forecastWithdrawal(top)
	for tx.hasGlobals() {
		s := state.First(tx.Draft.Steps(tx.header.ID, max(top.Reset.Walk, structs.EntrySeq)))
		if s == nil {
			break
		}
		top.Reset.Walk, tx.Work = s.Seq+1, tx.Work+planning.ReadWork
		if s.Published != 0 && willWithdraw(s) {
			tx.withdraw(s)
		}
		if tx.yield(top, true) {
			return false
		}
	}
	top.Reset.Walk = 0
	return true
}

func (tx *txn) hasGlobals() bool { return state.First(tx.Draft.Globals(tx.header.ID)) != nil }

// forecastWithdrawal returns a function that tells whether a retry is going to take back a step's global outputs.
func (tx *txn) forecastWithdrawal(top *structs.Step) func(*structs.Step) bool {
	fateOf := tx.forecast()
	return func(s *structs.Step) bool {
		// An earlier attempt is never compared with new parameters, so its outputs go when its retry step is reset.
		if top.Review&structs.ReviewParameters != 0 {
			s = cmp.Or(tx.retriedSince(s), s)
		}
		fate := fateOf(s)
		return fate == structs.FateErase || fate == structs.FateReopen
	}
}

// staleReaders returns a judge that finds the steps which have read a value that the retry takes back.
// Such a step need not follow the one that set it, so the fates alone would keep it.
func (tx *txn) staleReaders(top *structs.Step) func(*structs.Step) eval.Finding {
	willWithdraw := tx.forecastWithdrawal(top)
	// stale reports whether any value that the outputs had between two instants will be withdrawn.
	stale := func(read []*structs.Global, from, to structs.Time) bool {
		for _, g := range read {
			for value := range tx.Draft.GlobalsUntil(g, to) {
				tx.Work += planning.ReadWork
				if setter := tx.read(value.Step); setter != nil && willWithdraw(setter) {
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
		if s.Kind.Counts() {
			began = max(began, s.RanAt) // a task is rendered when it gets its node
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

// retriedSince returns the outermost retry step of which s is, or is part of, an earlier attempt, or nil.
func (tx *txn) retriedSince(s *structs.Step) (retry *structs.Step) {
	for ; s.Parent != 0; s = tx.read(s.Parent) {
		if parent := tx.read(s.Parent); tx.isAttempt(s) && parent.First != s.Seq {
			retry = parent
		}
	}
	return retry
}
