package process

import "slices"

// orphan is a child of this process that some task left behind.
type orphan struct {
	// owner is nil for a stray.
	owner *Tree
	// starts is how many tasks had started when it was first seen. It belongs to one of those.
	starts uint64
}

// adoptRounds bounds the chase of processes that fork and exit as fast as they are found.
const adoptRounds = 16

// adopt finds the orphans that are new, and their owners.
func (r *Reaper) adopt() {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	// An orphan may fork and exit while it is being looked at, so look again until nothing is new.
	for found, round := true, 0; found && round < adoptRounds; round++ {
		found = false
		for _, pid := range adoptedChildren() {
			if !r.isKnown(pid) && r.ledBy(pid) == nil {
				r.trace(pid)
				found = true
			}
		}
	}
}

func (r *Reaper) isKnown(pid int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.orphans[pid] != nil || r.trees[pid] != nil
}

func (r *Reaper) trace(pid int) {
	environment := environmentOf(pid)
	r.mu.Lock()
	defer r.mu.Unlock()
	// Under the lock, so that an orphan which is listed here is sure to be struck off when it is collected.
	process, ok := inspect(pid)
	if !ok {
		return
	}
	found := &orphan{starts: r.starts}
	for _, tree := range r.trees {
		if tree.pid == process.group || tree.seen[process.identity] || slices.Contains(environment, markerEntry(tree.marker)) {
			found.owner = tree
		}
	}
	r.orphans[pid] = found
}

// orphansOf returns the orphans that must die with the tree, and whether any stray is left that may be its own.
func (r *Reaper) orphansOf(tree *Tree) (pids []int, doubt bool) {
	r.adopt()
	r.mu.Lock()
	defer r.mu.Unlock()
	for pid, found := range r.orphans {
		if found.owner == nil && tree.number <= found.starts {
			if r.anotherRuns(tree, found.starts) {
				doubt = true
				continue
			}
			found.owner = tree
		}
		if found.owner == tree {
			pids = append(pids, pid)
		}
	}
	return pids, doubt
}

// anotherRuns reports whether any of the first so many tasks, other than this one, still runs.
func (r *Reaper) anotherRuns(tree *Tree, first uint64) bool {
	for _, other := range r.trees {
		if other != tree && other.number <= first && !other.hasExited() {
			return true
		}
	}
	return false
}

// withDescendants returns those of the processes that exist, and all that descend from them.
func withDescendants(pids []int) []info {
	var found []info
	visited := map[int]bool{}
	for len(pids) > 0 {
		pid := pids[0]
		pids = pids[1:]
		if process, ok := inspect(pid); ok && !visited[pid] {
			visited[pid] = true
			found = append(found, process)
			pids = append(pids, childrenOf(pid)...)
		}
	}
	return found
}

// scanChildren finds a process's children the slow way.
func scanChildren(parent int) []int {
	var pids []int
	for _, process := range allProcesses() {
		if process.parent == parent {
			pids = append(pids, process.pid)
		}
	}
	return pids
}
