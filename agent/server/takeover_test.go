// In changing a follower's address, hashicorp/raft v1.7.2 rewrites its ID, with the same value, while updateLastAppended reads it.
//go:build !race

package server_test

import (
	"net"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
)

func TestANewcomerTakesTheAddressThatAFollowerHasLeft(t *testing.T) {
	testenv.Slow(t)
	servers, left := startCluster(t), map[string]string{}
	leaderOf(t, servers)
	for _, s := range servers {
		left[s.config.ID] = s.Addr()
	}
	moveAll(t, servers)
	awaitVoters(t, servers)

	leader := leaderOf(t, servers)
	config := memberConfig(t, "newcomer", 3, leader)
	until(t, "the address is free", func() bool {
		var err error
		config.Listener, err = net.Listen("tcp", left[without(servers, leader)[0].config.ID])
		return err == nil
	})
	awaitVoters(t, append(servers, launchAsIs(t, config)))
}
