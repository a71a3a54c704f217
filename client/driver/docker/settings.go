package docker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client/pkg/versions"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

const (
	// cpuPeriod is in microseconds. minQuota and minMemory are the smallest limits that an engine takes.
	cpuPeriod = 100_000
	minQuota  = 1000
	minMemory = 6 << 20
)

// settings are what the engine is told about a container.
type settings struct {
	config container.Config
	host   container.HostConfig
}

// newSettings translates everything in a job except its files and its network.
func newSettings(job *driver.Job, image localImage) (*settings, error) {
	task := job.Task
	s := &settings{
		config: container.Config{
			Image:      image.id,
			Entrypoint: task.Command,
			Cmd:        task.Args,
			Env:        slices.Clone(task.Env),
			// Kubernetes ignores an image's health check.
			Healthcheck: &container.HealthConfig{Test: []string{"NONE"}},
		},
		// The command runs below an init, as under Argo. As process 1 it would ignore SIGTERM unless it had a handler.
		host: container.HostConfig{Init: new(true), OomScoreAdj: driver.OOMScore},
	}
	s.setVariable("TINI_KILL_PROCESS_GROUP", "1")
	if task.Script != "" {
		s.config.Cmd = slices.Concat(task.Args, []string{driver.ScriptPath})
	}
	if len(s.config.Entrypoint)+len(s.config.Cmd) == 0 && !image.hasCommand {
		return nil, &driver.CommandError{Reason: "neither the task nor its image has a command"}
	}
	for _, text := range slices.Concat(task.Command, task.Args, task.Env) {
		// The engine's own refusal would quote the value.
		if strings.Contains(text, "\x00") {
			return nil, &driver.CommandError{Reason: "an argument or an environment variable holds a NUL byte"}
		}
		// The request is JSON, which would replace the invalid bytes.
		if !utf8.ValidString(text) {
			return nil, &driver.CommandError{Reason: "an argument or an environment variable is not valid UTF-8, which the engine cannot carry: pass it as an artifact or a mounted file"}
		}
	}
	if task.WorkingDir != "" {
		s.config.WorkingDir = driver.Resolve("/", task.WorkingDir)
	}
	s.applyLimits(task.Limits, job.Note)
	if err := s.applySecurity(task.Security, image.user, job.Note); err != nil {
		return nil, err
	}
	s.assignGPUs(task.Devices[driver.NvidiaGPU])
	return s, nil
}

func (s *settings) setVariable(name, value string) {
	s.config.Env = driver.WithVariable(s.config.Env, name, value)
}

func (s *settings) applyLimits(limits structs.Resources, note func(string)) {
	// Unlike NanoCPUs, a quota may exceed the engine's cores.
	if cpu := limits[structs.ResourceCPU]; cpu > 0 {
		s.host.CPUPeriod, s.host.CPUQuota = cpuPeriod, max(cpu*(cpuPeriod/1000), minQuota)
	}
	if memory := limits[structs.ResourceMemory]; memory > 0 {
		if memory < minMemory {
			memory = minMemory
			note("the memory limit is raised to 6Mi, the least that the engine takes")
		}
		s.host.Memory, s.host.MemorySwap = memory, memory
	}
}

// assignGPUs gives the container the NVIDIA devices with these indexes on the host.
func (s *settings) assignGPUs(indexes []int) {
	if len(indexes) == 0 {
		return
	}
	outside := lists.Map(indexes, strconv.Itoa)
	s.host.DeviceRequests = []container.DeviceRequest{{Driver: "nvidia", DeviceIDs: outside, Capabilities: [][]string{{"gpu"}}}}
	visible := driver.RenumberGPUs(indexes)
	// A privileged container sees all GPUs, under the host's numbers.
	if s.host.Privileged {
		visible = strings.Join(outside, ",")
	}
	s.setVariable(driver.CUDAVariable, visible)
}

// adaptToPodman makes up for the ways in which Podman differs from Docker and Kubernetes.
func (s *settings) adaptToPodman(version string) error {
	// Podman silently drops any request for devices that is not by their CDI names, and before 5.4 even those.
	for i, request := range s.host.DeviceRequests {
		if versions.LessThan(version, "5.4") {
			return fmt.Errorf("the task asks for a GPU, which Podman gives through Docker's API only since 5.4, and this is %s: upgrade it, or use -driver oci", version)
		}
		names := lists.Map(request.DeviceIDs, func(index string) string { return driver.NvidiaGPU + "=" + index })
		s.host.DeviceRequests[i] = container.DeviceRequest{Driver: "cdi", DeviceIDs: names}
	}
	// Without this, a forced removal would begin with SIGTERM and ten seconds of grace.
	s.config.StopTimeout = new(0)
	// The sources must be free of links, because an export reads some of them on the host and follows none.
	for i := range s.host.Mounts {
		s.host.Mounts[i].Source = driver.RealPath(s.host.Mounts[i].Source)
	}
	if !s.host.ReadonlyRootfs {
		return nil
	}
	// Podman would make these folders writable, and what is written there could not be read as an output.
	s.host.Tmpfs = map[string]string{}
	for _, path := range []string{"/run", "/tmp", "/var/tmp"} {
		if !slices.ContainsFunc(s.host.Mounts, func(m mount.Mount) bool { return m.Target == path }) {
			s.host.Tmpfs[path] = "ro"
		}
	}
	return nil
}

// These are the types of a seccomp or AppArmor profile, besides the engine's default.
const (
	profileUnconfined = "Unconfined"
	profileLocalhost  = "Localhost"
)

// applySecurity translates a security context. It refuses what would be unsafe to ignore, and notes the rest.
func (s *settings) applySecurity(security *structs.Security, imageUser string, note func(string)) error {
	s.config.User = imageUser
	if security == nil {
		return nil
	}
	if err := s.setUser(security.Identity); err != nil {
		return err
	}
	if security.FSGroup != nil {
		s.host.GroupAdd = append(s.host.GroupAdd, strconv.FormatInt(*security.FSGroup, 10))
	}
	for _, group := range security.Groups {
		s.host.GroupAdd = append(s.host.GroupAdd, strconv.FormatInt(group, 10))
	}
	s.host.Privileged, s.host.ReadonlyRootfs = isTrue(security.Privileged), isTrue(security.ReadOnlyRootFilesystem)
	if capabilities := security.Capabilities; capabilities != nil {
		s.host.CapAdd, s.host.CapDrop = capabilities.Add, capabilities.Drop
	}
	if allowed := security.AllowPrivilegeEscalation; allowed != nil && !*allowed {
		s.host.SecurityOpt = append(s.host.SecurityOpt, "no-new-privileges")
	}
	if len(security.SELinuxOptions) > 0 {
		note("seLinuxOptions is ignored")
	}
	if security.ProcMount == "Unmasked" {
		note("procMount is ignored")
	}
	return s.setProfiles(security.Identity)
}

func (s *settings) setUser(identity spec.Identity) error {
	if identity.RunAsUser != nil {
		s.config.User = strconv.FormatInt(*identity.RunAsUser, 10)
	}
	user, _, _ := strings.Cut(s.config.User, ":")
	if identity.RunAsGroup != nil {
		s.config.User = fmt.Sprintf("%s:%d", cmp.Or(user, "0"), *identity.RunAsGroup)
	}
	if isTrue(identity.RunAsNonRoot) && s.uid() == 0 {
		return errors.New("runAsNonRoot is set, and the container would run as root")
	}
	if isTrue(identity.RunAsNonRoot) && s.uid() == unknownUser {
		return fmt.Errorf("runAsNonRoot is set, and the image's user %q is not a number, so it may be root; set runAsUser", user)
	}
	return nil
}

// unknownUser stands for a user who is given by name, which only the image can turn into a number.
const unknownUser = -1

func (s *settings) uid() int {
	user, _, _ := strings.Cut(s.config.User, ":")
	if user == "" || user == "root" {
		return 0
	}
	if uid, err := strconv.Atoi(user); err == nil {
		return uid
	}
	return unknownUser
}

func (s *settings) setProfiles(identity spec.Identity) error {
	if profile := identity.SeccompProfile; profile != nil {
		switch profile.Type {
		case profileUnconfined:
			s.host.SecurityOpt = append(s.host.SecurityOpt, "seccomp=unconfined")
		case profileLocalhost:
			return errors.New("a seccompProfile of type Localhost cannot be used: it names a file of the kubelet's")
		}
	}
	if profile := identity.AppArmorProfile; profile != nil {
		switch profile.Type {
		case profileUnconfined:
			s.host.SecurityOpt = append(s.host.SecurityOpt, "apparmor=unconfined")
		case profileLocalhost:
			s.host.SecurityOpt = append(s.host.SecurityOpt, "apparmor="+profile.LocalhostProfile)
		}
	}
	return nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }
