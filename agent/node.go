package agent

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// startClient starts the node, in the data folder or else in a temporary one.
func (a *Agent) startClient() (err error) {
	c := client.Config{
		ID: structs.NodeID(transport.IDOf(a.nodeKey)), Name: a.config.Name, AgentDir: a.config.DataDir, Hide: []string{a.config.TLSDir},
		KeepTasks: !a.config.Dev, Drivers: a.config.Drivers, MaxTasks: a.config.MaxTasks,
		Labels: a.config.Labels, Taints: a.config.Taints, Resources: a.config.Resources, Logger: a.config.Logger.Named("client"),
		AllowHostPaths: a.config.AllowHostPaths, AllowPrivileged: a.config.AllowPrivileged, AllowHostNetwork: a.config.AllowHostNetwork, Address: a.config.TaskAddress,
		AllowStubs: a.config.Local != nil, Local: a.config.Local != nil,
		IgnoreImages: a.config.IgnoreImages, Version: a.config.Version, DiskBudget: a.config.DiskBudget, KeepBudget: a.config.KeepBudget,
		Images: a.config.imageConfig(),
	}
	if a.config.Local != nil {
		c.DiskBudget = client.NoDiskBudget // `weir run` saves its results only once the workflow has finished.
		c.KeepBudget.Budget = client.NoDiskBudget
	}
	if c.AgentDir == "" {
		c.AgentDir = a.scratch
		c.Ephemeral, c.EphemeralRoot = true, a.scratch
	}
	c.DataDir = filepath.Join(c.AgentDir, clientDir)
	if err := os.MkdirAll(c.DataDir, 0o700); err != nil {
		return err
	}

	if a.server != nil {
		c.Servers = transport.AsNode(c.ID, a.server.Methods())
	} else {
		if a.remote, err = a.newRemote(); err != nil {
			return err
		}
		c.Servers = a.remote
		a.closers = append(a.closers, a.remote.Close)
	}
	if a.client, err = client.Start(c); err != nil {
		return err
	}
	if unused := a.UnusedImageFlags(); unused != "" {
		c.Logger.Warn(unused)
	}
	if a.server != nil {
		a.server.Nodes().Connect(c.ID, a.client.Methods())
	} else {
		a.remote.Start(a.client.Methods())
	}
	return nil
}

// imageConfig adds the defaults of Dev, whose user is the operator. Its images outlast an agent that keeps nothing else.
func (c Config) imageConfig() client.ImageConfig {
	images := c.Images
	if images.DockerLogins == nil {
		images.DockerLogins = &c.Dev
	}
	if cache, err := os.UserCacheDir(); err == nil && c.DataDir == "" && images.Dir == "" {
		images.Dir = filepath.Join(cache, "weir", "images")
	}
	return images
}

// UnusedImageFlags returns a warning if the node has settings for images that its drivers do not use, and otherwise "".
func (a *Agent) UnusedImageFlags() string {
	if a.config.Images.IsDefault() || a.client.KeepsImages() {
		return ""
	}
	return "the flags for the cache of images and for registries have no effect, since only `-driver oci` uses them"
}

// newRemote returns a client's connection to the servers. It saves their addresses in the data folder,
// since every server of -servers may have been replaced by the next start.
func (a *Agent) newRemote() (*transport.Servers, error) {
	c := transport.ServersConfig{Seeds: a.config.Servers, Key: a.nodeKey, Keys: a.keys, Insecure: a.config.Insecure, Logger: a.config.Logger.Named("servers")}
	path := a.dataPath(clusterFile)
	text, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(text, &c.Known)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s, without which the client joins whichever cluster answers: %w", path, err)
	}
	c.Remember = func(known transport.Known) {
		text, _ := json.Marshal(known) // It holds only strings.
		if err := disk.WriteFile(path, append(text, '\n')); err != nil {
			c.Logger.Warn("cannot record the cluster's servers", "error", err)
		}
	}
	return transport.NewServers(c), nil
}

// scratchParent is where an agent without a data folder makes its temporary one. Empty means the system's default.
// On macOS containers run in a virtual machine, which by default sees the user's home but not always $TMPDIR.
func scratchParent(goos string) string {
	cache, err := os.UserCacheDir()
	if goos != "darwin" || err != nil {
		return ""
	}
	parent := filepath.Join(cache, "weir")
	if err := os.MkdirAll(parent, 0o700); err != nil {
		return ""
	}
	return parent
}
