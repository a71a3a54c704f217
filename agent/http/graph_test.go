package http

import (
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs/msg"
)

const pictured = `
metadata: {name: p}
spec:
  entrypoint: main
  onExit: task
  templates:
    - name: main
      dag:
        tasks:
          - {name: first, template: again, hooks: {exit: {template: task}}}
          - {name: inner, template: inner, depends: first}
          - {name: each, template: task, depends: first, withItems: [1, 2, 3, 4, 5], hooks: {exit: {template: task}}}
          - {name: join, template: task, depends: inner && each}
    - name: inner
      retryStrategy: {limit: 1}
      steps:
        - [{name: a, template: task}, {name: b, template: task}, {name: c, template: task}]
        - [{name: d, template: task}, {name: e, template: task}, {name: f, template: task}]
    - {name: again, retryStrategy: {limit: 1}, container: {command: ["true"]}}
    - {name: task, container: {command: ["true"]}}
`

func emptySite(t testing.TB) *site {
	c := servertest.New(t)
	c.Register()
	return &site{c, Config{Servers: c.Methods(), Health: c.Health, Logger: hclog.NewNullLogger()}}
}

// picture reads a graph, checks its geometry, and returns its boxes by key.
func picture(t *testing.T, s *site, target string) (api.Graph, map[string]api.Box) {
	t.Helper()
	g, boxes := decode[api.Graph](t, s.do("GET "+target, ""), http.StatusOK), map[string]api.Box{}
	for i, b := range g.Boxes {
		if _, taken := boxes[b.Key]; taken || b.X < 0 || b.Y < 0 || b.X+b.Width > g.Width || b.Y+b.Height > g.Height || !b.Frame && (b.Width != 240 || b.Height != 60) {
			t.Fatalf("on a canvas of %v by %v lies %+v", g.Width, g.Height, b)
		}
		boxes[b.Key] = b
		for _, a := range g.Boxes[:i] {
			apart := b.X >= a.X+a.Width || a.X >= b.X+b.Width || b.Y >= a.Y+a.Height || a.Y >= b.Y+b.Height
			inside := a.Frame && b.X >= a.X+14 && b.Y >= a.Y+50 && b.X+b.Width <= a.X+a.Width-13 && b.Y+b.Height <= a.Y+a.Height-13
			if belongs := strings.HasPrefix(b.Key, a.Key+"/"); belongs && !inside || !belongs && !apart {
				t.Fatalf("%+v is misplaced against %+v", b, a)
			}
		}
	}
	for _, e := range g.Edges {
		from, to := boxes[e.From], boxes[e.To]
		if from.Key == "" || to.Key == "" || from.Y+from.Height >= to.Y || e.Points[0].Y != from.Y+from.Height || e.Points[len(e.Points)-1].Y != to.Y {
			t.Fatalf("%+v does not lead down from %+v to %+v", e, from, to)
		}
	}
	return g, boxes
}

func TestAGraphHasItsWholeTemplateFromTheStart(t *testing.T) {
	s := emptySite(t)
	s.Submit(pictured)
	g, early := picture(t, s, "/v1/workflow/p/graph")
	edges := lists.Map(g.Edges, func(e api.Edge) string { return strings.ReplaceAll(e.From+">"+e.To, "root/", "") })
	for _, want := range []string{"first>inner", "first>first:onExit", "each>join", "inner/b>inner/e", "join>root:onExit"} {
		if !slices.Contains(edges, want) {
			t.Errorf("%q lack %s", edges, want)
		}
	}
	if first := early["root/first"]; first.Step.Type != "Retry" || first.Attempt.Type != "Pod" || first.Wait.Reason != "task" {
		t.Errorf("the retry step is %+v", first)
	}
	if inner := early["root/inner"]; inner.Step != nil || !inner.Frame {
		t.Errorf("the call that is yet to come is %+v", inner)
	}

	s.Finish("p", s.End)
	g, late := picture(t, s, "/v1/workflow/p/graph")
	for key := range early {
		if b := late[key]; b.Step == nil || b.Step.Phase != api.Succeeded || b.Wait != nil {
			t.Errorf("%s has become %+v", key, b)
		}
	}
	if late["root/each/3"].Y != late["root/each/0"].Y || late["root/each/4"].X != late["root/each/0"].X {
		t.Error("the loop is no grid of four columns")
	}
	_, closed := picture(t, s, fmt.Sprint("/v1/workflow/p/graph?close=", late["root/inner"].Step.Seq))
	if inner := closed["root/inner"]; inner.Frame || !inner.Step.Counts.Folded || len(closed) != len(late)-6 {
		t.Errorf("closed, the frame is %+v", inner)
	}
	s.Collect()
	if archived, _ := picture(t, s, "/v1/archive/p/graph"); !reflect.DeepEqual(archived, g) {
		t.Error("the archive has another graph")
	}
	expectError(t, s.do("GET /v1/archive/p/graph?open=x", ""), http.StatusBadRequest, msg.CodeInvalid, "open")
}

func TestAnOpenedLoopShowsItsFailuresFirst(t *testing.T) {
	synctest.Test(t, testOpenedLoop)
}

func testOpenedLoop(t *testing.T) {
	s := emptySite(t)
	s.submitLarge(servertest.FanOut("name: p", 400))
	live := s.Live()
	s.Fail(live[399])
	_, boxes := picture(t, s, "/v1/workflow/p/graph")
	loop := boxes["root/each"]
	if len(boxes) != 2 || loop.Frame || !loop.Step.Counts.Folded {
		t.Fatalf("the boxes are %+v", boxes)
	}
	_, boxes = picture(t, s, fmt.Sprint("/v1/workflow/p/graph?open=", loop.Step.Seq))
	failed := func(s api.Step) bool { return s.Seq == uint64(live[399].Step) && s.Phase == api.Failed }
	if last := boxes["root/each/399"].Step; len(boxes) != 302 || !boxes["root/each"].Step.Counts.Folded || last == nil || !failed(*last) {
		t.Errorf("of %d boxes, the last item is %+v", len(boxes), last)
	}
	list := func(query string) []api.Step {
		return decode[[]api.Step](t, s.do(fmt.Sprintf("GET /v1/workflow/p/steps?"+query, loop.Step.Seq), ""), http.StatusOK)
	}
	if tree := list("fold=5&open=%d"); len(tree) != 303 || !tree[2].Counts.Folded || !slices.ContainsFunc(tree, failed) {
		t.Errorf("the opened outline has %d steps", len(tree))
	}
	if bad := list("parent=%d&phase=Failed,Error"); len(bad) != 1 || !failed(bad[0]) {
		t.Errorf("the failed children are %+v", bad)
	}
	next := s.do(fmt.Sprint("GET /v1/workflow/p/steps?limit=390&parent=", loop.Step.Seq), "").Header().Get("X-Weir-Next")
	if rest := list("parent=%d&after=" + next); len(rest) != 10 || !failed(rest[9]) {
		t.Errorf("the second page is %+v", rest)
	}
}

// largeShapes are workflows called p of about n steps. Their tasks are suspend steps, which need no node.
func largeShapes(n int) map[string]string {
	lines := func(n int, line func(int) string) string {
		var all strings.Builder
		for i := range n {
			all.WriteString("      - " + line(i) + "\n")
		}
		return all.String()
	}
	dag := func(n int, after func(int) []int) string {
		return "    dag:\n      tasks:\n" + lines(n, func(i int) string {
			names := lists.Map(slices.DeleteFunc(after(i), func(j int) bool { return j < 0 || j >= i }), func(j int) string { return fmt.Sprint("t", j) })
			return fmt.Sprintf("{name: t%d, template: task, dependencies: [%s]}", i, strings.Join(slices.Compact(names), ","))
		})
	}
	shapes := map[string]string{
		"loop":      fmt.Sprintf("    steps: [[{name: each, template: task, withSequence: {count: '%d'}}]]\n", n),
		"flat":      dag(n, func(int) []int { return nil }),
		"chain":     dag(n, func(i int) []int { return []int{i - 1} }),
		"tangle":    dag(n, func(i int) []int { return []int{0, i / 2, i - 7} }),
		"sequence":  "    steps:\n" + lines(n, func(i int) string { return fmt.Sprintf("[{name: t%d, template: task}]", i) }),
		"loops":     fmt.Sprintf("    steps: [[{name: a, template: twenty, withSequence: {count: '%d'}}]]\n", n/20),
		"recursion": "    steps: [[{name: l, template: d0}]]\n",
	}
	shapes["loops"] += "  - {name: twenty, steps: [[{name: b, template: task, withSequence: {count: '20'}}]]}\n"
	depth := 0
	for ; 4<<depth < n; depth++ {
		shapes["recursion"] += fmt.Sprintf("  - {name: d%d, steps: [[{name: l, template: d%d}, {name: r, template: d%[2]d}]]}\n", depth, depth+1)
	}
	shapes["recursion"] += fmt.Sprintf("  - {name: d%d, suspend: {}}\n", depth)
	for name, body := range shapes {
		shapes[name] = "metadata: {name: p}\nspec:\n  entrypoint: main\n  templates:\n  - {name: task, suspend: {}}\n  - name: main\n" + body
	}
	return shapes
}

// submitLarge returns once all the steps that can exist do.
func (s *site) submitLarge(file string) {
	s.Submit(file)
	// Plans follow each other without a pause until then.
	for query := ""; ; {
		index := "&index=" + indexOf(s.do("GET /v1/workflow/p?nodes=false&spec=false&wait=1s"+query, ""))
		if index == query {
			return
		}
		query = index
	}
}

func TestAGraphOfAnyShapeIsBounded(t *testing.T) {
	for name, file := range largeShapes(1200) {
		synctest.Test(t, func(t *testing.T) {
			t.Log(name)
			s := emptySite(t)
			s.submitLarge(file)
			g, _ := picture(t, s, "/v1/workflow/p/graph")
			var folded []string
			for _, b := range g.Boxes {
				if b.Step != nil && b.Step.Counts != nil && b.Step.Counts.Folded {
					folded = append(folded, fmt.Sprint(b.Step.Seq))
				}
			}
			target := "/v1/workflow/p/graph?open=" + strings.Join(folded, ",")
			opened, _ := picture(t, s, target)
			if len(g.Boxes) > 400 || len(opened.Boxes) <= len(g.Boxes) || len(opened.Boxes) > 900 {
				t.Errorf("there are %d boxes, and %d once opened", len(g.Boxes), len(opened.Boxes))
			}
			if again, _ := picture(t, s, target); !reflect.DeepEqual(again, opened) {
				t.Error("the same state has another layout")
			}
		})
	}
}

func BenchmarkGraph(b *testing.B) {
	for name, file := range largeShapes(10_000) {
		b.Run(name, func(b *testing.B) {
			s := emptySite(b)
			s.submitLarge(file)
			var g api.Graph
			for b.Loop() {
				if err := json.Unmarshal(s.do("GET /v1/workflow/p/graph?open=2,4", "").Body.Bytes(), &g); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(g.Boxes)), "boxes")
		})
	}
}
