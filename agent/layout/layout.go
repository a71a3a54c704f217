// Package layout works out the coordinates of the boxes and edges in a workflow's picture. The same input always gives the same layout.
// Start with Graph. Steps that depend on each other are laid out in layers, and all others in a grid.
package layout

import (
	"math"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	boxWidth, boxHeight = 240, 60
	titleHeight         = 36
	padding             = 14
	// gap lies between neighbours, and rankGap between a box and those that follow it.
	gap, rankGap = 20, 44
)

// plot is the layout of one panel, relative to its top left corner. Its boxes and insides are in the order of the panel's shapes.
type plot struct {
	width, height float64
	boxes         []rectangle
	routes        []route
	// insides has a plot for each shape that is a frame around a panel of its own, and nil for the others.
	insides []*plot
}

type rectangle struct{ x, y, width, height float64 }

func (r rectangle) top() api.Point    { return api.Point{X: r.x + r.width/2, Y: r.y} }
func (r rectangle) bottom() api.Point { return api.Point{X: r.x + r.width/2, Y: r.y + r.height} }

// route is the line of an edge between two boxes.
type route struct {
	from, to int
	points   []api.Point
}

// Graph lays out a workflow's outermost panel and all that it contains, from top to bottom.
func Graph(header *structs.Workflow, panel *msg.Panel) (api.Graph, error) {
	p, err := arrange(panel)
	if err != nil {
		return api.Graph{}, err
	}
	g := api.Graph{Width: math.Ceil(p.width), Height: math.Ceil(p.height), Boxes: []api.Box{}, Edges: []api.Edge{}}
	p.addTo(&g, header, panel, 0, 0)
	return g, nil
}

// arrange lays out a panel. It does nested panels first, since a frame's size is that of its contents.
func arrange(panel *msg.Panel) (p *plot, err error) {
	p = &plot{boxes: make([]rectangle, len(panel.Shapes)), insides: make([]*plot, len(panel.Shapes))}
	for i, shape := range panel.Shapes {
		p.boxes[i] = rectangle{width: boxWidth, height: boxHeight}
		if shape.Inside == nil {
			continue
		}
		if p.insides[i], err = arrange(shape.Inside); err != nil {
			return nil, err
		}
		p.boxes[i] = rectangle{width: max(boxWidth, p.insides[i].width) + 2*padding, height: titleHeight + p.insides[i].height + 2*padding}
	}
	// In layers, steps with no links between them would make one endless row.
	if panel.Grid || len(panel.Links) == 0 {
		p.arrangeInGrid(panel.Links)
		return p, nil
	}
	return p, p.arrangeInLayers(panel.Links)
}

// addTo adds the plot's boxes and edges to g, with its top left corner at x and y.
func (p *plot) addTo(g *api.Graph, header *structs.Workflow, panel *msg.Panel, x, y float64) {
	for i, shape := range panel.Shapes {
		r := p.boxes[i]
		box := view.Box(header, shape)
		box.X, box.Y, box.Width, box.Height = math.Round(x+r.x), math.Round(y+r.y), math.Round(r.width), math.Round(r.height)
		g.Boxes = append(g.Boxes, box)
		if shape.Inside != nil {
			p.insides[i].addTo(g, header, shape.Inside, box.X+padding, box.Y+titleHeight+padding)
		}
	}
	onCanvas := func(point api.Point) api.Point {
		return api.Point{X: math.Round(x + point.X), Y: math.Round(y + point.Y)}
	}
	for _, r := range p.routes {
		g.Edges = append(g.Edges, api.Edge{From: panel.Shapes[r.from].Key, To: panel.Shapes[r.to].Key, Points: lists.Map(r.points, onCanvas)})
	}
}

// arrangeInGrid puts the boxes in rows. Each link leads from an item to one of its hooks, which go beneath it.
func (p *plot) arrangeInGrid(links []msg.Link) {
	hooks, isHook := map[int][]int{}, map[int]bool{}
	for _, link := range links {
		hooks[link.From[0]] = append(hooks[link.From[0]], link.To[0])
		isHook[link.To[0]] = true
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
