package scheduler

import "github.com/weirflow/weir/structs"

// recall ends a memoized step that its cache has an answer for, and reports whether the step has ended.
func (r *run) recall(s *structs.Step) bool {
	if s.Kind == structs.KindTop || s.Reset != nil || s.Cache != nil {
		return false
	}
	template := r.eval().Template(s)
	if template.Memoize == nil || r.isAttempt(s) {
		return false
	}
	if err := r.eval().Recall(s); err != nil {
		r.finish(s, structs.PhaseError, err.Error())
		return true
	}
	if !s.Cache.Hit {
		return false
	}
	if s.Kind == structs.KindRetry {
		s.Kind = kindOf(template)
		if s.Kind.Counts() {
			r.header.Tasks++
		}
	}
	r.finish(s, structs.PhaseSucceeded, "")
	return true
}

// remember saves the outputs of a memoized step that has succeeded. A cache that cannot take them does not undo that.
func (r *run) remember(s *structs.Step) {
	if s.Cache == nil || s.Cache.Hit || s.Ready || r.wrecked() {
		return
	}
	if cache, err := r.eval().Remember(s); err != nil {
		addNote(s, "its outputs were not memoized: "+err.Error())
	} else {
		r.Draft.Put(cache)
	}
}
