package scheduler

import (
	"time"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
)

// The leader's clock may be corrected, and the next leader's may differ. When the time goes back, a wait that now seems
// to have begun in the future begins again. So no wait ends early, and none is late by more than its own length.

// rewinds bring the rows of a table in line with a clock that was set back. They leave alone a row that needs nothing.
var rewinds = map[structs.Table]func(*pass, structs.Row){
	structs.TableTimers: (*pass).rewindTimer,
	structs.TableCrons:  func(p *pass, row structs.Row) { p.crons.Rewind(row.(*structs.Cron)) },
	structs.TableTokens: func(p *pass, row structs.Row) { p.catalog.RewindToken(*row.(*structs.Token)) },
}

// followClock notices that the time has gone back, and then goes through all that waits, in bounded plans.
func (p *pass) followClock() {
	c := &p.Cluster
	if p.Now < c.Now {
		p.result.SetBack = c.Now.Sub(p.Now)
		c.Now, c.Rewinding, c.ExpiriesHeld = p.Now, structs.RowKey{Table: structs.TableCluster}, 0
		p.nodes.RewindSweep()
	}
	p.walkTables(&c.Rewinding.Table, &c.Rewinding.Key, rewinds)
}

func (p *pass) rewindTimer(row structs.Row) {
	if timer := row.(*structs.Timer); timer.Set > p.Now && timer.Node != "" {
		p.nodes.RestartDeadline(timer)
	} else if timer.Set > p.Now {
		p.transact(timer.Workflow, func(tx *txn) { tx.edit(timer.Step) }) // edit rewinds it.
	}
}

// rewind brings a step in line with the clock. A step may be edited before the walk has reached its timer.
func (tx *txn) rewind(s *structs.Step) {
	s.Rewind(tx.Now)
	if tx.Cluster.Rewinding.Table == 0 {
		return
	}
	if timer := tx.Draft.TimerOf(s); timer != nil && timer.Set > tx.Now {
		s.Shift(tx.Now.Sub(timer.Set))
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
