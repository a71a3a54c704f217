package cluster

import (
	"testing"

	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

func TestASecuredClusterBearsTheMainFaults(t *testing.T) {
	c, w := busy(t, testcluster.Options{Secured: true, Impatient: true})
	outliveLeader(c, w, (*testcluster.Member).Kill)
	outliveLeader(c, w, (*testcluster.Member).Freeze)
	outliveLeader(c, w, isolating(c, network.Drop))
	outliveLeader(c, w, (*testcluster.Member).Wipe)
	lost := loseAndRegain(t, c, w)
	for _, m := range c.Members() {
		m.PowerOff()
	}
	assertError(t, w.Audit(), lost, "was lost")

	c.Run(0, "operator", "snapshot", "save", "backup")
	c.Run(0, "operator", "snapshot", "restore", "backup")
	c.Run(0, "operator", "scheduler", "resume")
	w.AuditLedger(0)
	for _, m := range c.Members() {
		m.With("WEIR_TOKEN=").Run(1, "list").Says("token")
	}
}
