package agent

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/agent/server/membership"
	"github.com/weirflow/weir/agent/view"
)

// startServer opens the RPC port, works out the addresses to advertise, and starts the server.
func (a *Agent) startServer() error {
	port, err := a.listen("RPC", a.config.RPCAddr)
	if err != nil {
		return err
	}
	c := server.Config{
		Config: membership.Config{
			Name: a.config.Name, Version: a.config.Version, DataDir: a.dataPath(serverDir), Listener: port,
			Keys: a.keys, Insecure: a.config.Insecure, Logger: a.config.Logger.Named("server"),
		},
		NeedsToken: a.config.ACL, DisconnectAfter: a.config.DisconnectAfter, LostAfter: a.config.LostAfter,
		Labels: view.Labels, Memory: a.memory, Retention: a.config.Retention, Local: a.config.Local,
	}
	if c.Advertise, err = advertiseAddress("-advertise-rpc", a.config.AdvertiseRPC, boundAt(port)); err != nil {
		return err
	}
	if a.config.gossips() {
		c.Gossip = &membership.GossipConfig{Join: a.config.Join, Expect: a.config.BootstrapExpect, DeadAfter: a.config.DeadServerAfter}
		if a.config.Dev {
			c.Gossip.Expect = 1
		}
		if c.Gossip.Bind, c.Gossip.Advertise, err = a.config.gossipAddresses(); err != nil {
			return err
		}
	} else if a.config.Local == nil {
		// `weir run` ends before it has a history worth moving out of memory.
		c.ScratchDir = a.scratch
	}
	if a.server, err = server.Start(c); err != nil {
		return err
	}
	a.closers = append(a.closers, a.server.Shutdown)
	a.rpcAddr, a.serfAddr = a.server.Addr(), a.server.GossipAddr()
	return nil
}

// Recover makes the stopped server of a data folder the only member of a new cluster.
// It is for a cluster that has lost its quorum for good.
func Recover(dataDir, tlsDir string, dryRun bool) (server.Recovery, error) {
	dir := filepath.Join(dataDir, serverDir)
	if _, err := os.Stat(dir); err != nil {
		return server.Recovery{}, fmt.Errorf("%s is not a server's data folder: %w", dataDir, err)
	}
	unlock, err := lockDataDir(dataDir)
	if err != nil {
		return server.Recovery{}, err
	}
	defer unlock() //nolint:errcheck // the lock ends with the process
	return server.Recover(dir, tlsDir, dryRun)
}
