package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/cluster/workload"
)

const items = 8000

// huge fails at every item until its parameter is changed.
var huge = fmt.Sprintf(`metadata: {name: huge}
spec:
  entrypoint: main
  arguments: {parameters: [{name: mended, value: "false"}]}
  templates:
  - {name: main, steps: [[{name: each, template: item, withSequence: {count: "%d"}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}]]}
  - name: item
    inputs: {parameters: [{name: i}]}
    container: {command: [sh, -c, "{{workflow.parameters.mended}} && echo {{inputs.parameters.i}} >> $DIR/items"]}
`, items)

func TestTheLeaderChangesInTheMiddleOfAHugeRetry(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{MaxTasks: 64})
	c.Run(1, "submit", c.File("huge.yaml", huge), "--wait")
	w := workload.Start(t, c, "load")

	// A follower's own state shows how far the reset has come, even while nobody leads.
	leader := c.Leader()
	follower := testcluster.Except(c.Servers, leader)[0]
	resetting := func(ctx context.Context) error {
		got, _, err := follower.API.Workflow(ctx, "huge", api.WorkflowOptions{Query: api.Query{Stale: true}, OmitNodes: true, OmitSpec: true})
		if err == nil && !got.Status.Resetting {
			return errors.New("it is not being reset")
		}
		return err
	}
	// The API client is faster than the command, which lets the kill come before the reset ends.
	if _, err := c.API.Retry(t.Context(), "huge", api.RetryOptions{Parameters: []api.Parameter{{Name: "mended", Value: "true"}}}); err != nil {
		t.Fatal(err)
	}
	c.Await("the reset has begun", resetting)
	leader.Kill()
	if err := resetting(t.Context()); err != nil {
		t.Fatalf("the kill came too late: %v", err)
	}
	c.Leader(leader)
	leader.Start()
	c.AwaitServers()

	c.AwaitLines("items", items/2)
	c.Leader().Kill()
	c.UndoFaults()
	c.Run(0, "wait", "huge").Prints(fmt.Sprintf("%d/%d", items, items))
	ran := slices.Sorted(slices.Values(c.Lines("items")))
	if runs, distinct := len(ran), len(slices.Compact(ran)); runs != items || distinct != items {
		t.Errorf("%d items ran %d times in all, want %d once each", distinct, runs, items)
	}
	assertErrorsOnly(t, w.Audit())
}
