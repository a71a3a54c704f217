package layout

import (
	"math"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/msg"
)

// grid puts the boxes in rows. Each link leads from an item to one of its hooks, which go beneath it.
func (p *plot) grid(links []msg.Link) {
	hooks, isHook := map[int][]int{}, map[int]bool{}
	for _, link := range links {
		hooks[link.From[0]], isHook[link.To[0]] = append(hooks[link.From[0]], link.To[0]), true
	}
	// A box is four times as wide as high, so this keeps a large grid near the shape of a screen.
	columns := max(4, int(math.Sqrt(float64(len(p.boxes)-len(isHook))/2)))
	var x, y float64
	cells := 0
	for i := range p.boxes {
		if isHook[i] {
			continue
		}
		if cells > 0 && cells%columns == 0 {
			x, y = 0, p.height+gap
		}
		cells++
		right := p.put(i, x, y)
		for _, hook := range hooks[i] {
			end := p.put(hook, x, y+p.boxes[i].height+rankGap)
			x, right = end+gap, max(right, end)
			p.routes = append(p.routes, route{i, hook, []api.Point{p.boxes[i].bottom(), p.boxes[hook].top()}})
		}
		x = right + gap
	}
}

// put places a box, and returns its right edge.
func (p *plot) put(i int, x, y float64) float64 {
	box := &p.boxes[i]
	box.x, box.y = x, y
	p.width, p.height = max(p.width, x+box.width), max(p.height, y+box.height)
	return x + box.width
}
