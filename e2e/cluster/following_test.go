package cluster

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
)

func TestQueriesAndLogsCarryOnAcrossALeaderChange(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{MaxTasks: 4})
	gate := c.Gate("gate")
	for round, inject := range []func(*testcluster.Member){(*testcluster.Member).Kill, (*testcluster.Member).Freeze} {
		name := fmt.Sprint("talk-", round)
		c.Run(0, "submit", c.File("talk.yaml", workflow(name, "for word in before during after; do echo $word; read -r _ < $DIR/gate; done")))
		c.Write(name, "old")
		leader := c.Leader()

		var followers []*harness.Process
		var queries sync.WaitGroup
		t.Cleanup(queries.Wait)
		for _, m := range []*testcluster.Member{c.Clients[0], testcluster.Except(c.Servers, leader)[0]} {
			client, q := c.ClientFor(time.Minute, m), api.Query{}
			c.Await("the ConfigMap is read", func(ctx context.Context) error {
				_, meta, err := client.ConfigMap(ctx, name, q)
				q.Index = meta.Index
				return err
			})
			queries.Go(func() { awaitNewValue(t, client, name, q) })
			follower := m.Shell.Start("logs", "-f", name)
			follower.Await("before")
			followers = append(followers, follower)
		}

		inject(leader)
		gate.Pass(1)
		c.Leader(leader)
		c.Write(name, "new")
		queries.Wait()
		for _, follower := range followers {
			follower.Await("during")
		}
		gate.Pass(2)
		for _, follower := range followers {
			follower.Wait(0).Is(strings.ReplaceAll("NAME: before\nNAME: during\nNAME: after\n", "NAME", name))
		}
		c.UndoFaults()
		c.AwaitHealthy()
	}
	assertErrorsOnly(t, w.Audit())
}

// awaitNewValue follows a ConfigMap through one agent. A query may return early, but not with another index.
func awaitNewValue(t *testing.T, client *api.Client, name string, q api.Query) {
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	for {
		got, meta, err := client.ConfigMap(ctx, name, q)
		switch {
		case err == nil && got.Data[testcluster.Key] == "old" && meta.Index == q.Index:
			continue
		case err != nil || got.Data[testcluster.Key] != "new" || meta.Index <= q.Index:
			t.Errorf("the query at index %d got %+v at %d (%v)", q.Index, got, meta.Index, err)
		}
		return
	}
}
