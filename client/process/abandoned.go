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

// info is a row of the system's process table.
type info struct {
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

// KillAbandoned kills the trees that a dead reaper left, given their markers and such handles as it had recorded.
// A pid alone is never trusted.
func KillAbandoned(markers, handles []string) {
	entries := map[string]bool{}
	for _, marker := range markers {
		entries[markerEntry(marker)] = true
	}
	isMarked := func(entry string) bool { return entries[entry] }
	groups := map[int]bool{}
	for start := time.Now(); time.Since(start) < killPatience; time.Sleep(recheckEvery) {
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
			// A group's leader vouches for the members that have no marker.
			groups[process.pid] = process.pid == process.group
			_ = syscall.Kill(process.pid, syscall.SIGKILL) // it may be gone already
		}
	}
}
