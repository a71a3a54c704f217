package cluster

import (
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

func TestAClockThatIsAheadEndsNoDeadline(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, having(clocks))
	submit := func(name, body string) {
		c.Run(0, "submit", c.File("w.yaml", `{metadata: {name: `+name+`}, spec: {activeDeadlineSeconds: 600, entrypoint: main, templates: [{name: main, `+body+`}]}}`))
	}
	// A timer that is set now fires after all those that seem to be due.
	assertRuns := func(timer string) {
		submit(timer, `suspend: {duration: "3"}`)
		c.Run(0, "wait", timer)
		if w := harness.JSON[api.Workflow](c.Run(0, "get", "long", "-o", "json")); w.Status.Phase != "Running" {
			t.Fatalf("%s the workflow is %s: %s", timer, w.Status.Phase, w.Status.Message)
		}
	}
	submit("long", "suspend: {}")
	leader := c.Leader()
	leader.SetClock(20 * time.Minute)
	assertRuns("after-a-step")

	for _, follower := range testcluster.Except(c.Servers, leader) {
		follower.SetClock(40 * time.Minute)
	}
	leader.Kill()
	assertRuns("after-a-failover")
}
