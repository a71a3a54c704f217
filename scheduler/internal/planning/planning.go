// Package planning holds what all parts of the scheduler share while they make one plan. Start with Context.
package planning

import (
	"fmt"
	"math/rand/v2"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Context is the state of one scheduler pass. It also keeps the allowance that bounds the plan's size.
type Context struct {
	// Draft is the state with this pass's changes laid over it. Those changes become the plan.
	Draft *state.Draft
	// Cluster is a copy of the cluster's row. The pass stores it at its end.
	Cluster structs.Cluster
	Now     structs.Time
	Random  *rand.Rand
	Lang    *lang.Evaluator

	// More asks for another pass at once, and WakeAt for one at that time.
	More   bool
	WakeAt structs.Time

	// Work counts what takes time but changes no row. Its unit is one operation of an expression.
	Work                int
	rowLimit, byteLimit int
}

// RowWork is the Work that changing a row is worth, and ReadWork that of reading one.
const (
	RowWork  = 256
	ReadWork = 16
)

// Allow starts a new allowance, with room for so many more changed rows.
func (c *Context) Allow(rows int) {
	used, bytes := c.Draft.Size()
	c.Work = -c.Lang.Work()
	c.rowLimit, c.byteLimit = used+rows, bytes+limits.PlanBytes
}

// Spent reports whether the allowance is used up.
// Loops ask after each piece of work and not before, so every pass makes progress however small its allowance.
func (c *Context) Spent() bool { return c.SpentWith(0) }

// SpentWith is like Spent, but also counts rows that are yet to be written.
func (c *Context) SpentWith(pendingRows int) bool {
	rows, bytes := c.Draft.Size()
	return rows+pendingRows+(c.Work+c.Lang.Work())/RowWork >= c.rowLimit || bytes >= c.byteLimit
}

// Due reports whether a time is set and has come. Nothing is due while scheduling is paused.
func (c *Context) Due(t structs.Time) bool { return t != 0 && t <= c.Now && !c.Cluster.Paused }

// NewUID returns a version 4 UUID.
func (c *Context) NewUID() string {
	a, b := c.Random.Uint64(), c.Random.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, 0x8000|b>>50, b&(1<<48-1))
}

// PutOrDelete stores a row if it is wanted, and otherwise deletes the row with its key.
func (c *Context) PutOrDelete(row structs.Row, wanted bool) {
	if wanted {
		c.Draft.Put(row)
	} else {
		c.Draft.Delete(row)
	}
}

// Refuse returns the outcome of a write that is turned down.
func Refuse(code msg.Code, format string, args ...any) msg.Outcome {
	return msg.Outcome{Err: msg.Errorf(code, format, args...)}
}

// Clip shortens a message before it is stored, since it may quote a user's value of any length.
func Clip(message string) string { return limits.Shorten(message, 2048) }
