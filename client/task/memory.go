package task

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/structs"
)

// Tasks start much faster than they take their memory, so a burst of them could exhaust the node before any figure shows it.
// Each task therefore counts as taking startAllowance until it has run for growthTime, and the next waits until that much is spare.
// A short task gives its allowance back when it ends, so short tasks are not slowed.

const (
	startAllowance = 64 << 20
	growthTime     = time.Second
	// sampleFor is how long one reading of the memory serves.
	sampleFor = 100 * time.Millisecond
	// declineAfter is how long the pressure must last before the waiting tasks go back to the servers, for other nodes.
	declineAfter = 2 * time.Second
	// mostDeclines is how often that happens to one task. Then it waits where it is, since the other nodes are evidently no better.
	mostDeclines = 3
)

var errLowMemory = errors.New("the node is low on memory")

// memoryGate holds starts back while memory is short.
type memoryGate struct {
	read func() machine.Memory
	// turn lets only the first of the waiting tasks look at the memory. freed wakes it.
	turn, freed chan struct{}
	waiting     atomic.Int64

	mu      sync.Mutex
	sample  machine.Memory
	sampled time.Time
	// lowSince is when the present pressure was first seen, or zero.
	lowSince time.Time
	// growing counts the tasks that have an allowance, and working the admitted ones that will end by themselves.
	growing, working int64
}

func newMemoryGate() *memoryGate {
	return &memoryGate{read: machine.ReadMemory, turn: make(chan struct{}, 1), freed: make(chan struct{}, 1)}
}

// admission is a task's leave to start.
type admission struct {
	// release must be called when the task has ended.
	release func()
	// kills is machine.Memory.Kills from before its start.
	kills int64
}

// mayDecline reports whether a task may go back to the servers for want of memory.
// Those of `weir run` would end it as Error, and so would those of the first release, which name no namespace.
func mayDecline(a *structs.Allocation, settings *Settings) bool {
	return !settings.Local && a.Namespace != "" && (a.FailedStarts == nil || a.FailedStarts.Declines < mostDeclines)
}

// awaitMemory returns once the task may start. The error is errLowMemory if it should be handed back instead.
func (t *Task) awaitMemory() error {
	g := t.runner.memory
	if t.spec.Request != nil || (g.waiting.Load() == 0 && g.admit(t)) {
		return nil
	}
	g.waiting.Add(1)
	defer g.waiting.Add(-1)
	t.reportWait(t.containers[0], "waiting for the node to have memory to spare")
	defer t.reportWait(t.containers[0], "")
	select {
	case g.turn <- struct{}{}:
		defer func() { <-g.turn }()
	case <-t.ctx.Done():
		return t.ctx.Err()
	}
	for {
		if admitted := g.admit(t); admitted {
			return nil
		}
		if t.mayDecline && g.lowFor() > declineAfter {
			return errLowMemory
		}
		select {
		case <-g.freed:
		case <-time.After(sampleFor):
		case <-t.ctx.Done():
			return t.ctx.Err()
		}
	}
}

// admit gives a task its admission if there is memory for it. It also does so if no other task works, since waiting could then be for ever.
func (g *memoryGate) admit(t *Task) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.refresh()
	// An engine's containers are outside the agent's cgroup.
	if grows := !t.driver.UsesEngine() || !g.sample.OfCgroup; grows && g.sample.Spare() < g.growing*startAllowance && g.working+g.growing > 0 {
		return false
	}
	var works int64 = 1
	if t.spec.Daemon {
		works = 0
	}
	g.growing, g.working = g.growing+1, g.working+works
	grown := time.AfterFunc(growthTime, func() { g.give(1, 0) })
	t.admission = admission{kills: g.sample.Kills, release: func() {
		if early := grown.Stop(); early {
			g.give(1, 0)
		}
		g.give(0, works)
	}}
	return true
}

// give takes tasks out of the counts.
func (g *memoryGate) give(growing, working int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.growing, g.working = g.growing-growing, g.working-working
	chans.Offer(g.freed, struct{}{})
}

// refresh reads the memory again if the last reading is old. The caller holds mu.
func (g *memoryGate) refresh() {
	age := time.Since(g.sampled)
	if age < sampleFor {
		return
	}
	g.sample, g.sampled = g.read(), time.Now()
	if g.sample.Spare() >= 0 {
		g.lowSince = time.Time{}
	} else if g.lowSince.IsZero() || age > declineAfter {
		g.lowSince = g.sampled
	}
}

func (g *memoryGate) lowFor() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.lowSince.IsZero() {
		return 0
	}
	return g.sampled.Sub(g.lowSince)
}

// releaseMemory is for a task that has ended.
func (t *Task) releaseMemory() {
	if t.admission.release != nil {
		t.admission.release()
	}
}

// wasOOMKilled reports whether a container died of a SIGKILL that Weir did not send, after the kernel had killed something for want of memory.
// The kernel names its victims only in its log, so this is the most that can be known of a task without a cgroup of its own.
func (t *Task) wasOOMKilled(c *container) bool {
	const killed = 128 + 9
	return *c.state.ExitCode == killed && !c.stopped && !t.driver.UsesEngine() && t.runner.memory.read().Kills > t.admission.kills
}
