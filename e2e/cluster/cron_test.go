package cluster

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

// ticker keeps no history, so a workflow's name is free again once it ends. A name
// conflict therefore cannot be what keeps a time from firing twice.
const ticker = `kind: CronWorkflow
metadata: {name: tick}
spec:
  schedules: ["@every %s"]
  successfulJobsHistoryLimit: 0
  workflowSpec: {entrypoint: main, templates: [{name: main, container: {command: [sh, -c, "echo {{workflow.name}} >> $DIR/fired"]}}]}
`

func TestEachInstantFiresOnceThoughTheLeaderIsKilled(t *testing.T) {
	t.Parallel()
	// The period is longer than a failover, and the margin is shorter than any.
	const period, margin = 3 * time.Second, 300 * time.Millisecond
	c := testcluster.Start(t, testcluster.Options{})
	c.Run(0, "apply", c.File("cron.yaml", fmt.Sprintf(ticker, period)))

	// Only the latest instant is caught up, so an outage that covers a whole period may drop its instant.
	var excused []time.Time
	killLeader := func(leader *testcluster.Member) {
		killed := time.Now()
		leader.Kill()
		c.Write("pulse", killed.String())
		for at := killed.Add(-margin).Truncate(time.Second); time.Since(at) >= period; at = at.Add(time.Second) {
			excused = append(excused, at)
		}
	}

	// One leader dies just after an instant, and the next one just before another.
	first := awaitCron(c, "an instant has fired", func(s *api.CronStatus) bool { return !s.LastScheduledTime.IsZero() }).LastScheduledTime
	killLeader(c.Leader())
	c.UndoFaults()
	c.AwaitServers()
	leader := c.Leader()
	nearKill := first.Add(time.Since(first).Truncate(period) + period)
	harness.Until(t, "an instant is near", func() bool { return time.Until(nearKill) < margin })
	killLeader(leader)

	awaitCron(c, "the schedule goes on", func(s *api.CronStatus) bool { return s.LastScheduledTime.After(nearKill) })
	c.Run(0, "cron", "suspend", "tick")
	status := awaitCron(c, "its workflows have ended", func(s *api.CronStatus) bool { return len(s.Active) == 0 })

	fired := slices.Sorted(slices.Values(c.Lines("fired")))
	var want []string
	for at := first; !at.After(status.LastScheduledTime); at = at.Add(period) {
		if name := fmt.Sprint("tick-", at.Unix()); slices.Contains(fired, name) || !slices.ContainsFunc(excused, at.Equal) {
			want = append(want, name)
		}
	}
	if !slices.Equal(fired, want) || status.Succeeded != len(want) || status.Failed != 0 {
		t.Errorf("the tasks of %v ran, want %v; the status is %+v", fired, want, status)
	}
}

func awaitCron(c *testcluster.Cluster, what string, holds func(*api.CronStatus) bool) (status *api.CronStatus) {
	c.Await(what, func(ctx context.Context) error {
		cron, _, err := c.API.Object(ctx, api.KindCron, "tick", api.Query{})
		if err != nil {
			return err
		}
		status = cron.Status
		if !holds(status) {
			return fmt.Errorf("the status is %+v", status)
		}
		return nil
	})
	return status
}
