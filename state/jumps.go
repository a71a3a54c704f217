package state

import (
	"time"

	"github.com/weirflow/weir/structs"
)

// JumpedSince returns how far the leader's clock has jumped forward since it showed a time.
func (r Reader) JumpedSince(t structs.Time) (by time.Duration) {
	for jump := range scan[*structs.Jump](r, "", (&structs.Jump{From: t}).Key()) {
		by += jump.By
	}
	return by
}

// EndOf returns what the clock shows once d has really passed since start.
func (r Reader) EndOf(start structs.Time, d time.Duration) structs.Time {
	return start.Add(r.JumpedSince(start)).Add(d)
}
