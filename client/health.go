package client

import (
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirflow/weir/structs/msg"
)

// healthyFor is how long a confirmed heartbeat keeps the node healthy. It is longer than an election.
const healthyFor = 5 * msg.HeartbeatInterval

// These are the reasons for which a node is not healthy.
var (
	errNoSupervisor = errors.New("the node's supervisor has gone")
	errUnregistered = errors.New("the node has not registered yet")
	errSettling     = errors.New("the node is ending tasks that the servers gave up")
	errUnconfirmed  = errors.New("no heartbeat has been confirmed since the node registered")
	errSuperseded   = errors.New("the servers have asked the node to register again")
	errShutDown     = errors.New("the node has shut down")
)

// health records whether the node can take work, and if not, why. Client.Health reports it.
type health struct {
	// ready is closed by the first confirm.
	ready chan struct{}

	mu sync.Mutex
	// problem is nil while the node is registered and takes work.
	problem error
	// confirmed is when a heartbeat was last confirmed, and failure why a later one was not.
	confirmed time.Time
	failure   error
}

// set makes the node unhealthy until the next confirm.
func (h *health) set(problem error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.problem, h.failure = problem, nil
}

func (h *health) confirm() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.confirmed.IsZero() {
		close(h.ready)
	}
	h.problem, h.failure = nil, nil
	h.confirmed = time.Now()
}

func (h *health) noteFailure(failure error) {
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
