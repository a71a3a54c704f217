package docker

import (
	"errors"
	"sync"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"
)

// sharedNetwork is the network of an allocation that has several containers. It lasts while any has a sandbox.
type sharedNetwork struct {
	users int // guarded by the driver's mu

	mu sync.Mutex
	// holder is the container that owns the namespace, since any of the task's own may end first.
	holder string
}

// connect gives a container its network and its host name.
func (s *sandbox) connect(to *settings, engine *traits) error {
	name := hostName(s.job.Task)
	if !s.job.Shared || engine.network.IsHost() {
		to.host.NetworkMode, to.config.Hostname = engine.network, name
		if engine.network.IsHost() && name != "" {
			to.host.ExtraHosts = []string{name + ":127.0.0.1"}
		}
		return nil
	}
	network := s.joinNetwork()
	network.mu.Lock()
	defer network.mu.Unlock()
	if network.holder == "" {
		holder, err := s.startHolder(to.config.Image, engine)
		if err != nil {
			return err
		}
		network.holder = holder
	}
	to.host.NetworkMode = container.NetworkMode("container:" + network.holder)
	return nil
}

func (s *sandbox) startHolder(image string, engine *traits) (string, error) {
	keeper, err := s.stageKeeper("holder", engine.architecture)
	if err != nil {
		return "", err
	}
	id, err := s.create("network", &settings{
		config: container.Config{
			Image: image, Entrypoint: []string{keeperPath}, User: "65535", Hostname: hostName(s.job.Task), Labels: s.labels(),
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
			// Nobody attaches, so its input never ends.
			OpenStdin: true,
		},
		host: container.HostConfig{NetworkMode: engine.network, Mounts: []mount.Mount{keeper}, CapDrop: []string{"ALL"}},
	})
	if err != nil {
		return "", err
	}
	ctx, cancel := call()
	defer cancel()
	if _, err := s.driver.engine.ContainerStart(ctx, id, client.ContainerStartOptions{}); err != nil {
		return "", errors.Join(s.driver.failure("making the task's network", err), s.driver.remove(id))
	}
	return id, nil
}

func (s *sandbox) joinNetwork() *sharedNetwork {
	d := s.driver
	d.mu.Lock()
	defer d.mu.Unlock()
	if s.network = d.networks[s.job.ID]; s.network == nil {
		s.network = &sharedNetwork{}
		d.networks[s.job.ID] = s.network
	}
	s.network.users++
	return s.network
}

func (s *sandbox) leaveNetwork() error {
	d, network := s.driver, s.network
	if network == nil {
		return nil
	}
	d.mu.Lock()
	s.network = nil
	network.users--
	last := network.users == 0
	if last {
		delete(d.networks, s.job.ID)
	}
	d.mu.Unlock()
	if !last || network.holder == "" {
		return nil
	}
	return d.remove(network.holder)
}

// Address is empty on the host's network.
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
