package docker

import (
	"context"
	"slices"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

// traits are the ways in which engines differ.
type traits struct {
	podman       bool
	architecture string
	network      container.NetworkMode
	log          container.LogConfig
}

func (d *dockerDriver) traits(ctx context.Context) (*traits, error) {
	d.mu.Lock()
	known := d.known
	d.mu.Unlock()
	if known != nil {
		return known, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := d.engine.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, d.failure("asking what the engine can do", err)
	}
	version, err := d.engine.ServerVersion(ctx, client.ServerVersionOptions{})
	if err != nil {
		return nil, d.failure("asking for the engine's version", err)
	}
	known = &traits{architecture: answer.Info.Architecture, network: "bridge"}
	known.podman = slices.ContainsFunc(version.Components, func(c system.ComponentVersion) bool { return c.Name == "Podman Engine" })
	if _, err := d.engine.NetworkInspect(ctx, "bridge", client.NetworkInspectOptions{}); errdefs.IsNotFound(err) {
		known.network = "host"
	} else if err != nil {
		return nil, d.failure("asking for the engine's network", err)
	}
	// The engine's log is read only to catch up after a break. Unlike json-file, local keeps bytes that are not UTF-8.
	known.log = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": "10m", "max-file": "5"}}
	if slices.Contains(answer.Info.Plugins.Log, "local") {
		known.log.Type, known.log.Config["compress"] = "local", "false"
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known = known
	return known, nil
}
