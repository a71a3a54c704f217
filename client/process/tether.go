package process

import "sync"

// mostTethers bounds the open files that one tree can cost.
const mostTethers = 16

// tethers are those of one tree, by process group.
type tethers struct {
	mu     sync.Mutex
	groups map[int]tether
	// over is set once the tree has ended.
	over bool
}

// Tether makes the tree's present process groups die with this process, even if that is killed.
// A later call takes in the groups made since.
func (t *Tree) Tether() error {
	// The main group comes first, for the search takes time.
	if err := t.tethers.add(t.pid); err != nil {
		return err
	}
	roots, _ := t.reaper.orphansOf(t)
	if !t.hasExited() {
		roots = append(roots, t.pid)
	}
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
	if _, has := ts.groups[group]; has || ts.over || len(ts.groups) == mostTethers {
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

func (ts *tethers) end() {
	ts.mu.Lock()
	ts.over = true
	ts.mu.Unlock()
	ts.keepOnly(nil)
}
