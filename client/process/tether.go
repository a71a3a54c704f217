package process

// maxTethers bounds the open files that one tree can cost.
const maxTethers = 16

// Tether makes the tree's present process groups die with this process, even if that is killed.
// A later call adds the groups that have been made since.
func (t *Tree) Tether() error {
	t.tethering.Lock()
	defer t.tethering.Unlock()
	// The main group comes first, because finding the others takes time.
	if err := t.tetherGroup(t.pid); err != nil {
		return err
	}
	roots, _ := t.reaper.rootsOf(t)
	groups := map[int]bool{t.pid: true}
	for _, member := range withDescendants(roots) {
		groups[member.group] = true
	}
	for group, tied := range t.tethers {
		if !groups[group] {
			tied.release()
			delete(t.tethers, group)
		}
	}
	for group := range groups {
		if err := t.tetherGroup(group); err != nil {
			return err
		}
	}
	return nil
}

func (t *Tree) tetherGroup(group int) error {
	if _, has := t.tethers[group]; has || t.tethers == nil || len(t.tethers) == maxTethers {
		return nil
	}
	tied, err := newTether(group)
	if err == nil {
		t.tethers[group] = tied
	}
	return err
}

// releaseTethers is for a tree that has ended.
func (t *Tree) releaseTethers() {
	t.tethering.Lock()
	defer t.tethering.Unlock()
	for _, tied := range t.tethers {
		tied.release()
	}
	t.tethers = nil
}
