package supervisor

import (
	"sync"
)

// notice wakes all who wait for something that happens again and again. The zero value is ready.
type notice struct {
	mu    sync.Mutex
	given chan struct{}
}

// next returns a channel that the next give closes.
func (n *notice) next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.given == nil {
		n.given = make(chan struct{})
	}
	return n.given
}

func (n *notice) give() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.given != nil {
		close(n.given)
		n.given = nil
	}
}
