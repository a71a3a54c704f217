package http

import (
	"net/http/httptest"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
)

func TestTheGoClientReadsGraphsStepsAndLocks(t *testing.T) {
	s, ctx := emptySite(t), t.Context()
	server := httptest.NewServer(newHandler(s.config))
	defer server.Close()
	c, err := api.New(api.Config{Addresses: []string{server.URL}})
	expect := func(what string, holds func() bool) {
		t.Helper()
		if err != nil || !holds() {
			t.Fatalf("%s is wrong: %v", what, err)
		}
	}
	expect("the client", func() bool { return c != nil })
	_, err = c.SetLock(ctx, "pool", 1, api.WriteOptions{})
	expect("the limit", func() bool { return s.Submit(servertest.Locking("name: p", 30)) != nil })

	const loop = 5
	graph, _, err := c.Graph(ctx, "p", api.GraphOptions{Open: []uint64{loop}})
	expect("the graph", func() bool { return len(graph.Boxes) == 32 })
	tree, _, err := c.Outline(ctx, "p", api.OutlineOptions{Fold: 2, Open: []uint64{loop}})
	expect("the tree", func() bool { return len(tree) == 33 })
	children, meta, err := c.Steps(ctx, "p", api.StepListOptions{Parent: loop, Page: api.Page{Limit: 2}, Phases: []api.Phase{api.Pending}})
	expect("the page", func() bool { return len(children) == 2 && children[0].Parent == loop && meta.Next != "" })
	lock, _, err := c.Lock(ctx, "default/Database/pool", api.LockOptions{Limit: 25})
	expect("the lock", func() bool { return len(lock.Waiters) == 25 })
	step, _, err := c.Step(ctx, "p", lock.Waiters[24].Seq, api.StepOptions{})
	expect("the step", func() bool { return step.Wait.Place == 25 })
	linted, err := c.Lint(ctx, []byte(servertest.FanOut("name: q", 1)), api.LintOptions{File: "f.yaml"})
	expect("the lint", func() bool { return linted.Warnings != nil })
	servers, meta, err := c.Servers(ctx, api.ServerListOptions{Wait: time.Hour})
	expect("the servers", func() bool { return len(servers) == 1 && meta.Tag != "" })
}
