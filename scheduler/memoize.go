package scheduler

import "github.com/weirflow/weir/structs"

// recall ends a memoized step that its cache has an answer for, and reports whether the step has ended.
func (tx *txn) recall(s *structs.Step) bool {
	if s.Kind == structs.KindTop || s.Reset != nil || s.Cache != nil {
		return false
	}
	template := tx.eval().Template(s)
	if template.Memoize == nil || tx.isAttempt(s) {
		return false
	}
	if err := tx.eval().Recall(s); err != nil {
		tx.finish(s, structs.PhaseError, err.Error())
		return true
	}
	if !s.Cache.Hit {
		return false
	}
	if s.Kind == structs.KindRetry {
		s.Kind = kindOf(template)
		if s.Kind.Counts() {
			tx.header.Tasks++
		}
	}
	tx.finish(s, structs.PhaseSucceeded, "")
	return true
}

// remember saves the outputs of a memoized step that has succeeded. A cache that cannot take them does not undo that.
func (tx *txn) remember(s *structs.Step) {
	if s.Cache == nil || s.Cache.Hit || s.Ready || tx.ignoresSpec() {
		return
	}
	if cache, err := tx.eval().Remember(s); err != nil {
		addNote(s, "its outputs were not memoized: "+err.Error())
	} else {
		tx.Draft.Put(cache)
	}
}
