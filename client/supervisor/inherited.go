package supervisor

import (
	"context"
	"slices"
	"time"

	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Unless it says otherwise, the caller of every method here holds mu.

// orphanedLogWait paces the readers of a log whose supervisor has gone.
const orphanedLogWait = 250 * time.Millisecond

// inherited is an allocation of a predecessor's, until the servers have its end.
type inherited struct {
	from   *predecessor
	report structs.AllocationReport
	// ctx ends with the task, or with the link.
	ctx    context.Context
	cancel context.CancelFunc
}

func hasEnded(report structs.AllocationReport) bool { return report.End != nil }

func (s *supervisor) inherit(from *predecessor, id structs.AllocationID) *inherited {
	if s.inherited[id] == nil {
		i := &inherited{from: from, report: structs.AllocationReport{ID: id}}
		i.ctx, i.cancel = context.WithCancel(from.ctx)
		s.inherited[id] = i
	}
	return s.inherited[id]
}

func (s *supervisor) hear(from *predecessor, reports []structs.AllocationReport) {
	for _, report := range reports {
		i := s.inherit(from, report.ID)
		i.report = report
		s.pass(&ledger.Record{Report: report})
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

// stopInherited gives no task with its order, so that nothing can come of it but a stop.
func (s *supervisor) stopInherited(i *inherited) {
	if hasEnded(i.report) {
		return
	}
	i.from.send(&proto.Orders{Allocations: []*structs.Allocation{{ID: i.report.ID, Stop: true}}})
	if turn, held := s.turns[i.report.ID]; held {
		turn.Stop()
	}
}

// confirmInherited moves allocations whose ends the servers have to this supervisor's journal.
func (s *supervisor) confirmInherited(ids []structs.AllocationID) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id structs.AllocationID) bool { return s.inherited[id] == nil })
	if len(ids) > 0 {
		s.ledger.Confirm(ids)
		s.tellPredecessors(&proto.Orders{Confirmed: ids})
		s.dropInherited(ids)
		s.wantSweep()
	}
}

// forgetInherited follows a clean-up, so that the next link does not bring the allocations back.
func (s *supervisor) forgetInherited(ids []structs.AllocationID) {
	if len(s.predecessors) > 0 && len(ids) > 0 {
		s.tellPredecessors(&proto.Orders{Cleanups: []*structs.Cleanup{{Allocations: ids}}})
		s.dropInherited(ids)
	}
}

func (s *supervisor) dropInherited(ids []structs.AllocationID) {
	for _, id := range ids {
		if i := s.inherited[id]; i != nil && hasEnded(i.report) {
			delete(s.inherited, id)
		}
	}
	s.releaseFinished()
}

// holdTurns keeps new raw_exec tasks from the paths of inherited ones. Only the servers' orders say which those are,
// and the first that an agent passes on has all that are open, so this comes before any of them is obeyed.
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

// shareTurns gives back the turns of the inherited tasks that have ended.
// A predecessor may have held some too, from the time when it took the new tasks.
func (s *supervisor) shareTurns() {
	running := s.runningElsewhere()
	s.keepTurns(running)
	s.tellPredecessors(&proto.Orders{KeepTurns: true, TurnsOf: running})
}

func (s *supervisor) keepTurns(running []structs.AllocationID) {
	for id, turn := range s.turns {
		if !slices.Contains(running, id) {
			delete(s.turns, id)
			go turn.Release()
		}
	}
}

// readAnyLogs is called without mu. It leaves the log of an inherited task to the supervisor that knows when it grows.
func (s *supervisor) readAnyLogs(caller *proto.Wire, request *msg.LogsRequest) (*msg.LogsReply, error) {
	s.mu.Lock()
	i := s.inherited[request.Allocation]
	s.mu.Unlock()
	if i == nil {
		return s.readLogs(caller, request)
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = caller.Read(make([]byte, 1)) // returns when the caller hangs up
		cancel()
	}()
	if answer, err := askOnce(ctx, i.from.dir, &proto.Hello{Logs: request}); err == nil {
		return answer.Logs, nil
	}
	// It has gone. The files are still there, and the caller's next request finds out who has the task now.
	brief := *request
	brief.Wait = min(request.Wait, orphanedLogWait)
	return s.readLogs(caller, &brief)
}
