package client

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/network"
	"github.com/weirflow/weir/client/supervisor"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

// defaultMaxTasks is how many tasks a node runs at once unless it is told otherwise.
const defaultMaxTasks = 128

// DiskBudget bounds the logs and artifacts that a node keeps of finished allocations. It is a flag's value.
type DiskBudget = inventory.Budget

// KeepBudget bounds a node's claims, and the artifacts that it keeps under a key. It is a flag's value.
type KeepBudget = inventory.KeepBudget

// NoDiskBudget evicts nothing.
var NoDiskBudget = inventory.Unbounded

// Config describes a node.
type Config struct {
	// ID must stay the same for as long as DataDir is kept.
	ID   structs.NodeID
	Name string
	// Version is that of the agent's binary.
	Version string
	// DataDir exists, and belongs to this client alone.
	DataDir string
	// AgentDir is the agent's whole data folder, which the exec driver hides from tasks.
	// It defaults to EphemeralRoot, or else DataDir.
	AgentDir string
	// Hide are further files and folders that the exec driver hides, such as keys.
	Hide []string
	// Ephemeral means that no state outlives the agent. Nothing is synced to disk,
	// and once the agent has gone its tasks are ended and EphemeralRoot is removed.
	Ephemeral     bool
	EphemeralRoot string
	// KeepTasks lets tasks run on at Shutdown, for the next agent to find. An ephemeral node cannot.
	KeepTasks bool
	// Drivers are names from package registry. The first that runs images takes the tasks that have one, and the first
	// of the others takes the rest. With none, the node uses the best that work.
	Drivers []string
	// IgnoreImages lets exec, and a raw_exec that is among Drivers, run the tasks with an image that docker does not take.
	IgnoreImages bool
	// AllowHostPaths are the folders at or below which a hostPath volume may lie. AllowPrivileged lets a container be privileged.
	AllowHostPaths  []string
	AllowPrivileged bool
	// AllowHostNetwork lets a task that would have a network of its own ask for the host's.
	AllowHostNetwork bool
	// AllowStubs is for `weir run` alone, since a stub may read any file of the host.
	AllowStubs bool
	// Local is for `weir run` too. The node then takes tasks whatever the state of its disk, memory and drivers.
	Local bool
	// Address is the IP at which other tasks reach a daemon that shares the host's network. It defaults to 127.0.0.1.
	Address  string
	Labels   map[string]string
	MaxTasks int
	Taints   []structs.Taint
	// Resources add to, or replace, the machine's CPU and memory. Zero offers none.
	Resources  structs.Resources
	DiskBudget DiskBudget
	KeepBudget KeepBudget
	Images     ImageConfig
	Servers    transport.Caller
	Logger     hclog.Logger
}

func (c *Config) check() error {
	if c.ID == "" || c.DataDir == "" || c.Servers == nil {
		return errors.New("a client needs an ID, a data folder and servers")
	}
	if c.MaxTasks < 0 {
		return fmt.Errorf("the most tasks to run at once must be positive, not %d", c.MaxTasks)
	}
	if c.KeepTasks && c.Ephemeral {
		return errors.New("a node that keeps no state cannot keep its tasks")
	}
	for name, amount := range c.Resources {
		if amount < 0 {
			return fmt.Errorf("the amount of the resource %q cannot be negative, as %d is", name, amount)
		}
	}
	for _, path := range c.AllowHostPaths {
		if !filepath.IsAbs(path) {
			return fmt.Errorf("-allow-host-path needs an absolute path, not %q", path)
		}
	}
	if c.Address != "" && net.ParseIP(c.Address) == nil {
		return fmt.Errorf("the node's address must be an IP address, not %q", c.Address)
	}
	return registry.Check(c.Drivers)
}

func (c *Config) supervisorOptions() (supervisor.Options, error) {
	// The supervisor works in another folder, so every path that it gets is made absolute.
	var failure error
	absolute := func(path string) string {
		if path == "" {
			return ""
		}
		path, err := filepath.Abs(path)
		failure = cmp.Or(failure, err)
		return path
	}
	var hidden []string
	for _, path := range append([]string{cmp.Or(c.AgentDir, c.EphemeralRoot), c.DataDir}, c.Hide...) {
		if path != "" {
			hidden = append(hidden, absolute(path))
		}
	}
	images := c.Images.settings(c.DataDir, absolute)
	if !driver.WithinAny(images.Dir, hidden) {
		hidden = append(hidden, images.Dir)
	}
	if slices.Contains(hidden, "/") {
		failure = errors.New("the root folder cannot be hidden from tasks, so it cannot be the data folder or the cache of images either")
	}
	slices.Sort(hidden)
	options := supervisor.Options{Dir: absolute(c.DataDir), Ephemeral: c.Ephemeral, EphemeralRoot: absolute(c.EphemeralRoot), Hello: proto.Hello{
		Node:         c.ID,
		Release:      c.Version,
		Drivers:      c.Drivers,
		Local:        c.Local,
		IgnoreImages: c.IgnoreImages,
		Images:       images,
		Hidden:       slices.Compact(hidden),
		Consent:      proto.Consent{HostPaths: c.AllowHostPaths, Privileged: c.AllowPrivileged, HostNetwork: c.AllowHostNetwork, Stubs: c.AllowStubs},
		Address:      cmp.Or(c.Address, "127.0.0.1"),
	}}
	return options, failure
}

// node describes the node to the servers, without the drivers and abilities that only its supervisor knows.
func (c *Config) node() structs.Node {
	hostname, err := os.Hostname()
	if err != nil {
		hostname = c.Name
	}
	labels := map[string]string{}
	for name, value := range map[string]string{"arch": runtime.GOARCH, "os": runtime.GOOS, "hostname": strings.ToLower(hostname)} {
		labels["kubernetes.io/"+name] = value
		labels["beta.kubernetes.io/"+name] = value
	}
	maps.Copy(labels, c.Labels)
	capacity := machine.Capacity()
	maps.Copy(capacity, c.Resources)
	maps.DeleteFunc(capacity, func(_ string, amount int64) bool { return amount == 0 })
	return structs.Node{
		ID:          c.ID,
		Name:        cmp.Or(c.Name, hostname),
		Labels:      labels,
		Version:     c.Version,
		MaxTasks:    cmp.Or(c.MaxTasks, defaultMaxTasks),
		Taints:      c.Taints,
		Capacity:    capacity,
		TaskAddress: c.Address,
	}
}

const (
	// filesPerTask covers a task's pipes, log and view, and one follower of that log.
	filesPerTask = 7
	// filesPerContainer are those that the oci driver adds: two for its init, and its /dev/null.
	filesPerContainer = 3
	// reservedFiles are for the supervisor's own use, and for launches under way.
	reservedFiles = 64
)

// fitFileLimit lowers maxTasks to what the limit on open files allows. The supervisor inherits this process's limit.
func fitFileLimit(maxTasks int, drivers []string, logger hclog.Logger) int {
	var limit syscall.Rlimit
	if err := syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit); err != nil {
		return maxTasks
	}
	networks := slices.ContainsFunc(drivers, func(name string) bool {
		kind := registry.Lookup(name)
		return kind.Runs == structs.Images && !kind.UsesEngine()
	})
	return fitFiles(maxTasks, uint64(limit.Cur), networks, logger) //nolint:unconvert // signed on some systems
}

// fitFiles leaves room for the tasks' networks too, if the supervisor makes those.
func fitFiles(maxTasks int, files uint64, networks bool, logger hclog.Logger) int {
	reserved, each := uint64(reservedFiles), uint64(filesPerTask)
	if networks {
		reserved, each = reserved+files/network.FlowShare, each+filesPerContainer+network.FilesPerNetwork
	}
	room := (max(files, reserved+each) - reserved) / each
	if room >= uint64(maxTasks) {
		return maxTasks
	}
	logger.Warn("the limit on open files lowers how many tasks run at once; raise it with ulimit -n",
		"limit", files, "tasks", room, "wanted", maxTasks)
	return int(room)
}
