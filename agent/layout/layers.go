package layout

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/d2lang/dagro"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/msg"
)

const (
	// maxUnbundled is how many edges two groups may have between them before these are bundled through one point.
	maxUnbundled = 6
	// maxRanksCrossed bounds the ranks that routed edges cross in all, since dagro's running time grows with that.
	maxRanksCrossed = 1500
)

// arc joins two vertices of the graph that dagro lays out. The first vertices are the boxes, and the rest are the points of bundles.
type arc struct{ from, to int }

// arrangeInLayers has the library dagro put the boxes in rows, which it calls ranks, and route the edges between them.
func (p *plot) arrangeInLayers(links []msg.Link) error {
	arcs, paths, vertices := arcsOf(len(p.boxes), links)
	in := dagro.DefaultLayoutInput()
	in.NodeSep, in.RankSep, in.EdgeSep = gap, rankGap, gap/2
	for i := range vertices {
		node := dagro.LayoutNode{ID: "v" + strconv.Itoa(i), Parent: -1, Width: 2, Height: 2}
		if i < len(p.boxes) {
			node.Width, node.Height = p.boxes[i].width, p.boxes[i].height
		}
		in.Nodes = append(in.Nodes, node)
	}
	routed := arcsToRoute(arcs, vertices)
	for _, a := range routed {
		in.Edges = append(in.Edges, dagro.NewLayoutEdge(a.from, a.to))
	}
	var out dagro.LayoutOutput
	if err := dagro.LayoutTyped(&in, &out); err != nil {
		return fmt.Errorf("laying out %d boxes: %w", len(p.boxes), err)
	}

	placed := make([]rectangle, vertices)
	for i, n := range out.Nodes {
		placed[i] = rectangle{n.X - n.Width/2, n.Y - n.Height/2, n.Width, n.Height}
	}
	p.width, p.height = out.Width, out.Height
	copy(p.boxes, placed)
	bends := make(map[arc][]api.Point, len(routed))
	for i, a := range routed {
		// Leave out the ends, which dagro may put at a box's side. Here an edge runs from a box's bottom to another's top.
		for _, point := range out.Edges[i].Points[1 : len(out.Edges[i].Points)-1] {
			bends[a] = append(bends[a], api.Point(point))
			p.width = max(p.width, point.X)
		}
	}
	for _, path := range paths {
		r := route{from: path[0].from, to: path[len(path)-1].to}
		r.points = append(r.points, placed[r.from].bottom())
		for _, a := range path {
			r.points = append(append(r.points, bends[a]...), placed[a.to].top())
		}
		p.routes = append(p.routes, r)
	}
	return nil
}

// arcsOf turns links into arcs, each listed after all that lead to its start. Each path is the arcs of one edge to draw.
func arcsOf(boxes int, links []msg.Link) (arcs []arc, paths [][]arc, vertices int) {
	vertices = boxes
	for _, link := range slices.SortedStableFunc(slices.Values(links), func(a, b msg.Link) int { return a.To[0] - b.To[0] }) {
		n, m := len(link.From), len(link.To)
		if n == 1 || m == 1 || n*m <= maxUnbundled {
			for _, from := range link.From {
				for _, to := range link.To {
					arcs = append(arcs, arc{from, to})
					paths = append(paths, []arc{{from, to}})
				}
			}
			continue
		}
		// Bundle the edges through a new vertex, and draw only enough of them to reach each box.
		for _, from := range link.From {
			arcs = append(arcs, arc{from, vertices})
		}
		for _, to := range link.To {
			arcs = append(arcs, arc{vertices, to})
		}
		for i := range max(n, m) {
			paths = append(paths, []arc{{link.From[i%n], vertices}, {vertices, link.To[i%m]}})
		}
		vertices++
	}
	return arcs, paths, vertices
}

// arcsToRoute picks the arcs that dagro is given: for each vertex the one that fixes its rank, and then the shortest
// up to maxRanksCrossed. The rest are drawn straight.
func arcsToRoute(arcs []arc, vertices int) []arc {
	rank, rankedBy := make([]int, vertices), make([]arc, vertices)
	for _, a := range arcs {
		if rank[a.from]+1 > rank[a.to] {
			rank[a.to], rankedBy[a.to] = rank[a.from]+1, a
		}
	}
	length := func(a arc) int { return rank[a.to] - rank[a.from] }
	crossed, dropped := 0, map[arc]bool{}
	for _, a := range slices.SortedStableFunc(slices.Values(arcs), func(a, b arc) int { return cmp.Compare(length(a), length(b)) }) {
		crossed += length(a)
		if crossed > maxRanksCrossed && rankedBy[a.to] != a {
			dropped[a] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(arcs), func(a arc) bool { return dropped[a] })
}
