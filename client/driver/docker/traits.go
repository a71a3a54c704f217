package docker

import (
	"context"
	"slices"
	"strconv"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
)

// The engine's log has logFiles of logFileBytes. The local driver's format adds less than logRecordBytes to a short line.
const (
	localLog       = "local"
	logFiles       = 5
	logFileBytes   = 10_000_000
	logRecordBytes = 32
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
	known.log = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": strconv.Itoa(logFileBytes), "max-file": strconv.Itoa(logFiles)}}
	if slices.Contains(answer.Info.Plugins.Log, localLog) {
		known.log.Type, known.log.Config["compress"] = localLog, "false"
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.known = known
	return known, nil
}
