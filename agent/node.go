package agent

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/structs"
)

// startClient starts the node, in the data folder or else in a temporary one.
func (a *Agent) startClient(id structs.NodeID) error {
	c := client.Config{
		ID: id, Name: a.config.Name, AgentDir: a.config.DataDir,
		Drivers: a.config.Drivers, Labels: a.config.Labels, MaxTasks: a.config.MaxTasks,
		Servers: a.server.Methods(), Logger: a.config.Logger.Named("client"),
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

	var err error
	if a.client, err = client.Start(c); err != nil {
		return err
	}
	a.server.Nodes().Connect(id, a.client.Methods())
	return nil
}
