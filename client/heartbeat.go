package client

import (
	"context"
	"sync"
	"time"

	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// heartbeatTimeout is longer than the interval, so calls to slow servers overlap.
	heartbeatTimeout = 3 * msg.HeartbeatInterval
	// heartbeatRetry is the pause after the first of a run of failures. It doubles up to the interval.
	heartbeatRetry = msg.HeartbeatInterval / 16
)

// beat is the outcome of one heartbeat.
type beat struct {
	sent    machine.Instant
	current bool
	// incomplete is set if the servers have the registration without the node's abilities.
	incomplete bool
	err        error
}

// heartbeat returns when ctx ends or the registration no longer stands, and reports whether it was ever confirmed.
func (r *registration) heartbeat(ctx context.Context) bool {
	var calls sync.WaitGroup
	defer calls.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()

	beats := make(chan beat)
	trouble := r.newTrouble("cannot send a heartbeat")
	next, retry := time.NewTimer(0), heartbeatRetry
	defer next.Stop()
	for heard, confirmed := time.Now(), false; ; {
		select {
		case <-ctx.Done():
			return confirmed
		case <-next.C:
			next.Reset(msg.HeartbeatInterval)
			calls.Go(func() { r.beatOnce(ctx, beats) })
		case b := <-beats:
			switch {
			case ctx.Err() != nil:
			case b.err != nil:
				trouble.note(b.err)
				r.health.missed(trouble.explain(b.err))
				if retry < msg.HeartbeatInterval {
					next.Reset(retry)
					retry *= 2
				}
			case !b.current:
				r.logger.Info("the servers have asked the node to register again")
				r.health.set(errSuperseded)
				return confirmed
			case b.incomplete:
				r.renewals.confirm(b.sent)
				r.logger.Info("the servers have been upgraded, so the node registers again with its abilities")
				return confirmed
			default:
				if time.Since(heard) > heartbeatTimeout {
					chans.Offer(r.regained, struct{}{})
				}
				heard, confirmed, retry = time.Now(), true, heartbeatRetry
				trouble.clear()
				r.confirm(b.sent)
			}
		}
	}
}

func (r *registration) beatOnce(ctx context.Context, beats chan<- beat) {
	sent := machine.Now()
	reply, err := callWithin(ctx, heartbeatTimeout, transport.NodeHeartbeat, r.servers, &msg.HeartbeatRequest{Node: r.node.ID, Registered: r.index})
	select {
	case beats <- beat{sent: sent, current: err == nil && reply.Current, incomplete: err == nil && reply.LacksAbilities, err: err}:
	case <-ctx.Done():
	}
}

func (r *registration) confirm(sent machine.Instant) {
	r.renewals.confirm(sent)
	r.worked.Store(true)
	if !r.settling {
		r.health.confirm()
		r.markReady()
	}
}
