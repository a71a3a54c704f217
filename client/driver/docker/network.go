package docker

import (
	"context"
	"errors"
	"sync"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker/keeper"
	"github.com/weirflow/weir/structs"
)

// sharedNetwork is the network and the IPC namespace of an allocation that has several containers.
// It lasts while any has a sandbox, or HoldNetwork holds it.
type sharedNetwork struct {
	users int // guarded by the driver's mu

	mu sync.Mutex
	// holder is an idle container that owns the namespaces and /dev/shm, since any of the task's own may end first.
	holder string
}

// setNetwork chooses a container's network, host name and IPC namespace. It starts the holder of shared ones if there is none yet.
func (s *sandbox) setNetwork(to *settings) error {
	name := driver.HostName(s.job.Task)
	mode := s.info.network
	if s.job.Task.HostNetwork {
		mode = "host"
	}
	if !s.job.Shared || mode.IsHost() {
		to.host.NetworkMode, to.config.Hostname = mode, name
		if mode.IsHost() && name != "" {
			to.host.ExtraHosts = []string{name + ":127.0.0.1"}
		}
	}
	if !s.job.Shared {
		return nil
	}
	network := s.driver.joinNetwork(s.job.ID)
	s.network = network
	network.mu.Lock()
	defer network.mu.Unlock()
	if network.holder == "" {
		holder, err := s.startHolder(to.config.Image, mode)
		if err != nil {
			return err
		}
		network.holder = holder
	}
	to.host.IpcMode = container.IpcMode("container:" + network.holder)
	if mode.IsHost() {
		return nil
	}
	to.host.NetworkMode = container.NetworkMode("container:" + network.holder)
	// Docker gives the container the holder's host name, and refuses any other.
	if s.info.podman {
		to.config.Hostname = name
	}
	return nil
}

// startHolder starts a container that only runs the keeper, and returns its ID.
func (s *sandbox) startHolder(image string, network container.NetworkMode) (string, error) {
	program, err := s.stageKeeper("holder")
	if err != nil {
		return "", err
	}
	holder := &settings{
		config: container.Config{
			Image: image, Entrypoint: []string{keeper.Path}, User: "65535", Hostname: driver.HostName(s.job.Task), Labels: s.labels(),
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
			// The keeper waits for the end of its input, which never comes because nobody attaches.
			OpenStdin: true,
		},
		host: container.HostConfig{NetworkMode: network, Mounts: []mount.Mount{program}, CapDrop: []string{"ALL"}},
	}
	// That is Podman's default, for which only its later versions know the word.
	if !s.info.podman {
		holder.host.IpcMode = container.IPCModeShareable
	}
	id, err := s.create("network", holder)
	if err != nil {
		return "", err
	}
	if _, err := call(s.driver.api.ContainerStart, id, client.ContainerStartOptions{}); err != nil {
		return "", errors.Join(s.driver.wrapError("making the task's network", err), s.driver.remove(id))
	}
	return id, nil
}

// SharesNetwork reports whether the engine lacks a bridge.
func (d *dockerDriver) SharesNetwork(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := d.api.NetworkInspect(ctx, "bridge", client.NetworkInspectOptions{})
	return err != nil
}

// HoldNetwork keeps an allocation's network, once it is made, even while none of its containers exists.
func (d *dockerDriver) HoldNetwork(id structs.AllocationID) (release func() error) {
	network := d.joinNetwork(id)
	return func() error { return d.leaveNetwork(id, network) }
}

func (d *dockerDriver) joinNetwork(id structs.AllocationID) *sharedNetwork {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.networks[id] == nil {
		d.networks[id] = &sharedNetwork{}
	}
	d.networks[id].users++
	return d.networks[id]
}

func (d *dockerDriver) leaveNetwork(id structs.AllocationID, network *sharedNetwork) error {
	d.mu.Lock()
	network.users--
	last := network.users == 0
	if last {
		delete(d.networks, id)
	}
	d.mu.Unlock()
	if !last || network.holder == "" {
		return nil
	}
	return d.remove(network.holder)
}

// Address returns the container's IP address, or "" if it is on the host's network.
func (p *process) Address() string {
	found, err := p.driver.inspect(p.id)
	if err == nil && found.HostConfig.NetworkMode.IsContainer() {
		found, err = p.driver.inspect(found.HostConfig.NetworkMode.ConnectedContainer())
	}
	if err != nil || found.NetworkSettings == nil {
		return ""
	}
	for _, endpoint := range found.NetworkSettings.Networks {
		if endpoint != nil && endpoint.IPAddress.IsValid() {
			return endpoint.IPAddress.String()
		}
	}
	return ""
}
