package cluster

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

// pinned is a workflow of one shell script on one node. Its task has a lease, which only a live chain of supervisors renews.
func pinned(name string, node *testcluster.Member, commands string) string {
	return fmt.Sprintf(`{metadata: {name: %s, annotations: {weir/lease: 30s}}, spec: {entrypoint: main, podSpecPatch: "nodeName: %s",
  templates: [{name: main, container: {command: [sh, -c, %q]}}]}}`, name, node.Name, commands)
}

func awaitNodeThat(c *testcluster.Cluster, m *testcluster.Member, what string, holds func(api.Node) bool) (node api.Node) {
	c.Await(m.Name+" "+what, func(ctx context.Context) error {
		nodes, _, err := c.API.Nodes(ctx, api.ListOptions{})
		if i := slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == m.Name && holds(n) }); i >= 0 {
			node = nodes[i]
			return nil
		}
		return fmt.Errorf("the nodes are %+v, and the error %w", nodes, err)
	})
	return node
}

func upgradeAll(c *testcluster.Cluster, members ...*testcluster.Member) {
	for _, m := range members {
		m.Stop()
		m.Upgrade()
		c.AwaitHealthy()
	}
}

// upgradeServers takes the leader last, so that no old server meets the new format.
func upgradeServers(c *testcluster.Cluster) {
	leader := c.Leader()
	upgradeAll(c, append(testcluster.Except(c.Servers, leader), leader)...)
}

func TestABusyNodeLeavesTheReleasedSupervisorBeforeTheServersAreUpgraded(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{FirstRelease: true})
	node, gate := c.Clients[0], c.Gate("gate")
	c.Run(0, "submit", c.File("long.yaml", pinned("long", node, "echo $PPID >>$DIR/old; echo before; read -r _ <$DIR/gate; echo after")))
	c.Run(0, "submit", c.File("stopped.yaml", pinned("stopped", node, "echo $PPID >>$DIR/old; exec sleep 600")))
	c.AwaitLines("old", 2)
	old := c.Lines("old")[0]

	node.Kill()
	node.Upgrade()
	c.Run(0, "submit", c.File("new.yaml", pinned("new", node, "echo $PPID >>$DIR/new")), "--wait")
	current := c.Lines("new")[0]
	c.Run(0, "logs", "long").Prints("before")
	c.Run(0, "terminate", "stopped")
	c.Run(1, "wait", "stopped")

	upgradeServers(c)
	both := awaitNodeThat(c, node, "shows both supervisors", func(n api.Node) bool { return len(n.Supervisors) == 2 })
	if first, second := both.Supervisors[0], both.Supervisors[1]; strconv.Itoa(first.PID) != current || strconv.Itoa(second.PID) != old || !second.Retiring {
		t.Errorf("the supervisors are %+v, and those of the tasks %s and %s", both.Supervisors, current, old)
	}
	c.Run(0, "node", "status").Prints("(retiring unknown)", "mask-secrets")
	c.Run(0, "node", "status", node.Name).Prints("host-programs", "process "+old+", version unknown, finishing its tasks")

	gate.Pass(1)
	c.Run(0, "wait", "long")
	awaitNodeThat(c, node, "shows one supervisor", func(n api.Node) bool { return len(n.Supervisors) == 1 })
	harness.Until(t, "the old supervisor exits", func() bool { return !slices.Contains(harness.ProcessesUsing(node.DataDir), both.Supervisors[1].PID) })
	c.Run(0, "logs", "long").Prints("before", "after")
	if starts := len(c.Lines("old")); starts != 2 {
		t.Errorf("the two old tasks started %d times", starts)
	}
}

func TestATaskThatNeedsSomethingNewWaitsForAnUpgradedNode(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{FirstRelease: true})
	upgradeServers(c)
	c.Run(0, "submit", c.File("plain.yaml", workflow("plain", "true")), "--wait")
	c.Run(0, "submit", c.File("result.yaml", `{metadata: {name: result}, spec: {entrypoint: main, templates: [
  {name: main, steps: [[{name: a, template: say}], [{name: b, template: say, when: "{{steps.a.outputs.result}} == yes"}]]},
  {name: say, container: {command: [echo, "yes"]}}]}}`))
	c.Run(0, "why", "result").Prints("a node that has been upgraded")
	upgradeAll(c, c.Clients[0])
	c.Run(0, "wait", "result")
}
