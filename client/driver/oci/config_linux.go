package oci

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	ocispec "github.com/opencontainers/image-spec/specs-go/v1"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/oci/seccomp"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// defaultPath is Docker's, for an image that sets none.
const defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

// maxFilters bounds the seccomp programs that are kept. Most nodes need one or two.
const maxFilters = 32

// config is what a task and its image say of a container.
type config struct {
	argv, env []string
	dir       string
	// user is the image's, as in "app:staff". The security context overrides it.
	user     string
	security structs.Security
	mounts   []structs.Mount
	binds    []driver.Bind
	// volumes are the folders that the image expects to write to.
	volumes []string
	devices devices

	capabilities uint64
	filter       []bpf.RawInstruction
}

func (c *config) isPrivileged() bool { return isTrue(c.security.Privileged) }

// isUnmasked reports whether the container sees all of /proc, and may write to all of it.
func (c *config) isUnmasked() bool { return c.isPrivileged() || c.security.ProcMount == "Unmasked" }

func (c *config) mayChangeNetwork() bool {
	return c.isUnmasked() || c.capabilities&(1<<unix.CAP_NET_ADMIN|1<<unix.CAP_SYS_ADMIN|1<<unix.CAP_BPF) != 0
}

func isTrue(flag *bool) bool { return flag != nil && *flag }

func (d *ociDriver) configure(job *driver.Job, image ocispec.ImageConfig) (c *config, err error) {
	task := job.Task
	c = &config{argv: commandLine(task, image), user: image.User, dir: driver.Resolve("/", cmp.Or(task.WorkingDir, image.WorkingDir))}
	if len(c.argv) == 0 {
		return nil, &driver.CommandError{Reason: "neither the task nor its image has a command"}
	}
	if c.mounts, c.binds, err = driver.MountsAndBinds(job); err != nil {
		return nil, err
	}
	c.volumes = slices.Sorted(maps.Keys(image.Volumes))
	if task.Security != nil {
		c.security = *task.Security
	}
	if err := d.confine(c, job.Note); err != nil {
		return nil, fmt.Errorf("securityContext: %w", err)
	}
	if c.devices, err = findDevices(task.Devices, c.isPrivileged()); err != nil {
		return nil, err
	}
	defaults := []string{"PATH=" + defaultPath, "HOSTNAME=" + driver.HostName(task)}
	if d.users.hasOneID() {
		defaults = append(defaults, "APT_CONFIG="+aptConfigPath)
	}
	c.env = merge(defaults, image.Env, task.Env, c.devices.env)
	return c, nil
}

// commandLine follows Kubernetes: a command replaces both of the image's lists, and arguments alone replace the second.
func commandLine(task *structs.Task, image ocispec.ImageConfig) []string {
	arguments := task.Args
	if task.Script != "" {
		arguments = slices.Concat(arguments, []string{driver.ScriptPath})
	}
	switch {
	case len(task.Command) > 0:
		return slices.Concat(task.Command, arguments)
	case len(arguments) > 0:
		return slices.Concat(image.Entrypoint, arguments)
	default:
		return slices.Concat(image.Entrypoint, image.Cmd)
	}
}

// merge joins lists of NAME=value entries. The last value of a name wins.
func merge(lists ...[]string) (env []string) {
	places := map[string]int{}
	for _, entry := range slices.Concat(lists...) {
		name, _, _ := strings.Cut(entry, "=")
		if place, seen := places[name]; seen {
			env[place] = entry
		} else {
			places[name], env = len(env), append(env, entry)
		}
	}
	return env
}

// confine works out the capabilities and the seccomp filter. It refuses what would be unsafe to ignore, and notes the rest.
func (d *ociDriver) confine(c *config, note func(string)) (err error) {
	asked := &c.security
	if err := driver.CheckIDs(asked); err != nil {
		return err
	}
	switch profileType(asked.AppArmorProfile) {
	case "Localhost":
		return errors.New("the oci driver cannot honour an appArmorProfile of type Localhost")
	case "RuntimeDefault":
		note("appArmorProfile is RuntimeDefault, and the oci driver's default is to have none")
	}
	if profileType(asked.SeccompProfile) == "Localhost" {
		return errors.New("a seccompProfile of type Localhost cannot be used: it names a file of the kubelet's")
	}
	if driver.HasSELinuxOptions(asked) {
		note("seLinuxOptions is ignored")
	}
	if c.isPrivileged() {
		c.capabilities = math.MaxUint64
		return nil
	}
	var drop, add []string
	if asked.Capabilities != nil {
		drop, add = asked.Capabilities.Drop, asked.Capabilities.Add
	}
	if c.capabilities, err = process.ContainerCapabilities(drop, add); err != nil || profileType(asked.SeccompProfile) == "Unconfined" {
		return err
	}
	c.filter, err = d.filter(c.capabilities)
	return err
}

func profileType(profile *spec.SecurityProfile) string {
	if profile == nil {
		return ""
	}
	return profile.Type
}

func (d *ociDriver) filter(capabilities uint64) ([]bpf.RawInstruction, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if filter := d.filters[capabilities]; filter != nil {
		return filter, nil
	}
	if len(d.filters) == maxFilters {
		clear(d.filters)
	}
	var ignored []string
	if d.users.hasOneID() {
		ignored = ownerCalls
	}
	filter, err := seccomp.Compile(process.CapabilityNames(capabilities), ignored)
	d.filters[capabilities] = filter
	return filter, err
}
