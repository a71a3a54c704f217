package client

import (
	"sync"

	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/supervisor/proto"
)

// renewals passes confirmed heartbeats on to the supervisor, for as long as that has a task with a lease.
type renewals struct {
	send func(*proto.Orders)

	mu     sync.Mutex
	wanted bool
	// latest is the sending of the last confirmed heartbeat, or zero.
	latest machine.Instant
}

func (r *renewals) confirm(sent machine.Instant) {
	r.update(func() { r.latest = max(r.latest, sent) })
}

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
