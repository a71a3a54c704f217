package membership

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/rpc/transport"
)

func TestAServerJoinsTheFirstClusterThatDialsItAndNoOther(t *testing.T) {
	stable := raft.NewInmemStore()
	for _, step := range []struct{ target, cluster, want string }{
		{"another", "first", "this is server self, not another"},
		{"self", "", "names no cluster"},
		{"self", "first", "<nil>"},
		{"self", "second", "belongs to cluster first"},
		{"self", "first", "<nil>"},
	} {
		// Loading it each time also shows that the cluster's ID outlives a restart.
		i, err := loadIdentity(stable, "self")
		if err != nil {
			t.Fatal(err)
		}
		err = i.checkServer(transport.Hello{Protocol: transport.ProtocolRaft, Target: step.target, Cluster: step.cluster})
		if !strings.Contains(fmt.Sprint(err), step.want) {
			t.Errorf("%+v gave %v", step, err)
		}
	}
}
