package process

import "slices"

// This file finds the orphans among this process's children, and works out which task's tree each belongs to.

// orphan is a child of this process that some task left behind.
type orphan struct {
	// owner is nil for a stray, whose task is not known.
	owner *Tree
	// starts is how many tasks had started when it was first seen. It belongs to one of those.
	starts uint64
}

// maxScans bounds the search for processes that fork and exit as fast as they are found.
const maxScans = 16

// adopt records the orphans that are new.
func (r *Reaper) adopt() {
	r.adopting.Lock()
	defer r.adopting.Unlock()
	// An orphan may fork and exit while it is being looked at, so look again until nothing is new.
	for found, round := true, 0; found && round < maxScans; round++ {
		found = false
		for _, pid := range adoptedChildren() {
			if !r.isKnown(pid) && r.treeOf(pid) == nil {
				r.addOrphan(pid)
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

// addOrphan records an orphan, with its owner if that can be found.
func (r *Reaper) addOrphan(pid int) {
	environment := environmentOf(pid)
	r.mu.Lock()
	defer r.mu.Unlock()
	// Inspecting under the lock makes sure that collect runs later, and so removes the orphan that is added here.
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

// rootsOf returns the tree's main process if it still runs, and the orphans that must die with it.
// strayLeft is set if it leaves out a stray that may belong either to this tree or to another that still runs.
func (r *Reaper) rootsOf(tree *Tree) (pids []int, strayLeft bool) {
	r.adopt()
	r.mu.Lock()
	defer r.mu.Unlock()
	for pid, found := range r.orphans {
		if found.owner == nil && !tree.contained && tree.number <= found.starts {
			if r.anotherRuns(tree, found.starts) {
				strayLeft = true
				continue
			}
			found.owner = tree
		}
		if found.owner == tree {
			pids = append(pids, pid)
		}
	}
	if !tree.hasExited() {
		pids = append(pids, tree.pid)
	}
	return pids, strayLeft
}

// anotherRuns reports whether another tree still runs, among those numbered up to last.
func (r *Reaper) anotherRuns(tree *Tree, last uint64) bool {
	for _, other := range r.trees {
		if other != tree && !other.contained && other.number <= last && !other.hasExited() {
			return true
		}
	}
	return false
}

// withDescendants returns those of the processes that exist, and all that descend from them.
func withDescendants(pids []int) []tableRow {
	var found []tableRow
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

// scanChildren finds a process's children by reading the whole process table, which is slow.
func scanChildren(parent int) []int {
	var pids []int
	for _, process := range allProcesses() {
		if process.parent == parent {
			pids = append(pids, process.pid)
		}
	}
	return pids
}
