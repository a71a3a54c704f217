package catalog_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// refusals applies some events, and returns the messages of those that were refused.
func refusals(t *testing.T, world *sim.World, events ...msg.Event) (text string) {
	t.Helper()
	outcomes, err := world.Do(events...)
	if err != nil {
		t.Fatal(err)
	}
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			text += outcome.Err.Message
		}
	}
	return text
}

// Otherwise the restore of a later backup would undo the change.
func TestTokensFromABackupBecomeTheClustersOwnWhenTheyChange(t *testing.T) {
	for _, change := range []msg.Event{msg.TokenEvent{Token: structs.Token{Name: "new", Hash: "new"}}, msg.RevokeEvent{Name: "old"}} {
		world := sim.NewWorld()
		cluster := *world.View().Cluster()
		cluster.Tokens, cluster.TokensFrom = true, 1
		if err := world.Edit([]structs.Row{&cluster, &structs.Token{Name: "old", Hash: "old"}}, nil); err != nil {
			t.Fatal(err)
		}
		if world.View().Cluster().TokensFrom != 1 {
			t.Fatal("the edit did not take")
		}
		if refusal := refusals(t, world, change); refusal != "" || world.View().Cluster().TokensFrom != 0 {
			t.Errorf("after %T the tokens are still the backup's; refusal: %q", change, refusal)
		}
	}
}

func TestTokensCountUntilTheyExpire(t *testing.T) {
	limittest.Lower(t, &limits.Tokens, 2)
	world := sim.NewWorld()
	token := func(name string) msg.TokenEvent {
		return msg.TokenEvent{Token: structs.Token{Name: name, Hash: name}, Bootstrap: name == "first", TTL: time.Hour}
	}
	if refusal := refusals(t, world, token("first"), token("second")); refusal != "" {
		t.Errorf("at the limit: %s", refusal)
	}
	if refusal := refusals(t, world, token("third")); !strings.Contains(refusal, "exceeds the limit tokens (2)") {
		t.Errorf("one above the limit: %q", refusal)
	}
	world.Now = world.Now.Add(2 * time.Hour)
	rows := func() int { return len(slices.Collect(state.All[*structs.Token](world.View().Reader))) }
	if refusal := refusals(t, world, token("third"), token("fourth")); refusal != "" || rows() != 2 {
		t.Errorf("after two have expired there are %d rows: %s", rows(), refusal)
	}
}
