package scheduler

import (
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// The leader's clock may be corrected, and the next leader's may differ. When the time goes back, a wait that now seems
// to have begun in the future begins again. When it jumps forward, the waits move with it. So no wait ends early.

// Clock is the time of a pass.
type Clock struct {
	Now structs.Time
	// Expected is what Now would be if no clock had been set since the last pass of any leader. It is zero if that is unknown.
	Expected structs.Time
}

// leastJump is how far Now must be beyond Expected to count as a jump, since a follower hears the leader's time with some delay.
const leastJump = 2 * time.Second

// adjusters bring the rows of a table in line with a clock that was set. They leave alone a row that needs nothing.
var adjusters = map[structs.Table]func(*pass, structs.Row){
	structs.TableTimers: (*pass).adjustTimer,
	structs.TableCrons:  func(p *pass, row structs.Row) { p.crons.Rewind(row.(*structs.Cron)) },
	structs.TableTokens: func(p *pass, row structs.Row) { p.catalog.RewindToken(*row.(*structs.Token)) },
}

// followClock notices that the clock has been set, and then goes through all that waits, in bounded plans.
func (p *pass) followClock() {
	c := &p.Cluster
	switch ahead := p.Now.Sub(max(p.expected, c.Now)); {
	case p.Now < c.Now:
		p.result.ClockStep, c.ExpiriesHeld = p.Now.Sub(c.Now), 0
		p.undoJumps(c.Now.Sub(p.Now))
		p.nodes.RewindSweep()
	case p.expected != 0 && ahead >= leastJump:
		p.result.ClockStep = ahead
		p.addJump(&structs.Jump{From: c.Now, By: ahead})
	}
	if p.result.ClockStep != 0 {
		c.Now, c.Adjusting = p.Now, structs.RowKey{Table: structs.TableCluster}
	}
	p.walkTables(&c.Adjusting.Table, &c.Adjusting.Key, adjusters)
}

// keptJumps bounds the table. An old jump matters only to a maxDuration or a timeout that counts from before it.
const keptJumps = 100

func (p *pass) jumps() []*structs.Jump {
	return slices.Collect(state.All[*structs.Jump](p.Draft.Reader))
}

func (p *pass) addJump(jump *structs.Jump) {
	if earlier := p.jumps(); len(earlier) >= keptJumps {
		p.Draft.Delete(earlier[0])
	}
	p.Draft.Put(jump)
}

// undoJumps subtracts a backward step of the clock from the recorded jumps, newest first. Those that remain are all from before the new time.
func (p *pass) undoJumps(back time.Duration) {
	for _, jump := range slices.Backward(p.jumps()) {
		if jump.By > back {
			p.Draft.Put(&structs.Jump{From: jump.From, By: jump.By - back})
			return
		}
		p.Draft.Delete(jump)
		back -= jump.By
	}
}

func (p *pass) adjusting() bool { return p.Cluster.Adjusting.Table != 0 }

// adjustment returns how far a timer must still move: by the jumps since it was set, or back if that seems to be in the future.
// Moving a timer sets it anew, so none moves twice.
func (p *pass) adjustment(timer *structs.Timer) time.Duration {
	return min(p.Draft.JumpedSince(timer.Set), p.Now.Sub(timer.Set))
}

func (p *pass) adjustTimer(row structs.Row) {
	timer := row.(*structs.Timer)
	if by := p.adjustment(timer); by != 0 && timer.Node != "" {
		p.nodes.MoveDeadline(timer, by)
	} else if by != 0 && timer.Step != 0 {
		p.transact(timer.Workflow, func(tx *txn) { tx.edit(timer.Step) }) // edit adjusts it.
	}
}

// adjust brings a step in line with the clock. A step may be edited before the walk has reached its timer.
func (tx *txn) adjust(s *structs.Step) {
	s.Rewind(tx.Now)
	if !tx.adjusting() {
		return
	}
	if timer := tx.Draft.TimerOf(s); timer != nil {
		s.Shift(tx.adjustment(timer))
	}
}

// walkTables calls the function of each table for its rows, in key order, until the allowance is spent.
// table and key say how far it has got, and are zero at the end.
func (p *pass) walkTables(table *structs.Table, key *string, visitors map[structs.Table]func(*pass, structs.Row)) {
	for *table != 0 {
		var row structs.Row
		if visitors[*table] != nil {
			row = p.Draft.After(*table, "", *key)
		}
		if row == nil {
			*table, *key = *table+1, ""
			if !table.Valid() {
				*table = 0
			}
			continue
		}
		*key = row.Key()
		p.Contain("a row of the table "+table.String(), func() { visitors[*table](p, row) })
		p.Work += planning.ReadWork
		if p.Spent() {
			return
		}
	}
}

// A clock that jumps far ahead would evict the whole history. An eviction that is this overdue is more likely the sign
// of a wrong clock than of a long outage, so it and the expiries behind it first wait for a correction.
const (
	suspectDelay = 7 * 24 * time.Hour
	expiryHold   = time.Hour
)

// nextExpiry returns when the first expiry is to be handled, or zero.
func (p *pass) nextExpiry() structs.Time {
	if at := p.Draft.NextExpiryAt(); at != 0 {
		return max(at, p.Cluster.ExpiriesHeld)
	}
	return 0
}

// holdsBack reports whether an expiry begins the wait for a correction.
func (p *pass) holdsBack(expiry *structs.Expiry) bool {
	if p.Cluster.ExpiriesHeld != 0 || !p.isSuspect(expiry.At) {
		return false
	}
	if w := p.Draft.Workflow(expiry.Workflow); w == nil || !w.Archived {
		return false
	}
	p.Cluster.ExpiriesHeld = p.Now.Add(expiryHold)
	return true
}

func (p *pass) isSuspect(at structs.Time) bool { return at != 0 && at.Add(suspectDelay) <= p.Now }
