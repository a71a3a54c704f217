package cluster

import (
	"context"
	"iter"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

func TestWatchesCarryOnAcrossALeaderChangeAndARestore(t *testing.T) {
	c := testcluster.Start(t, testcluster.Options{})
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	defer cancel()
	leader := c.Leader()
	// Each watch begins at the leader, so it must also find another address.
	servers := append([]*testcluster.Member{leader}, testcluster.Except(c.Servers, leader)...)

	var watches []<-chan api.Update[*api.ConfigMap]
	for _, stale := range []bool{false, true} {
		client := c.ClientFor(-1, servers...)
		read := func(ctx context.Context, q api.Query) (*api.ConfigMap, api.Meta, error) {
			return client.ConfigMap(ctx, "watched", q)
		}
		watches = append(watches, relay(ctx, t, api.Watch(ctx, read, api.WatchOptions{Stale: stale})))
	}
	seen, previous := make([]uint64, len(watches)), "absent"
	// expect skips repeats of the previous state, which an outage may cause.
	expect := func(want string) {
		t.Helper()
		for i, watch := range watches {
			for got := ""; got != want; {
				update, open := <-watch
				got = "absent"
				if update.Found {
					got = update.Value.Data[testcluster.Key]
				}
				if !open || got != want && got != previous || update.Meta.Index < seen[i] {
					t.Fatalf("watch %d saw %s at index %d after %s at %d, want %s (open: %t)", i, got, update.Meta.Index, previous, seen[i], want, open)
				}
				seen[i] = update.Meta.Index
			}
		}
		previous = want
	}

	expect("absent")
	c.Write("watched", "first")
	expect("first")
	backup := c.File("backup", "")
	c.Run(0, "operator", "snapshot", "save", backup)

	leader.Kill()
	c.Leader(leader)
	c.Write("watched", "second")
	expect("second")

	c.UndoFaults()
	c.AwaitHealthy()
	c.Run(0, "operator", "snapshot", "restore", backup)
	expect("first")
	c.Run(0, "configmap", "delete", "watched")
	expect("absent")
}

// relay keeps a watch's query parked while the test does other things. ctx must end before the test's clean-up.
func relay[T any](ctx context.Context, t *testing.T, watch iter.Seq2[T, error]) <-chan T {
	updates := make(chan T)
	go func() {
		defer close(updates)
		for update, err := range watch {
			if err == nil {
				updates <- update
			} else if ctx.Err() == nil {
				t.Errorf("a watch ended: %v", err)
			}
		}
	}()
	t.Cleanup(func() {
		for range updates {
		}
	})
	return updates
}
