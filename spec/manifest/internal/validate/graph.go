package validate

import (
	"cmp"
	"slices"
)

// graph lists the dependencies of each vertex.
type graph [][]int

// sort orders the vertices so that each follows its dependencies, and finds cycles that share no vertex.
// The order holds only if there are none.
func (g graph) sort() (order []int, cycles [][]int) {
	const unseen, finished = 0, -1
	var (
		depth   = make([]int, len(g)) // unseen, finished, or the vertex's index on the path, from 1
		path    []int
		inCycle int // how much of the path leads through a cycle that has been found
		visit   func(v int)
	)
	visit = func(v int) {
		path = append(path, v)
		depth[v] = len(path)
		for _, dependency := range g[v] {
			if d := depth[dependency]; d == unseen {
				visit(dependency)
			} else if d > inCycle {
				cycles = append(cycles, slices.Clone(path[d-1:]))
				inCycle = len(path)
			}
		}
		order = append(order, v)
		depth[v] = finished
		path = path[:len(path)-1]
		inCycle = min(inCycle, len(path))
	}
	for v := range g {
		if depth[v] == unseen {
			visit(v)
		}
	}
	return order, cycles
}

// pair asks whether one vertex depends on another, directly or not.
type pair struct{ vertex, ancestor int }

// reaches answers each pair, given the order from sort. A search for each pair would take quadratic time. So it handles 64
// ancestors at a time: each gets one bit of a word, and the bits flow from dependencies to dependents. A batch covers only the
// part of the order from its first ancestor to the last vertex that asks about one.
func (g graph) reaches(order []int, pairs []pair) []bool {
	rank := make([]int, len(g))
	for i, v := range order {
		rank[v] = i
	}
	pending := make([]int, len(pairs))
	for i := range pending {
		pending[i] = i
	}
	slices.SortFunc(pending, func(a, b int) int { return cmp.Compare(rank[pairs[a].ancestor], rank[pairs[b].ancestor]) })

	answers := make([]bool, len(pairs))
	own, inherited := make([]uint64, len(g)), make([]uint64, len(g)) // a vertex's bit, and those of its ancestors
	for len(pending) > 0 {
		first := rank[pairs[pending[0]].ancestor]
		last, bit, taken := first, uint64(1), 0
		for ; taken < len(pending); taken++ {
			p := pairs[pending[taken]]
			if own[p.ancestor] == 0 {
				if bit == 0 {
					break
				}
				own[p.ancestor], bit = bit, bit<<1
			}
			last = max(last, rank[p.vertex], rank[p.ancestor])
		}
		stretch := order[first : last+1]
		for _, v := range stretch {
			for _, dependency := range g[v] {
				inherited[v] |= own[dependency] | inherited[dependency]
			}
		}
		for _, i := range pending[:taken] {
			answers[i] = inherited[pairs[i].vertex]&own[pairs[i].ancestor] != 0
		}
		for _, v := range stretch {
			own[v], inherited[v] = 0, 0
		}
		pending = pending[taken:]
	}
	return answers
}
