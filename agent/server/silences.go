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
	// silenceTick is how often the leader measures the silence of its nodes.
	silenceTick = 500 * time.Millisecond
	// forgetAfter is how long a node that is gone, and has no tasks, stays in the list.
	forgetAfter = 7 * 24 * time.Hour
	// witnessedAbsence is how much of that one leader must have measured itself, since the time of day may have jumped.
	witnessedAbsence = 24 * time.Hour
)

// silences measures how long one leader has not heard from each node. It may measure too little, but never too much.
type silences struct {
	mu     sync.Mutex
	byNode map[structs.NodeID]silence
}

type silence struct {
	registered structs.Index
	length     time.Duration
}

// heard forgets a node's silence, so that the next tick starts it at zero.
func (s *silences) heard(node structs.NodeID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byNode, node)
}

// tick adds the time that has passed to each node's silence, and returns the silences. A new registration starts at zero.
func (s *silences) tick(nodes []*structs.Node, passed time.Duration) []time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	byNode, lengths := make(map[structs.NodeID]silence, len(nodes)), make([]time.Duration, len(nodes))
	for i, node := range nodes {
		if old, known := s.byNode[node.ID]; known && old.registered == node.Registered {
			lengths[i] = old.length + passed
		}
		byNode[node.ID] = silence{registered: node.Registered, length: lengths[i]}
	}
	s.byNode = byNode
	return lengths
}

// watchNodes turns silences into events until the leadership ends. An event that fails to commit is made again at the next tick.
func (s *Server) watchNodes(l *leadership) {
	for l.ctx.Err() == nil {
		began := time.Now()
		_ = pause.For(l.ctx, silenceTick)
		// Time in which this process was frozen does not count, since it could not have heard anybody.
		passed := min(time.Since(began), 2*silenceTick)

		view := s.store.View()
		nodes := slices.Collect(state.All[*structs.Node](view.Reader))
		var writes []msg.Write
		for i, length := range l.silences.tick(nodes, passed) {
			if event := s.eventForSilence(view, nodes[i], length); event != nil {
				writes = append(writes, msg.Write{Event: event})
			}
		}
		if len(writes) > 0 {
			_, _ = l.inbox.submit(l.ctx, writes...)
		}
	}
}

// eventForSilence returns the event that a silence of this length calls for, or nil.
func (s *Server) eventForSilence(view *state.View, node *structs.Node, length time.Duration) msg.Event {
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
	case node.Tasks == 0 && time.Since(node.Since.Std()) > forgetAfter && length >= max(s.config.LostAfter, witnessedAbsence):
		return msg.PurgeEvent{Node: string(node.ID)}
	}
	event.For = length
	if node.Status != structs.NodeLost && length >= s.config.LostAfter && (node.Status != structs.NodeLeft || node.Tasks > 0) {
		s.log.Warn("a node is lost", "name", node.Name, "tasks", node.Tasks)
		event.Lost = true
		return event
	}
	// Any other silence matters only when it makes another lease lapse.
	for allocation := range view.Allocations(node.ID) {
		if lapse := allocation.LapsesAfter(); lapse > node.Silence && lapse <= length {
			return event
		}
	}
	return nil
}
