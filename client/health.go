package client

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirflow/weir/structs/msg"
)

// healthyFor is how long a confirmed heartbeat vouches for the node. It rides out an election.
const healthyFor = 5 * msg.HeartbeatInterval

var (
	errNoSupervisor = errors.New("the node's supervisor has gone")
	errShutDown     = errors.New("the node has shut down")
)

// health is whether the node is ready, and else why not.
type health struct {
	mu      sync.Mutex
	problem error
	// confirmed is when the last heartbeat was, and failure why any since then was not.
	confirmed time.Time
	failure   error
}

// set makes the node unready until the next confirm.
func (h *health) set(problem error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.problem, h.failure = problem, nil
}

func (h *health) confirm() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.problem, h.failure, h.confirmed = nil, nil, time.Now()
}

func (h *health) missed(failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = failure
}

func (h *health) check() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	problem := h.problem
	if age := time.Since(h.confirmed); problem == nil && age > healthyFor {
		problem = fmt.Errorf("no heartbeat has been confirmed for %s", age.Round(time.Second))
	}
	if problem != nil && h.failure != nil {
		return fmt.Errorf("%w: %w", problem, h.failure)
	}
	return problem
}
