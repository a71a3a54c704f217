package client

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// heartbeatTimeout is longer than the interval, so calls to slow servers overlap.
	heartbeatTimeout = 3 * msg.HeartbeatInterval
	// heartbeatRetry is the pause after the first of a run of failures. It doubles up to the interval.
	heartbeatRetry = msg.HeartbeatInterval / 16
)

// heartbeat is the outcome of one call.
type heartbeat struct {
	sent  machine.Instant
	reply *msg.HeartbeatReply
	err   error
}

// sendHeartbeats returns when ctx ends or the registration no longer stands, and reports whether any was confirmed.
func (r *registration) sendHeartbeats(ctx context.Context) (confirmed bool) {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	outcomes := make(chan heartbeat)
	failures := r.newRetrier("cannot send a heartbeat")
	retry, heard := heartbeatRetry, time.Now()
	next := time.NewTimer(0)
	defer next.Stop()
	for {
		var beat heartbeat
		select {
		case beat = <-outcomes:
		case <-ctx.Done():
		case <-next.C:
			next.Reset(msg.HeartbeatInterval)
			calls.Go(func() { r.sendHeartbeat(ctx, outcomes) })
			continue
		}
		switch {
		case ctx.Err() != nil:
			return confirmed
		case beat.err != nil:
			failures.log(beat.err)
			r.health.noteFailure(failures.wrap(beat.err))
			if retry < msg.HeartbeatInterval {
				next.Reset(retry)
				retry *= 2
			}
		case !beat.reply.Current:
			r.logger.Info("the servers have asked the node to register again")
			r.health.set(errSuperseded)
			return confirmed
		case beat.reply.LacksAbilities:
			r.renewals.confirm(beat.sent)
			r.logger.Info("the servers have been upgraded, so the node registers again with its abilities")
			return confirmed
		default:
			if time.Since(heard) > heartbeatTimeout {
				chans.Offer(r.reconnected, struct{}{})
			}
			confirmed = true
			retry, heard = heartbeatRetry, time.Now()
			failures.reset()
			r.renewals.confirm(beat.sent)
			r.worked.Store(true)
			if !r.settling {
				r.health.confirm()
			}
		}
	}
}

func (r *registration) sendHeartbeat(ctx context.Context, outcomes chan<- heartbeat) {
	sent := machine.Now()
	reply, err := callWithin(ctx, heartbeatTimeout, transport.NodeHeartbeat, r.servers, &msg.HeartbeatRequest{Node: r.node.ID, Registered: r.index})
	select {
	case outcomes <- heartbeat{sent, reply, err}:
	case <-ctx.Done():
	}
}

// renewals passes confirmed heartbeats on to the supervisor, for as long as that has a task with a lease.
type renewals struct {
	send func(*proto.Orders)

	mu     sync.Mutex
	wanted bool
	// latest is when the last confirmed heartbeat was sent, or zero.
	latest machine.Instant
}

func (r *renewals) confirm(sent machine.Instant) { r.update(func() { r.latest = max(r.latest, sent) }) }

func (r *renewals) want(wanted bool) { r.update(func() { r.wanted = wanted }) }

func (r *renewals) update(change func()) {
	r.mu.Lock()
	change()
	wanted, latest := r.wanted, r.latest
	r.mu.Unlock()
	if wanted && latest != 0 {
		r.send(&proto.Orders{Renew: latest})
	}
}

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

// health is the state behind Client.Health.
type health struct {
	// ready is closed by the first confirm.
	ready chan struct{}

	mu      sync.Mutex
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
