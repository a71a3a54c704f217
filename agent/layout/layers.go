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
	// mostPairs is how many edges two groups may have between them before these are bundled through one point.
	mostPairs = 6
	// mostCrossed bounds the ranks that routed edges cross in all, which is what the library's time follows.
	mostCrossed = 1500
)

// arc joins two vertices: boxes, or after those the points that bundles pass through.
type arc struct{ from, to int }

// layer has the library put the boxes in ranks and route the edges.
func (p *plot) layer(links []msg.Link) error {
	arcs, paths, vertices := connect(len(p.boxes), links)
	in := dagro.DefaultLayoutInput()
	in.NodeSep, in.RankSep, in.EdgeSep = gap, rankGap, gap/2
	for i := range vertices {
		node := dagro.LayoutNode{ID: "v" + strconv.Itoa(i), Parent: -1, Width: 2, Height: 2}
		if i < len(p.boxes) {
			node.Width, node.Height = p.boxes[i].width, p.boxes[i].height
		}
		in.Nodes = append(in.Nodes, node)
	}
	routed := affordable(arcs, vertices)
	for _, a := range routed {
		in.Edges = append(in.Edges, dagro.NewLayoutEdge(a.from, a.to))
	}
	var out dagro.LayoutOutput
	if err := dagro.LayoutTyped(&in, &out); err != nil {
		return fmt.Errorf("laying out %d boxes: %w", len(p.boxes), err)
	}

	places := make([]rectangle, vertices)
	for i, n := range out.Nodes {
		places[i] = rectangle{n.X - n.Width/2, n.Y - n.Height/2, n.Width, n.Height}
	}
	p.width, p.height, p.boxes = out.Width, out.Height, places[:len(p.boxes)]
	bends := make(map[arc][]api.Point, len(routed))
	for i, a := range routed {
		// The library ends an edge wherever it meets the box, even at its side.
		for _, point := range out.Edges[i].Points[1 : len(out.Edges[i].Points)-1] {
			bends[a] = append(bends[a], api.Point(point))
			p.width = max(p.width, point.X)
		}
	}
	for _, path := range paths {
		r := route{from: path[0].from, to: path[len(path)-1].to}
		r.points = append(r.points, places[r.from].bottom())
		for _, a := range path {
			r.points = append(append(r.points, bends[a]...), places[a.to].top())
		}
		p.routes = append(p.routes, r)
	}
	return nil
}

// connect returns the arcs, each after all that lead to its start, and the path of each edge to draw.
func connect(boxes int, links []msg.Link) (arcs []arc, paths [][]arc, vertices int) {
	vertices = boxes
	for _, link := range slices.SortedStableFunc(slices.Values(links), func(a, b msg.Link) int { return a.To[0] - b.To[0] }) {
		n, m := len(link.From), len(link.To)
		if n == 1 || m == 1 || n*m <= mostPairs {
			for _, from := range link.From {
				for _, to := range link.To {
					arcs, paths = append(arcs, arc{from, to}), append(paths, []arc{{from, to}})
				}
			}
			continue
		}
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

// affordable picks the arcs to route: for each vertex one that fixes its rank, and then the shortest. The rest are drawn straight.
func affordable(arcs []arc, vertices int) []arc {
	rank, anchor := make([]int, vertices), make([]arc, vertices)
	for _, a := range arcs {
		if rank[a.from]+1 > rank[a.to] {
			rank[a.to], anchor[a.to] = rank[a.from]+1, a
		}
	}
	length := func(a arc) int { return rank[a.to] - rank[a.from] }
	crossed, dropped := 0, map[arc]bool{}
	for _, a := range slices.SortedStableFunc(slices.Values(arcs), func(a, b arc) int { return cmp.Compare(length(a), length(b)) }) {
		crossed += length(a)
		if crossed > mostCrossed && anchor[a.to] != a {
			dropped[a] = true
		}
	}
	return slices.DeleteFunc(slices.Clone(arcs), func(a arc) bool { return dropped[a] })
}
