package cluster

import (
	"testing"

	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

func TestASecuredClusterBearsTheMainFaults(t *testing.T) {
	c, w := startWithWorkload(t, testcluster.Options{Secured: true, ShortTimeouts: true})
	survivesLeaderFault(c, w, (*testcluster.Member).Kill)
	survivesLeaderFault(c, w, (*testcluster.Member).Freeze)
	survivesLeaderFault(c, w, isolating(c, network.Drop))
	survivesLeaderFault(c, w, (*testcluster.Member).Wipe)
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
