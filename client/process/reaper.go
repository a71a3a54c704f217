// Package process starts a task's process, and ends it together with everything that it started.
// Start with Reaper.Start and Tree.Wait.
//
// Each task leads a process group. On Linux this process is also a subreaper: a process whose parent dies becomes
// its child, so nothing escapes by leaving the group. Such an orphan is traced to its task by its group, or by the
// marker in its environment. An orphan that has neither is a stray, and dies with the last task that could have started it.
// When a task leaves no orphan, all this costs one small read.
package process

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"sync"
	"syscall"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
)

// MarkerVariable is the environment variable that marks all of a task's processes.
const MarkerVariable = "WEIR_TASK_MARKER"

// OOMScore is the oom_score_adj of every task. It is the highest, so the kernel kills tasks, largest first, before the agent or its supervisor.
const OOMScore = 1000

var oomScore = strconv.Itoa(OOMScore)

type Command struct {
	Path string
	Argv []string
	Env  []string
	Dir  string
	// Files become standard input, output and error. None may be one of this process's own three.
	Files []uintptr
	// Marker is unique to the task, across all agents and for all time. A process in a PID namespace needs none, as it leaves no orphans here.
	Marker     string
	Privileges Privileges
	// Cgroup, if set, is the folder of the cgroup of version 2 to start in.
	Cgroup *os.File
	// KeepsCapabilities passes on those that this process has in its user namespace. It is for the operator's own programs, and needs CanConfine.
	KeepsCapabilities bool
	// Confinement is set for a process of a container. It needs CanConfine.
	Confinement *Confinement

	init *initOptions
}

func (c Command) isContained() bool { return c.Confinement != nil || c.init != nil }

// Reaper starts processes and waits for them. It collects every child of this process,
// so there can be only one, and os/exec cannot be used beside it.
type Reaper struct {
	// starting is read-locked from a fork until its tree is in trees. A child that is not there while this is locked is an orphan.
	starting sync.RWMutex
	// started wakes reap, which sleeps while there are no children.
	started  chan struct{}
	adopting sync.Mutex
	// reaped is notified whenever an orphan is collected.
	reaped chans.Broadcast

	mu      sync.Mutex
	starts  uint64        // how many trees have been started
	trees   map[int]*Tree // by the pid of the main process, until Wait returns
	orphans map[int]*orphan
}

// NewReaper makes this process the reaper of all its descendants.
func NewReaper() (*Reaper, error) {
	if err := becomeSubreaper(); err != nil {
		return nil, fmt.Errorf("becoming a subreaper: %w", err)
	}
	prepareSpawn()
	r := &Reaper{
		started: make(chan struct{}, 1),
		trees:   map[int]*Tree{},
		orphans: map[int]*orphan{},
	}
	go r.reap()
	return r, nil
}

// Start starts a process from the calling thread, whose namespaces and root it inherits.
func (r *Reaper) Start(command Command) (*Tree, error) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	withholdCapabilities()
	if err := command.Privileges.restrictThread(); err != nil {
		return nil, &RestrictError{err}
	}
	if command.Marker != "" {
		command.Env = append([]string{markerEntry(command.Marker)}, command.Env...)
	}
	// A script that was just written cannot be run while a fork made meanwhile has it open, which lasts until that fork's exec.
	for backoff := time.Millisecond; ; backoff *= 2 {
		tree, err := r.fork(command)
		if !errors.Is(err, syscall.ETXTBSY) || backoff > time.Second {
			return tree, err
		}
		time.Sleep(backoff)
	}
}

func (r *Reaper) fork(command Command) (*Tree, error) {
	r.starting.RLock()
	defer r.starting.RUnlock()
	pid, err := spawn(command)
	if err != nil {
		return nil, err
	}
	r.mu.Lock()
	r.starts++
	tree := &Tree{reaper: r, pid: pid, marker: command.Marker, number: r.starts, exited: make(chan struct{}), seen: map[identity]bool{}, tethers: map[int]tether{}}
	tree.contained = command.isContained()
	r.trees[pid] = tree
	r.mu.Unlock()
	chans.Offer(r.started, struct{}{})
	return tree, nil
}

func markerEntry(marker string) string { return MarkerVariable + "=" + marker }

// reap collects the exit status of every child, for as long as this process lives.
func (r *Reaper) reap() {
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		switch {
		case errors.Is(err, syscall.ECHILD):
			<-r.started
		case err == nil:
			r.collect(pid, status)
		}
	}
}

func (r *Reaper) collect(pid int, status syscall.WaitStatus) {
	tree := r.treeOf(pid)
	r.mu.Lock()
	defer r.mu.Unlock()
	if tree != nil {
		tree.status = status
		close(tree.exited)
		return
	}
	delete(r.orphans, pid)
	r.reaped.Notify()
}

// treeOf returns the tree whose main process is the child pid, or nil if that child is an orphan.
func (r *Reaper) treeOf(pid int) *Tree {
	find := func() *Tree {
		r.mu.Lock()
		defer r.mu.Unlock()
		if tree := r.trees[pid]; tree != nil && !tree.hasExited() {
			return tree
		}
		return nil
	}
	if tree := find(); tree != nil {
		return tree
	}
	// The child may come from a fork that has not listed its tree yet.
	r.starting.Lock()
	defer r.starting.Unlock()
	return find()
}
