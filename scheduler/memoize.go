package scheduler

import "github.com/weirflow/weir/structs"

// finishFromCache ends a step with memoize if its cache has the outputs, and reports whether the step has ended.
func (tx *txn) finishFromCache(s *structs.Step) bool {
	if s.Kind == structs.KindTop || s.Reset != nil || s.Cache != nil {
		return false
	}
	template := tx.eval().Template(s)
	if template.Memoize == nil || tx.isAttempt(s) {
		return false
	}
	if err := tx.eval().ReadCache(s); err != nil {
		tx.finishWithError(s, err)
		return true
	}
	if !s.Cache.Hit {
		return false
	}
	tx.caches.NoteHit(tx.header.Namespace, s.Cache)
	// There will be no attempts, so a retry step is shown as its template.
	if s.Kind == structs.KindRetry {
		s.Kind = kindOf(template)
		tx.countTask(s, 1)
	}
	tx.finish(s, structs.PhaseSucceeded, "")
	return true
}

// saveToCache saves the outputs of a step with memoize that has succeeded. If the cache cannot take them, the step still succeeds.
func (tx *txn) saveToCache(s *structs.Step) {
	if s.Cache == nil || s.Cache.Hit || s.Ready || tx.ignoresSpec() {
		return
	}
	configMap, text, err := tx.eval().CacheEntry(s)
	if err == nil {
		err = tx.caches.Save(configMap, s.Cache.Key, text)
	}
	if err != nil {
		addNote(s, "its outputs were not memoized: "+err.Error())
	}
}
