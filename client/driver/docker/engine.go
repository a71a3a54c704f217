package docker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/system"
	"github.com/moby/moby/client"
	"golang.org/x/sys/unix"
)

const pingTimeout = 5 * time.Second

// find returns the address of an engine that answers: the one that DOCKER_HOST or DOCKER_CONTEXT names, or else one at a usual socket.
// It looks for the system-wide sockets below root, which is "/" except in tests.
func find(ctx context.Context, getenv func(string) string, root string) (string, error) {
	host, source := getenv("DOCKER_HOST"), "DOCKER_HOST"
	if name := getenv("DOCKER_CONTEXT"); host == "" && name != "" && name != defaultContext {
		var err error
		if host, err = contextHost(getenv, name); err != nil || host == "" {
			return "", fmt.Errorf("cannot read the context %q that DOCKER_CONTEXT names: %w", name, cmp.Or(err, errors.New("it has no Docker endpoint")))
		}
		source = "the address of DOCKER_CONTEXT"
	}
	if host != "" {
		if err := ping(ctx, host); err != nil {
			return "", fmt.Errorf("no container engine answers at %s, %s: %s", source, host, engineMessage(err))
		}
		return host, nil
	}
	var tried []string
	for _, socket := range usualSockets(getenv, root) {
		if _, err := os.Stat(socket); errors.Is(err, fs.ErrNotExist) {
			tried = append(tried, socket)
		} else if err := ping(ctx, "unix://"+socket); err != nil {
			tried = append(tried, fmt.Sprintf("%s (%s)", socket, engineMessage(err)))
		} else {
			return "unix://" + socket, nil
		}
	}
	return "", fmt.Errorf("DOCKER_HOST is not set, and no container engine answers at %s", strings.Join(tried, ", "))
}

// usualSockets lists the socket of the current `docker context`, and then where Docker, Docker Desktop, Colima and Podman listen, in order of preference.
func usualSockets(getenv func(string) string, root string) []string {
	home, runtime := getenv("HOME"), getenv("XDG_RUNTIME_DIR")
	var sockets []string
	if name := currentContext(getenv); name != "" && getenv("DOCKER_CONTEXT") == "" {
		// A context that leads to another machine is of no use, since its engine would not see the node's files.
		host, _ := contextHost(getenv, name)
		if socket, isLocal := strings.CutPrefix(host, "unix://"); isLocal {
			sockets = append(sockets, socket)
		}
	}
	for _, place := range [][2]string{
		{root, "var/run/docker.sock"},
		{runtime, "docker.sock"},
		{home, ".docker/run/docker.sock"},
		{home, ".docker/desktop/docker.sock"},
		{home, ".colima/default/docker.sock"},
		{home, ".config/colima/default/docker.sock"},
		{runtime, "podman/podman.sock"},
		{root, "run/podman/podman.sock"},
		{home, ".local/share/containers/podman/machine/podman.sock"},
	} {
		if socket := filepath.Join(place[0], place[1]); place[0] != "" && !slices.Contains(sockets, socket) {
			sockets = append(sockets, socket)
		}
	}
	return sockets
}

func connect(host string) (*client.Client, error) {
	if !strings.HasPrefix(host, "unix://") && !strings.HasPrefix(host, "tcp://") {
		return nil, errors.New("the engine's address must start with unix:// or tcp://")
	}
	return client.New(client.WithHost(host))
}

func ping(ctx context.Context, host string) error {
	engine, err := connect(host)
	if err != nil {
		return err
	}
	defer engine.Close()
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	answer, err := engine.Ping(ctx, client.PingOptions{NegotiateAPIVersion: true})
	if err == nil && answer.APIVersion == "" {
		return errors.New("what answers is not an engine")
	}
	return err
}

// engineMessage returns the text of an engine's error, without the prefix that the client library adds.
func engineMessage(err error) string {
	return strings.TrimPrefix(err.Error(), "Error response from daemon: ")
}

// The engine keeps logFiles files of logFileBytes for each container. Its "local" format adds less than logRecordBytes to a short line.
const (
	localLog       = "local"
	logFiles       = 5
	logFileBytes   = 10_000_000
	logRecordBytes = 32
)

// engineInfo holds the ways in which engines differ, and the network and log settings that suit this one.
type engineInfo struct {
	podman  bool
	version string
	// Root in a container is the engine's own user if that is rootless, and a subordinate ID if it is remapped. Other users are subordinate IDs in both.
	rootless, remapped bool
	// containerdStore is set if containerd keeps the images, as it does by default since Docker 29.
	containerdStore bool
	architecture    string
	kernel          string
	network         container.NetworkMode
	log             container.LogConfig
}

// engineInfo asks the engine about itself, and caches the first answer.
func (d *dockerDriver) engineInfo(ctx context.Context) (*engineInfo, error) {
	d.mu.Lock()
	info := d.cachedInfo
	d.mu.Unlock()
	if info != nil {
		return info, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answer, err := d.api.Info(ctx, client.InfoOptions{})
	if err != nil {
		return nil, d.wrapError("asking what the engine can do", err)
	}
	version, err := d.api.ServerVersion(ctx, client.ServerVersionOptions{})
	if err != nil {
		return nil, d.wrapError("asking for the engine's version", err)
	}
	info = &engineInfo{architecture: answer.Info.Architecture, kernel: answer.Info.KernelVersion, network: "bridge"}
	info.podman = slices.ContainsFunc(version.Components, func(c system.ComponentVersion) bool { return c.Name == "Podman Engine" })
	info.version = version.Version
	info.rootless, info.remapped = slices.Contains(answer.Info.SecurityOptions, "name=rootless"), slices.Contains(answer.Info.SecurityOptions, "name=userns")
	info.containerdStore = slices.Contains(answer.Info.DriverStatus, [2]string{"driver-type", "io.containerd.snapshotter.v1"})
	if _, err := d.api.NetworkInspect(ctx, "bridge", client.NetworkInspectOptions{}); errdefs.IsNotFound(err) {
		info.network = "host"
	} else if err != nil {
		return nil, d.wrapError("asking for the engine's network", err)
	}
	// The engine's log is read only to catch up after a break. Unlike json-file, local keeps bytes that are not UTF-8.
	info.log = container.LogConfig{Type: "json-file", Config: map[string]string{"max-size": strconv.Itoa(logFileBytes), "max-file": strconv.Itoa(logFiles)}}
	if slices.Contains(answer.Info.Plugins.Log, localLog) {
		info.log.Type, info.log.Config["compress"] = localLog, "false"
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.cachedInfo = info
	return info, nil
}

// IsOnAnotherKernel tells an engine in a virtual machine, whose socket a process of this machine forwards, by its kernel's release.
func (d *dockerDriver) IsOnAnotherKernel(ctx context.Context) bool {
	info, err := d.engineInfo(ctx)
	var own unix.Utsname
	err = errors.Join(err, unix.Uname(&own))
	return err != nil || info.kernel != unix.ByteSliceToString(own.Release[:])
}
