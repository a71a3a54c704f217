package server

import (
	"sync"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// delivery is the writes of one call. Their outcomes may come from several plans.
type delivery struct {
	writes   []msg.Write
	outcomes []msg.Outcome
	// counted is how much of the inbox's limit it takes.
	counted int
	err     error
	done    chan struct{}
}

// inbox holds the writes that wait for one term's loop, in order of arrival.
type inbox struct {
	arrived chan struct{}

	mu         sync.Mutex
	deliveries []*delivery
	// writes are those of deliveries that have no outcome yet.
	writes  []msg.Write
	counted int
	closed  error
}

func newInbox() *inbox { return &inbox{arrived: make(chan struct{}, 1)} }

// fromNode tells the writes that a full inbox still takes. They end work rather than add to it,
// and each node waits for an answer before it sends more.
func fromNode(write msg.Write) bool {
	switch write.Event.(type) {
	case msg.RegisterEvent, msg.LeaveEvent, msg.SilenceEvent, msg.ReportEvent, msg.CleanedEvent:
		return true
	}
	return false
}

// add queues one or more writes.
func (b *inbox) add(writes []msg.Write) (*delivery, error) {
	d := &delivery{writes: writes, done: make(chan struct{})}
	for _, write := range writes {
		if !fromNode(write) {
			d.counted++
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed != nil {
		return nil, b.closed
	}
	if err := limits.InboxWrites.Check("the number of waiting writes", b.counted+d.counted); err != nil {
		return nil, msg.Errorf(msg.CodeOverloaded, "%v; try again shortly", err)
	}
	b.counted += d.counted
	b.deliveries = append(b.deliveries, d)
	b.writes = append(b.writes, writes...)
	signal(b.arrived)
	return d, nil
}

// waiting returns the writes that have no outcome yet. They stay until they are answered.
func (b *inbox) waiting() []msg.Write {
	b.mu.Lock()
	defer b.mu.Unlock()
	select {
	case <-b.arrived:
	default:
	}
	return b.writes[:len(b.writes):len(b.writes)]
}

func (b *inbox) length() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.writes)
}

// answer gives the first writes their outcomes.
func (b *inbox) answer(outcomes []msg.Outcome) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for len(outcomes) > 0 {
		d := b.deliveries[0]
		n := min(len(outcomes), len(d.writes)-len(d.outcomes))
		d.outcomes, outcomes = append(d.outcomes, outcomes[:n]...), outcomes[n:]
		b.dropWrites(n)
		if len(d.outcomes) == len(d.writes) {
			b.finishFirst(nil)
		}
	}
}

// close fails every delivery, now and later: with err those that hold any of the first n writes, and the rest with others.
func (b *inbox) close(n int, err, others error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed != nil {
		return
	}
	b.closed = others
	b.failFirst(n, err)
	b.failFirst(len(b.writes), others)
}

// refuse fails the deliveries that hold any of the first n writes.
func (b *inbox) refuse(n int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.failFirst(n, err)
}

func (b *inbox) failFirst(n int, err error) {
	for n > 0 {
		d := b.deliveries[0]
		left := len(d.writes) - len(d.outcomes)
		n -= left
		b.dropWrites(left)
		b.finishFirst(err)
	}
}

// dropWrites also clears them, since an idle inbox must not keep a large file alive.
func (b *inbox) dropWrites(n int) {
	clear(b.writes[:n])
	b.writes = b.writes[n:]
}

func (b *inbox) finishFirst(err error) {
	d := b.deliveries[0]
	b.deliveries[0], b.deliveries = nil, b.deliveries[1:]
	b.counted -= d.counted
	d.err = err
	close(d.done)
}
