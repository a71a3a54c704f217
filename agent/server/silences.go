package server

import (
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// watchTick is how often the leader looks at its nodes' clocks.
	watchTick = 500 * time.Millisecond
	// forgetAfter is how long a node that is gone, and has no tasks, stays in the list.
	forgetAfter = 7 * 24 * time.Hour
)

// silences counts how long one leader has not heard from each node. It may count too little, never too much.
type silences struct {
	mu     sync.Mutex
	clocks map[structs.NodeID]*silence
}

type silence struct {
	registered structs.Index
	length     time.Duration
	// heard is set if a heartbeat has come since the last tick.
	heard bool
}

func (s *silences) heard(node structs.NodeID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if clock := s.clocks[node]; clock != nil {
		clock.heard = true
	}
}

// tick lets some time pass, and returns each node's silence. The clock of a new registration starts at zero.
func (s *silences) tick(nodes []*structs.Node, passed time.Duration) []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	clocks, lengths := make(map[structs.NodeID]*silence, len(nodes)), make([]time.Duration, len(nodes))
	for i, node := range nodes {
		if old := s.clocks[node.ID]; old != nil && !old.heard && old.registered == node.Registered {
			lengths[i] = old.length + passed
		}
		clocks[node.ID] = &silence{registered: node.Registered, length: lengths[i]}
	}
	s.clocks = clocks
	return lengths
}

// watchNodes turns silences into events until the term ends. One that is not committed comes up again at the next tick.
func (s *Server) watchNodes(t *term) {
	for t.life.Err() == nil {
		began := time.Now()
		_ = pause.For(t.life, watchTick)
		// While the leader itself stood still, it could not have heard anybody.
		passed := min(time.Since(began), 2*watchTick)

		view := s.store.View()
		nodes := slices.Collect(state.All[*structs.Node](view.Reader))
		var writes []msg.Write
		for i, length := range t.silences.tick(nodes, passed) {
			if event := s.consequence(view, nodes[i], length); event != nil {
				writes = append(writes, msg.Write{Event: event})
			}
		}
		if len(writes) > 0 {
			_, _ = t.write(t.life, writes...)
		}
	}
}

// consequence returns what a node's silence calls for, if anything.
func (s *Server) consequence(view *state.View, node *structs.Node, length time.Duration) msg.Event {
	event := msg.SilenceEvent{Node: node.ID, Registered: node.Registered}
	switch {
	case length < s.config.DisconnectAfter:
		return nil
	case node.Connected():
		// A heartbeat may yet renew its leases before this is committed, so the event claims no length of silence.
		s.log.Warn("a node is disconnected", "name", node.Name, "tasks", node.Tasks)
		return event
	case view.Cluster().Paused, node.Purging:
		return nil
	case node.Tasks == 0 && time.Since(node.Since.Std()) > forgetAfter && length >= s.config.LostAfter:
		return msg.PurgeEvent{Node: string(node.ID)}
	}
	event.For = length
	if node.Status != structs.NodeLost && length >= s.config.LostAfter && (node.Status != structs.NodeLeft || node.Tasks > 0) {
		s.log.Warn("a node is lost", "name", node.Name, "tasks", node.Tasks)
		event.Lost = true
		return event
	}
	for allocation := range view.Allocations(node.ID) {
		if lapse := allocation.LapsesAfter(); lapse > node.Silence && lapse <= length {
			return event
		}
	}
	return nil
}
