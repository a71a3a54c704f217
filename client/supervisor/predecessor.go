package supervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/journal"
	"github.com/weirflow/weir/structs"
)

// After an upgrade, the supervisors of earlier binaries finish their tasks beside the one that takes the new ones.
// That one is the agent's only partner, and plays the agent to its predecessors: it passes orders down and reports up.
//
// No allocation starts twice. A predecessor obeys only the last caller to greet it, so once it has answered a survey,
// all that it will ever run is in that answer or in its journal. Its successor reads both before it takes any order.
// A result stays in the predecessor's journal until the servers have it, and that journal is emptied only when the
// successor's own has all its allocations. Nothing else is kept, so every new agent's hello makes the links anew.

// orderPatience bounds the wait for a predecessor that has stopped reading its orders.
const orderPatience = time.Second

// predecessor is a link to a retiring supervisor.
type predecessor struct {
	dir  datadir.Slot
	conn *Conn
	// ctx ends with the link.
	ctx    context.Context
	cancel context.CancelFunc
	// running, reports and known are what it had when the link was made.
	running []structs.AllocationID
	reports []structs.AllocationReport
	known   *ledger.Ledger
}

// linkAll retires the supervisors of some slots, and finds out what they have. It returns all the links or none.
func (s *supervisor) linkAll(slots []int) (links []*predecessor, _ error) {
	for _, slot := range slots {
		p, err := link(datadir.Slot{Root: s.dir.Root, Number: slot})
		if err != nil {
			unlink(links...)
			return nil, fmt.Errorf("taking over from the node's earlier supervisor: %w", err)
		}
		links = append(links, p)
	}
	return links, nil
}

func link(dir datadir.Slot) (*predecessor, error) {
	conn, err := attachTo(dir, retirement())
	if err != nil {
		return nil, err
	}
	p := &predecessor{dir: dir, conn: conn}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	if err := p.survey(); err != nil {
		unlink(p)
		return nil, err
	}
	return p, nil
}

func (p *predecessor) survey() (err error) {
	p.conn.Send(&proto.Orders{Survey: true})
	for news := new(proto.News); !news.Surveyed; {
		news, err = p.conn.Receive()
		if err != nil {
			return err
		}
		p.running, p.reports = news.Running, append(p.reports, news.Reports...)
	}
	// A journal that is being written can look damaged for an instant.
	p.known, err = ledger.Read(p.dir.Journal())
	if errors.Is(err, journal.ErrCorrupt) {
		p.known, err = ledger.Read(p.dir.Journal())
	}
	return err
}

// send gives orders, unless the predecessor is frozen and its socket is full, which would hold up the whole node.
// Then it gets no more on this link, which ends when it wakes. The next link gives it the open orders again.
func (p *predecessor) send(orders *proto.Orders) {
	_ = p.conn.wire.SetWriteDeadline(time.Now().Add(orderPatience)) // if it is closed, Send fails too
	p.conn.Send(orders)
}

func unlink(links ...*predecessor) {
	for _, p := range links {
		p.cancel()
		p.conn.Close()
	}
}

// succeed replaces the links, and with them all that is inherited. The caller holds mu.
func (s *supervisor) succeed(links []*predecessor) {
	unlink(s.predecessors...)
	s.predecessors, s.inherited = links, map[structs.AllocationID]*inherited{}
	for _, p := range links {
		s.ledger.Adopt(p.known)
		for _, id := range p.running {
			s.inherit(p, id)
		}
		s.hear(p, p.reports)
		p.running, p.reports, p.known = nil, nil, nil
		go s.follow(p)
	}
	if !s.status.Retiring {
		s.shareTurns()
	}
	s.releaseFinished()
}

// follow passes on a predecessor's reports until the link ends.
func (s *supervisor) follow(p *predecessor) {
	for linked := true; linked; {
		news, err := p.conn.Receive()
		s.mu.Lock()
		linked = err == nil && p.ctx.Err() == nil
		switch {
		case linked:
			s.hear(p, news.Reports)
			if slices.ContainsFunc(news.Reports, hasEnded) {
				s.shareTurns()
			}
		case p.ctx.Err() == nil:
			// Only an agent can start another in its place, which it does when it connects again.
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
		p.send(orders)
	}
}

// releaseFinished lets the predecessors exit that have nothing left to run or to report. The caller holds mu.
func (s *supervisor) releaseFinished() {
	busy := map[*predecessor]bool{}
	for _, i := range s.inherited {
		busy[i.from] = true
	}
	if len(busy) == len(s.predecessors) {
		return
	}
	var staying []*predecessor
	for _, p := range s.predecessors {
		if busy[p] {
			staying = append(staying, p)
			continue
		}
		unlink(p)
		s.chore(func() {
			if err := s.vacate(p.dir); err != nil {
				s.logger.Warn("cannot empty the journal of an earlier supervisor", "error", err)
			}
		})
	}
	s.predecessors = staying
	s.tell(func(news *proto.News) { news.Supervisors, news.WantsRenewals = s.supervisors(), new(s.wantsRenewals()) })
}

// vacate empties the journal of a predecessor, once that has exited. The empty one still tells older binaries of its format.
func (s *supervisor) vacate(dir datadir.Slot) error {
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
		return nil // this one's successor may have had the slot since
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
