package sketch

import (
	"fmt"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// drawLoop fills a figure with at most room items. Failed and running items come first, and unstarted ones get the room that is left.
func (k *sketcher) drawLoop(f *figure, room int) {
	loop := f.Step
	f.Inside.Grid, f.Folded = true, loop.Width > room
	add := func(position int, step *structs.Step) {
		item := &figure{
			Shape: &msg.Shape{Key: fmt.Sprintf("%s/%d", f.Key, position), Title: fmt.Sprintf("%s(%d)", f.call.Name, position)},
			call:  f.call, outer: f, caller: f.caller, isItem: true,
		}
		k.addHooks(f.Inside, item, []int{k.add(f.Inside, item, step)})
	}
	items, next := k.NotableChildren(loop, room), 0
	spare := room - len(items)
	fillUpTo := func(position int) {
		for ; next < position && spare > 0; next, spare = next+1, spare-1 {
			add(next, nil)
		}
	}
	for _, item := range items {
		fillUpTo(item.Position)
		add(item.Position, item)
		next = item.Position + 1
	}
	fillUpTo(loop.Width)
}
