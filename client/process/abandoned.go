package process

import (
	"fmt"
	"slices"
	"syscall"
	"time"
)

// identity tells a process from any other that has had its pid since the machine started.
type identity struct {
	pid   int
	start uint64
}

type tableRow struct {
	identity
	parent int
	group  int
	zombie bool
}

func (i identity) handle() string { return fmt.Sprintf("%d/%d/%s", i.pid, i.start, BootID()) }

// Handle names the main process for KillAbandoned. It is empty if the process is gone.
func (t *Tree) Handle() string {
	if process, ok := inspect(t.pid); ok && !t.hasExited() {
		return process.handle()
	}
	return ""
}

// KillAbandoned kills the trees that a dead reaper left, given their markers and any handles that it recorded.
// It never trusts a pid alone, which another process may have by now.
func KillAbandoned(markers, handles []string) {
	markerEntries := map[string]bool{}
	for _, marker := range markers {
		markerEntries[markerEntry(marker)] = true
	}
	isMarked := func(entry string) bool { return markerEntries[entry] }
	groups := map[int]bool{} // the process groups that belong to the trees
	for start := time.Now(); time.Since(start) < killTimeout; time.Sleep(pollInterval) {
		table := allProcesses()
		for _, process := range table {
			if slices.Contains(handles, process.handle()) {
				groups[process.pid] = true
			}
		}
		var roots []int
		for _, process := range table {
			if !process.zombie && (groups[process.group] || slices.ContainsFunc(environmentOf(process.pid), isMarked)) {
				roots = append(roots, process.pid)
			}
		}
		if len(roots) == 0 {
			return
		}
		for _, process := range withDescendants(roots) {
			// If this process leads a group, the next round also finds those members that have no marker.
			groups[process.pid] = process.pid == process.group
			_ = syscall.Kill(process.pid, syscall.SIGKILL) // It may be gone already.
		}
	}
}
