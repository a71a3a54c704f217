// Package checks finds out what keeps a node from working. A Monitor runs the checks, and says when its list of problems changes.
//
// Nothing announces that a disk has filled or an engine has gone, so the checks run on timers, and also at once when a start has failed.
package checks

import (
	"context"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	// A problem is over once its check has passed for a while. That time doubles with each relapse, so that a node at a threshold does not flap.
	shortestCalm, longestCalm = 2 * time.Second, 32 * time.Second
	// relapseWithin is how soon after its end a problem must return to count as a relapse.
	relapseWithin = time.Minute
	// answerTimeout bounds a wait for the checks, of which one may hang.
	answerTimeout = time.Second
	// hungAfter is how long a check may take before that is a problem in itself.
	hungAfter = 30 * time.Second
	// causeBytes bounds a cause, which may quote an engine.
	causeBytes = 512
)

// Check tests one part of a node.
type Check struct {
	Part structs.NodePart
	// Every is the pause between two runs while the part is well. An unwell part is checked every second.
	Every time.Duration
	// Run returns nil if the part is well. With thorough it leaves out no test for being costly.
	Run func(ctx context.Context, thorough bool) *structs.NodeProblem
	// Hung, if set, is the problem while a run does not return.
	Hung *structs.NodeProblem
}

// Monitor keeps a node's problems. It is safe for concurrent use.
type Monitor struct {
	logger  hclog.Logger
	changed chan struct{}
	// asks has a channel for each check. The check runs at once for each value, and closes that afterwards.
	asks []chan chan struct{}

	mu    sync.Mutex
	parts map[structs.NodePart]*part
}

// part is the state of one part's health.
type part struct {
	problem *structs.NodeProblem
	// passedAt is the first of the passes since the last failure, and healedAt the end of the last problem.
	passedAt, healedAt time.Time
	calm               time.Duration
}

// Start runs the checks until ctx ends. It returns once each has run, so that the node's first registration has their findings.
func Start(ctx context.Context, logger hclog.Logger, checks ...Check) *Monitor {
	m := &Monitor{logger: logger, changed: make(chan struct{}, 1), parts: map[structs.NodePart]*part{}}
	for _, name := range structs.NodeParts {
		m.parts[name] = &part{}
	}
	for _, check := range checks {
		asks := make(chan chan struct{}, 1)
		m.asks = append(m.asks, asks)
		go m.repeat(ctx, check, asks)
	}
	m.CheckNow(ctx)
	return m
}

func (m *Monitor) repeat(ctx context.Context, check Check, asks <-chan chan struct{}) {
	for unwell := false; ; {
		pause := check.Every
		if unwell {
			pause = time.Second
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
			unwell = m.run(ctx, check, unwell)
		case done := <-asks:
			unwell = m.run(ctx, check, true)
			close(done)
		}
	}
}

// run runs a check once, and reports whether its part then has a problem.
func (m *Monitor) run(ctx context.Context, check Check, thorough bool) (unwell bool) {
	if check.Hung != nil {
		defer time.AfterFunc(hungAfter, func() { m.record(check.Part, check.Hung, time.Now()) }).Stop()
	}
	found := check.Run(ctx, thorough)
	return ctx.Err() == nil && m.record(check.Part, found, time.Now())
}

// CheckNow runs every check thoroughly, and waits a short while for them.
func (m *Monitor) CheckNow(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var running []chan struct{}
	for _, asks := range m.asks {
		done := make(chan struct{})
		// A check that has yet to take the last ask hangs, and is not worth waiting for.
		if asked := chans.Offer(asks, done); asked {
			running = append(running, done)
		}
	}
	for _, done := range running {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// record takes what a check has found, which may be nil, and reports whether its part now has a problem.
func (m *Monitor) record(name structs.NodePart, found *structs.NodeProblem, now time.Time) (unwell bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.parts[name]
	switch {
	case found != nil:
		if p.problem == nil && now.Sub(p.healedAt) < relapseWithin {
			p.calm = min(2*p.calm, longestCalm)
		} else if p.problem == nil {
			p.calm = shortestCalm
		}
		p.passedAt = time.Time{}
		m.set(name, found)
	case p.problem == nil:
		return false
	case p.passedAt.IsZero():
		p.passedAt = now
	case now.Sub(p.passedAt) >= p.calm:
		p.healedAt = now
		m.set(name, nil)
	}
	return p.problem != nil
}

// Set gives a part that has no Check its problem, or with nil ends that.
func (m *Monitor) Set(name structs.NodePart, problem *structs.NodeProblem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.set(name, problem)
}

// set keeps the first wording of a problem for as long as its remedy stays the same, since each change costs the servers a write.
func (m *Monitor) set(name structs.NodePart, problem *structs.NodeProblem) {
	p := m.parts[name]
	switch {
	case problem != nil && (p.problem == nil || p.problem.Remedy != problem.Remedy):
		p.problem = new(*problem)
		p.problem.Part, p.problem.Cause = name, limits.Shorten(problem.Cause, causeBytes)
		m.logger.Warn("the node is unhealthy: "+p.problem.Cause, "part", name, "remedy", problem.Remedy)
	case problem == nil && p.problem != nil:
		p.problem = nil
		m.logger.Info("the node has recovered", "part", name)
	default:
		return
	}
	chans.Offer(m.changed, struct{}{})
}

// Problems returns the present problems.
func (m *Monitor) Problems() (problems []structs.NodeProblem) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range structs.NodeParts {
		if problem := m.parts[name].problem; problem != nil {
			problems = append(problems, *problem)
		}
	}
	return problems
}

// Changed has a value whenever the problems have changed since the last one was taken.
func (m *Monitor) Changed() <-chan struct{} { return m.changed }
