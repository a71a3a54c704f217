package validate

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func (g graph) reachesSlowly(from int) map[int]bool {
	seen := map[int]bool{}
	for queue := slices.Clone(g[from]); len(queue) > 0; queue = queue[1:] {
		if v := queue[0]; !seen[v] {
			seen[v], queue = true, append(queue, g[v]...)
		}
	}
	return seen
}

// randomGraph has no cycle if backward is 0, and as many chances of one as backward says.
func randomGraph(random *rand.Rand, backward int) graph {
	g := make(graph, 2+random.IntN(300))
	label := random.Perm(len(g))
	for i := range len(g)*random.IntN(3) + backward {
		a, b := random.IntN(len(g)), random.IntN(len(g))
		if a > b || i < backward {
			g[label[a]] = append(g[label[a]], label[b])
		}
	}
	return g
}

func TestReachesAgreesWithSearch(t *testing.T) {
	for seed := range uint64(30) {
		random := rand.New(rand.NewPCG(seed, 0))
		g := randomGraph(random, 0)
		order, cycles := g.sort()
		if len(order) != len(g) || cycles != nil {
			t.Fatalf("seed %d: ordered %d of %d, with cycles %v", seed, len(order), len(g), cycles)
		}
		pairs := make([]pair, 2000)
		for i := range pairs {
			pairs[i] = pair{random.IntN(len(g)), random.IntN(len(g))}
		}
		for i, got := range g.reaches(order, pairs) {
			if want := g.reachesSlowly(pairs[i].vertex)[pairs[i].ancestor]; got != want {
				t.Fatalf("seed %d: %+v is %t, want %t", seed, pairs[i], got, want)
			}
		}
	}
}

func TestSortFindsRealCycles(t *testing.T) {
	for seed := range uint64(100) {
		g := randomGraph(rand.New(rand.NewPCG(seed, 0)), 60)
		cyclic := false
		for v := range g {
			cyclic = cyclic || g.reachesSlowly(v)[v]
		}
		_, cycles := g.sort()
		if cyclic != (len(cycles) > 0) {
			t.Fatalf("seed %d: cyclic is %t, but found %v", seed, cyclic, cycles)
		}
		for _, cycle := range cycles {
			for i, v := range cycle {
				if !slices.Contains(g[v], cycle[(i+1)%len(cycle)]) {
					t.Fatalf("seed %d: %v is no cycle", seed, cycle)
				}
			}
		}
	}
}
