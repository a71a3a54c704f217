package rawexec

import (
	"fmt"
	"slices"
)

// A daemon keeps its turn until the steps around it have ended. A node does not know which those are,
// and takes them to be all of the daemon's workflow.

// isServing reports whether a turn is that of a daemon which nothing has stopped.
func (a *turn) isServing() bool {
	select {
	case <-a.daemon:
		return false
	default:
		return a.daemon != nil
	}
}

// heldBy says what of a turn's a daemon has.
func (a *turn) heldBy(daemon *turn) string {
	if path, ok := a.overlap(daemon); ok {
		return fmt.Sprintf("%s, which the daemon %s holds", path, daemon.name)
	}
	return fmt.Sprintf("%s and the one turn for tasks of several containers, which the daemon %s holds", a.paths[0], daemon.name)
}

// refuseDeadlocked refuses the latest turn that waits for a daemon which waits for it, and reports whether there was one.
func (t *turns) refuseDeadlocked() bool {
	awaited := map[*turn]map[*turn]bool{}
	for _, held := range t.held {
		if held.isServing() {
			awaited[held] = t.awaitedBy(held)
		}
	}
	for i, wanted := range slices.Backward(t.waiting) {
		for daemon, turns := range awaited {
			if turns[wanted] && wanted.clashes(daemon) {
				t.waiting = slices.Delete(t.waiting, i, i+1)
				wanted.answer <- fmt.Errorf("the task needs %s, and that is not stopped while the task waits: "+
					"raw_exec gives a path to one task at a time, so use another path, or the exec driver", wanted.heldBy(daemon))
				return true
			}
		}
	}
	return false
}

// awaitedBy returns the turns, held and wanted, that a holder waits for, however indirectly.
func (t *turns) awaitedBy(holder *turn) map[*turn]bool {
	awaited := map[*turn]bool{}
	for next := []*turn{holder}; len(next) > 0; next = next[1:] {
		for _, other := range t.obstacles(next[0]) {
			if !awaited[other] {
				awaited[other], next = true, append(next, other)
			}
		}
	}
	return awaited
}

// obstacles returns the turns that a held one waits for before it is given back, or a wanted one before it is given.
func (t *turns) obstacles(a *turn) (found []*turn) {
	if t.held[a.owner] == a {
		for _, wanted := range t.waiting {
			if wanted.owner == a.owner || (wanted.workflow == a.workflow && a.isServing()) {
				found = append(found, wanted)
			}
		}
		return found
	}
	for _, held := range t.held {
		if a.clashes(held) {
			found = append(found, held)
		}
	}
	if t.held[a.owner] != nil {
		return found
	}
	for _, ahead := range t.waiting[:slices.Index(t.waiting, a)] {
		if a.clashes(ahead) && t.daemonBefore(ahead) == nil {
			found = append(found, ahead)
		}
	}
	return found
}
