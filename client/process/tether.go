package process

import "sync"

// maxTethers bounds the open files that one tree can cost.
const maxTethers = 16

// tethers has a tether for each process group of a tree. A tether kills its group when this process dies.
type tethers struct {
	mu     sync.Mutex
	groups map[int]tether
	// closed is set once the tree has ended.
	closed bool
}

// Tether makes the tree's present process groups die with this process, even if that is killed.
// A later call adds the groups that have been made since.
func (t *Tree) Tether() error {
	// The main group comes first, because finding the others takes time.
	if err := t.tethers.add(t.pid); err != nil {
		return err
	}
	roots, _ := t.reaper.rootsOf(t)
	groups := map[int]bool{t.pid: true}
	for _, member := range withDescendants(roots) {
		groups[member.group] = true
	}
	t.tethers.keepOnly(groups)
	for group := range groups {
		if err := t.tethers.add(group); err != nil {
			return err
		}
	}
	return nil
}

func (ts *tethers) add(group int) error {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	if _, has := ts.groups[group]; has || ts.closed || len(ts.groups) == maxTethers {
		return nil
	}
	tied, err := newTether(group)
	if err != nil {
		return err
	}
	if ts.groups == nil {
		ts.groups = map[int]tether{}
	}
	ts.groups[group] = tied
	return nil
}

// keepOnly releases the tethers of all other groups.
func (ts *tethers) keepOnly(groups map[int]bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	for group, tied := range ts.groups {
		if !groups[group] {
			tied.release()
			delete(ts.groups, group)
		}
	}
}

func (ts *tethers) close() {
	ts.mu.Lock()
	ts.closed = true
	ts.mu.Unlock()
	ts.keepOnly(nil)
}
