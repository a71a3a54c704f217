package supervisor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/structs"
)

// After an upgrade, the supervisors of earlier binaries finish their tasks beside the one that takes the new tasks.
// The agent talks only to the new one, which acts as the agent of its predecessors: it passes orders down and reports up.
//
// No allocation starts twice. A predecessor obeys only the last caller to greet it, so once it has answered a survey,
// all that it will ever run is in that answer or in its ledger. Its successor reads both before it takes any order.
// A result stays in the predecessor's ledger until the servers have it, and that ledger is emptied only when the
// successor's own has all its allocations. Nothing else is stored, so the links are made anew for every agent.

// orderTimeout keeps a frozen predecessor with a full socket from holding up the whole node. It then gets no more orders
// on this link, which ends when it wakes. The next link gives it the open orders again.
const orderTimeout = time.Second

// predecessor is a link to a retiring supervisor.
type predecessor struct {
	dir  datadir.Slot
	conn *proto.Conn
	// ctx is cancelled when the link ends.
	ctx    context.Context
	cancel context.CancelFunc
	// running, reports and ledger are what the predecessor had when the link was made.
	running []structs.AllocationID
	reports []structs.AllocationReport
	ledger  *ledger.Ledger
}

// linkPredecessors retires the supervisors of some slots, and finds out what they have. It returns all the links or none.
func (s *supervisor) linkPredecessors(slots []int) (links []*predecessor, err error) {
	for _, slot := range slots {
		p := &predecessor{dir: datadir.Slot{Root: s.dir.Root, Number: slot}}
		p.conn, err = proto.Attach(p.dir.Socket(), retirement)
		if err == nil {
			p.ctx, p.cancel = context.WithCancel(context.Background())
			links = append(links, p)
			err = p.survey()
		}
		if err != nil {
			unlink(links...)
			return nil, fmt.Errorf("taking over from the node's earlier supervisor: %w", err)
		}
	}
	return links, nil
}

// survey asks a predecessor what it runs, and then reads its ledger.
func (p *predecessor) survey() (err error) {
	p.conn.Send(&proto.Orders{Survey: true})
	for news := new(proto.News); !news.Surveyed; {
		if news, err = p.conn.Receive(); err != nil {
			return err
		}
		p.running = news.Running
		p.reports = append(p.reports, news.Reports...)
	}
	p.ledger, err = ledger.Read(p.dir.Journal())
	// A journal that is being written can look damaged for an instant.
	if errors.Is(err, journal.ErrCorrupt) {
		p.ledger, err = ledger.Read(p.dir.Journal())
	}
	return err
}

func unlink(links ...*predecessor) {
	for _, p := range links {
		p.cancel()
		p.conn.Close()
	}
}

// replacePredecessors replaces the links, and with them all that is inherited. The caller holds mu.
func (s *supervisor) replacePredecessors(links []*predecessor) {
	unlink(s.predecessors...)
	s.predecessors = links
	s.inherited = map[structs.AllocationID]*inherited{}
	for _, p := range links {
		s.ledger.Adopt(p.ledger.Notes(math.MaxInt)...)
		for _, id := range p.running {
			s.inherit(p, id)
		}
		s.relayReports(p, p.reports)
		for _, r := range p.ledger.Unconfirmed() {
			if i := s.inherited[r.Report.ID]; i != nil {
				i.namespace = r.Namespace
			}
		}
		p.running, p.reports, p.ledger = nil, nil, nil
		go s.follow(p)
	}
	if !s.status.Retiring {
		s.releaseEndedTurns()
	}
	s.releaseIdlePredecessors()
}

// follow passes on a predecessor's reports until the link ends.
func (s *supervisor) follow(p *predecessor) {
	for p.ctx.Err() == nil {
		news, err := p.conn.Receive()
		s.mu.Lock()
		if linked := p.ctx.Err() == nil; linked && err == nil {
			s.relayReports(p, news.Reports)
			if slices.ContainsFunc(news.Reports, hasEnded) {
				s.releaseEndedTurns()
			}
		} else if linked {
			// The predecessor has died. Only an agent can start another in its place, which it does when it connects again.
			s.dropAgent()
			unlink(p)
			s.finishIfIdle()
		}
		s.mu.Unlock()
	}
}

// tellPredecessors gives all of them the same orders. The caller holds mu.
func (s *supervisor) tellPredecessors(orders *proto.Orders) {
	for _, p := range s.predecessors {
		p.conn.SendWithin(orderTimeout, orders)
	}
}

// releaseIdlePredecessors lets those exit that have nothing left to run or to report. The caller holds mu.
func (s *supervisor) releaseIdlePredecessors() {
	busy := map[*predecessor]bool{}
	for _, i := range s.inherited {
		busy[i.from] = true
	}
	if len(busy) == len(s.predecessors) {
		return
	}
	for _, p := range s.predecessors {
		if !busy[p] {
			unlink(p)
			s.inBackground(func() { s.warnIf(s.clearLedger(p.dir), "cannot empty the journal of an earlier supervisor") })
		}
	}
	s.predecessors = slices.DeleteFunc(s.predecessors, func(p *predecessor) bool { return !busy[p] })
	s.agent.tell(func(news *proto.News) {
		news.Supervisors = s.supervisors()
		news.WantsRenewals = new(s.wantsRenewals())
	})
}

// clearLedger empties a predecessor's ledger, once that has exited and this supervisor's own ledger is on disk.
func (s *supervisor) clearLedger(dir datadir.Slot) error {
	lock, err := takeLock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := s.ledger.Sync(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.status.Retiring {
		return nil // This supervisor's own successor may have used the slot since.
	}
	return ledger.Clear(dir.Journal(), !s.options.Ephemeral)
}

// supervisors describes this one, and then its predecessors. The caller holds mu.
func (s *supervisor) supervisors() []structs.Supervisor {
	all := []structs.Supervisor{s.status.Describe()}
	for _, p := range s.predecessors {
		all = append(all, p.conn.Status.Describe())
	}
	return all
}

// The rest of this file tracks the allocations that predecessors have. The caller of every method from here on holds mu.

// inherited is an allocation of a predecessor's, until the servers have its end.
type inherited struct {
	from      *predecessor
	report    structs.AllocationReport
	namespace string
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

// stopInherited tells the predecessor that runs a task to stop it.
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
