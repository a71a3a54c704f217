package client

import (
	"context"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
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
	retry := heartbeatRetry
	lastConfirmed := time.Now()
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
			if time.Since(lastConfirmed) > heartbeatTimeout {
				chans.Offer(r.reconnected, struct{}{})
			}
			confirmed = true
			retry = heartbeatRetry
			lastConfirmed = time.Now()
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
	request := &msg.HeartbeatRequest{Node: r.node.ID, Registered: r.index, Problems: r.Problems()}
	reply, err := callWithin(ctx, heartbeatTimeout, transport.NodeHeartbeat, r.servers, request)
	if err == nil && reply.WantsHealth {
		r.outbox.addHealth()
	}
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
	// killAfter says for each leased task how long after latest it must be dead.
	killAfter map[structs.AllocationID]time.Duration
}

// add notes the leases among some orders, until remove.
func (r *renewals) add(orders []*structs.Allocation) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, a := range orders {
		if a.LapsesAfter() != 0 {
			// isOverdue is asked only once in each pingEvery.
			r.killAfter[a.ID] = max(a.Task.Lease, a.Task.Lease+a.Task.Grace-pingEvery)
		}
	}
}

func (r *renewals) remove(ended []structs.AllocationID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, id := range ended {
		delete(r.killAfter, id)
	}
}

// isOverdue reports whether a leased task may still run, though its lease and its grace are over.
func (r *renewals) isOverdue() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	silence := time.Duration(machine.Now() - r.latest)
	for _, killAfter := range r.killAfter {
		if r.wanted && r.latest != 0 && silence >= killAfter {
			return true
		}
	}
	return false
}

func (r *renewals) confirm(sent machine.Instant) { r.update(func() { r.latest = max(r.latest, sent) }) }

func (r *renewals) want(wanted bool) { r.update(func() { r.wanted = wanted }) }

// update applies a change, and then sends the latest renewal if the supervisor wants it.
func (r *renewals) update(change func()) {
	r.mu.Lock()
	change()
	wanted, latest := r.wanted, r.latest
	r.mu.Unlock()
	if wanted && latest != 0 {
		r.send(&proto.Orders{Renew: latest})
	}
}
