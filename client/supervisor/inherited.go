package supervisor

import (
	"context"
	"slices"

	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
)

// The caller of every method in this file holds mu.

// inherited is an allocation of a predecessor's, until the servers have its end.
type inherited struct {
	from   *predecessor
	report structs.AllocationReport
	// ctx is cancelled when the task ends, or the link does.
	ctx    context.Context
	cancel context.CancelFunc
}

func hasEnded(report structs.AllocationReport) bool { return report.End != nil }

// inherit returns an inherited allocation, and adds it if it is new.
func (s *supervisor) inherit(from *predecessor, id structs.AllocationID) *inherited {
	if s.inherited[id] == nil {
		i := &inherited{from: from, report: structs.AllocationReport{ID: id}}
		i.ctx, i.cancel = context.WithCancel(from.ctx)
		s.inherited[id] = i
	}
	return s.inherited[id]
}

// relayReports notes a predecessor's reports and passes them on to the agent.
func (s *supervisor) relayReports(from *predecessor, reports []structs.AllocationReport) {
	for _, report := range reports {
		i := s.inherit(from, report.ID)
		i.report = report
		s.report(report)
		if hasEnded(report) {
			i.cancel()
		}
	}
}

// runningElsewhere returns the inherited allocations that have not ended.
func (s *supervisor) runningElsewhere() (ids []structs.AllocationID) {
	for id, i := range s.inherited {
		if !hasEnded(i.report) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *supervisor) stopInherited(i *inherited) {
	if hasEnded(i.report) {
		return
	}
	// The order carries no task, so that it can never start one.
	i.from.conn.SendWithin(orderTimeout, &proto.Orders{Allocations: []*structs.Allocation{{ID: i.report.ID, Stop: true}}})
	if turn := s.turns[i.report.ID]; turn != nil {
		turn.Stop()
	}
}

// dropInherited forgets those of the allocations that have ended.
func (s *supervisor) dropInherited(ids []structs.AllocationID) {
	for _, id := range ids {
		if i := s.inherited[id]; i != nil && hasEnded(i.report) {
			delete(s.inherited, id)
		}
	}
	s.releaseIdlePredecessors()
}

// holdTurns keeps new tasks away from the host paths of inherited ones. Only the servers' orders say which paths those are.
// An agent's first batch has all open orders, so this must come before any task of a batch is started.
func (s *supervisor) holdTurns(orders []*structs.Allocation) {
	for _, order := range orders {
		i := s.inherited[order.ID]
		if i == nil || hasEnded(i.report) || order.Task == nil || s.turns[order.ID] != nil {
			continue
		}
		if turn := s.drivers.HoldTurn(order, i.report.Driver, i.from.dir); turn != nil {
			s.turns[order.ID] = turn
		}
	}
}

// releaseEndedTurns releases the turns of the inherited tasks that have ended.
// A predecessor may hold such turns too, from the time when it had predecessors of its own.
func (s *supervisor) releaseEndedTurns() {
	running := s.runningElsewhere()
	s.releaseTurnsExcept(running)
	s.tellPredecessors(&proto.Orders{KeepTurns: true, TurnsOf: running})
}

func (s *supervisor) releaseTurnsExcept(running []structs.AllocationID) {
	for id, turn := range s.turns {
		if !slices.Contains(running, id) {
			delete(s.turns, id)
			go turn.Release()
		}
	}
}
