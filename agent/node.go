package agent

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// startClient starts the node, in the data folder or else in a temporary one.
func (a *Agent) startClient() (err error) {
	c := client.Config{
		ID: structs.NodeID(transport.IDOf(a.key)), Name: a.config.Name, AgentDir: a.config.DataDir, Hide: []string{a.config.TLSDir},
		KeepTasks: !a.config.Dev, Drivers: a.config.Drivers, MaxTasks: a.config.MaxTasks,
		Labels: a.config.Labels, Taints: a.config.Taints, Resources: a.config.Resources, Logger: a.config.Logger.Named("client"),
	}
	if c.AgentDir == "" {
		root, err := os.MkdirTemp("", "weir-")
		if err != nil {
			return fmt.Errorf("making a folder for tasks: %w", err)
		}
		// The supervisor removes it too, for the case that this process is killed.
		a.closers = append(a.closers, func() error { return os.RemoveAll(root) })
		c.AgentDir, c.Ephemeral, c.EphemeralRoot = root, true, root
	}
	c.DataDir = filepath.Join(c.AgentDir, clientDir)
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return err
	}

	if a.server != nil {
		c.Servers = transport.AsNode(c.ID, a.server.Methods())
	} else {
		a.remote = a.newRemote()
		c.Servers, a.closers = a.remote, append(a.closers, a.remote.Close)
	}
	if a.client, err = client.Start(c); err != nil {
		return err
	}
	if a.server != nil {
		a.server.Nodes().Connect(c.ID, a.client.Methods())
	} else {
		a.remote.Start(a.client.Methods())
	}
	return nil
}

// newRemote remembers the servers across restarts, since by then all that the client was given may have been replaced.
func (a *Agent) newRemote() *transport.Servers {
	log := a.config.Logger.Named("servers")
	learned, _ := os.ReadFile(a.folder(serversFile)) // Without it there are the given ones.
	return transport.NewServers(transport.ServersConfig{
		Seeds: a.config.Servers, Learned: strings.Fields(string(learned)), Key: a.key, Keys: a.keys, Logger: log,
		Remember: func(addresses []string) {
			if err := writeDurably(a.folder(serversFile), strings.Join(addresses, "\n")+"\n"); err != nil {
				log.Warn("cannot record the servers' addresses", "error", err)
			}
		},
	})
}
