package process

import (
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// killPatience is how long to wait for leftovers that SIGKILL does not end, such as those of another user.
	killPatience = 5 * time.Second
	// recheckEvery paces the wait for leftovers whose end sends no notice, because they are not our children.
	recheckEvery = 20 * time.Millisecond
)

// Tree is a task's main process and everything that it has started.
type Tree struct {
	reaper *Reaper
	pid    int
	marker string
	number uint64 // its place in the order of starts

	exited chan struct{}
	status syscall.WaitStatus // set before exited is closed
	// inGrace is set from Terminate until Kill. Meanwhile the main process's exit does not cut the others short.
	inGrace atomic.Bool
	// seen are the members found so far, which are thus still known once orphaned. The reaper's mu guards it.
	seen  map[identity]bool
	doubt bool

	tethers tethers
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

// Wait waits for the main process, ends what that leaves behind, and returns its exit code: 128+N after signal N.
func (t *Tree) Wait() int {
	<-t.exited
	t.sweep()
	t.tethers.end()
	r := t.reaper
	r.mu.Lock()
	if r.trees[t.pid] == t {
		delete(r.trees, t.pid)
	}
	r.mu.Unlock()
	if t.status.Signaled() {
		return 128 + int(t.status.Signal())
	}
	return t.status.ExitStatus()
}

// MayHaveStrays reports, after Wait, whether a process lives on that may be this task's.
func (t *Tree) MayHaveStrays() bool { return t.doubt }

func (t *Tree) sweep() {
	var killedAt time.Time
	for {
		t.reaper.mu.Lock()
		reaped := t.reaper.reaped
		t.reaper.mu.Unlock()

		signal := syscall.SIGKILL
		if t.inGrace.Load() {
			signal = 0
		} else if killedAt.IsZero() {
			killedAt = time.Now()
		}
		alive, doubt := t.signal(signal)
		t.doubt = alive || doubt
		if !alive || (signal != 0 && time.Since(killedAt) > killPatience) {
			return
		}
		select {
		case <-reaped:
		case <-time.After(recheckEvery):
		}
	}
}

// signal sends a signal once to each member. It reports whether there was any, and whether a stray was spared.
func (t *Tree) signal(signal syscall.Signal) (alive, doubt bool) {
	roots, doubt := t.reaper.orphansOf(t)
	if !t.hasExited() {
		roots = append(roots, t.pid)
	}
	members := withDescendants(roots)
	t.remember(members)
	for _, member := range members {
		if member.group != t.pid {
			_ = syscall.Kill(member.pid, signal) // it may be gone already
		}
	}
	return syscall.Kill(-t.pid, signal) == nil || len(roots) > 0, doubt
}

func (t *Tree) remember(members []info) {
	t.reaper.mu.Lock()
	defer t.reaper.mu.Unlock()
	for _, member := range members {
		if t.seen == nil {
			t.seen = map[identity]bool{}
		}
		t.seen[member.identity] = true
	}
}

func (t *Tree) hasExited() bool {
	select {
	case <-t.exited:
		return true
	default:
		return false
	}
}
