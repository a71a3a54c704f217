package process

import (
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
)

const (
	// killTimeout is how long to wait for processes that SIGKILL does not end, such as those of another user.
	killTimeout = 5 * time.Second
	// pollInterval is how often to look for processes that are not children of this one, and so end without notice.
	pollInterval = 20 * time.Millisecond
)

// Tree is a task's main process and everything that it has started.
type Tree struct {
	reaper *Reaper
	pid    int
	marker string
	number uint64 // its place in the order of starts
	// contained is set for a container's process, whose orphans go to its own init.
	contained bool

	exited chan struct{}
	status syscall.WaitStatus // set before exited is closed
	// inGrace is set from Terminate until Kill. Meanwhile the other processes are not killed when the main one exits.
	inGrace atomic.Bool
	// seen has the members found so far, so that they are recognised once they are orphans. The reaper's mu guards it.
	seen          map[identity]bool
	mayHaveStrays bool

	// tethering guards tethers, which are by process group. The map is nil once the tree has ended.
	tethering sync.Mutex
	tethers   map[int]tether
}

// Terminate sends SIGTERM to the whole tree.
func (t *Tree) Terminate() {
	t.inGrace.Store(true)
	t.signal(syscall.SIGTERM)
}

// Kill sends SIGKILL to the whole tree.
func (t *Tree) Kill() {
	t.inGrace.Store(false)
	t.signal(syscall.SIGKILL)
}

// Wait waits for the main process, ends what that leaves behind, and returns its exit code.
func (t *Tree) Wait() int {
	<-t.exited
	t.endLeftovers()
	t.releaseTethers()
	t.forget()
	return t.ExitCode()
}

func (t *Tree) forget() {
	r := t.reaper
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.trees[t.pid] == t { // A newer tree may have the pid by now.
		delete(r.trees, t.pid)
	}
}

// ExitCode is what Wait has returned: the main process's code, or 128+N after signal N.
func (t *Tree) ExitCode() int {
	if t.status.Signaled() {
		return 128 + int(t.status.Signal())
	}
	return t.status.ExitStatus()
}

// MayHaveStrays reports, after Wait, whether a process lives on that may be this task's.
func (t *Tree) MayHaveStrays() bool { return t.mayHaveStrays }

// endLeftovers kills the rest of the tree and waits for it. In the grace period it only waits, by sending signal 0.
func (t *Tree) endLeftovers() {
	var killedAt time.Time
	for {
		if t.contained && !t.inGrace.Load() {
			_ = syscall.Kill(-t.pid, syscall.SIGKILL) // The container's init collects these, and its end kills any others.
			return
		}
		reaped := t.reaper.reaped.Next()
		signal := syscall.SIGKILL
		if t.inGrace.Load() {
			signal = 0
		} else if killedAt.IsZero() {
			killedAt = time.Now()
		}
		alive, strayLeft := t.signal(signal)
		t.mayHaveStrays = alive || strayLeft
		if !alive || (signal != 0 && time.Since(killedAt) > killTimeout) {
			return
		}
		select {
		case <-reaped:
		case <-time.After(pollInterval):
		}
	}
}

// signal sends a signal once to each member. It reports whether there was any, and whether a stray was spared.
func (t *Tree) signal(signal syscall.Signal) (alive, strayLeft bool) {
	roots, strayLeft := t.reaper.rootsOf(t)
	members := withDescendants(roots)
	t.reaper.mu.Lock()
	for _, member := range members {
		t.seen[member.identity] = true
	}
	t.reaper.mu.Unlock()
	for _, member := range members {
		if member.group != t.pid {
			_ = syscall.Kill(member.pid, signal) // It may be gone already.
		}
	}
	groupErr := syscall.Kill(-t.pid, signal)
	return groupErr == nil || len(roots) > 0, strayLeft
}

func (t *Tree) hasExited() bool { return chans.IsClosed(t.exited) }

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
