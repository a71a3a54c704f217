package scheduler_test

import (
	"testing"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Otherwise the restore of a later backup would undo the change.
func TestTokensFromABackupBecomeTheClustersOwnWhenTheyChange(t *testing.T) {
	for _, change := range []msg.Event{msg.TokenEvent{Token: structs.Token{Name: "new", Hash: "new"}}, msg.RevokeEvent{Name: "old"}} {
		s := newStory(t, plain)
		cluster := *s.world.View().Cluster()
		cluster.Tokens, cluster.TokensFrom = true, 1
		if err := s.world.Edit([]structs.Row{&cluster, &structs.Token{Name: "old", Hash: "old"}}, nil); err != nil {
			t.Fatal(err)
		}
		if s.world.View().Cluster().TokensFrom != 1 {
			t.Fatal("the edit did not take")
		}
		if refusal := s.do(change); refusal != "" || s.world.View().Cluster().TokensFrom != 0 {
			t.Errorf("after %T the tokens are still the backup's; refusal: %q", change, refusal)
		}
	}
}
