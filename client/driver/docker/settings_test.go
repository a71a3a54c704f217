package docker

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

func TestTheSecurityContextApplies(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell(`id -u; id -G; grep -E 'NoNewPrivs|CapBnd' /proc/self/status | cut -f2; touch /tmp/x || echo read-only`)
	job.Task.Security = &structs.Security{
		FSGroup: new(int64(30)),
		Groups:  []int64{40},
		SecurityContext: spec.SecurityContext{
			Identity:                 spec.Identity{RunAsUser: new(int64(10)), RunAsGroup: new(int64(20)), RunAsNonRoot: new(true)},
			AllowPrivilegeEscalation: new(false),
			ReadOnlyRootFilesystem:   new(true),
			Capabilities:             &spec.Capabilities{Drop: []string{"ALL"}, Add: []string{"CHOWN"}},
		},
	}
	n.start(job).ends(0, "10\n20 30 40\n0000000000000001\n1\nread-only\n")
}

func TestWhatCannotBeMadeSafeIsRefused(t *testing.T) {
	nonRoot := spec.Identity{RunAsNonRoot: new(true)}
	for _, c := range []struct {
		identity        spec.Identity
		imageUser, want string
	}{
		{nonRoot, "", "would run as root"},
		{nonRoot, "0:5", "would run as root"},
		{nonRoot, "app", `the image's user "app" is not a number`},
		{spec.Identity{RunAsNonRoot: new(true), RunAsUser: new(int64(0))}, "5", "would run as root"},
		{spec.Identity{SeccompProfile: &spec.SecurityProfile{Type: profileLocalhost}}, "", "seccompProfile"},
	} {
		task := &structs.Task{Security: &structs.Security{SecurityContext: spec.SecurityContext{Identity: c.identity}}}
		_, err := newSettings(&driver.Job{Task: task}, localImage{user: c.imageUser, hasCommand: true})
		wantError(t, err, c.want)
	}
}

func TestGPUsAreRenumberedUnlessAllAreVisible(t *testing.T) {
	for privileged, want := range map[bool]string{false: "0,1", true: "2,5"} {
		task := &structs.Task{
			Env:      []string{driver.CUDAVariable + "=2,5"},
			Devices:  map[string][]int{driver.NvidiaGPU: {2, 5}},
			Security: &structs.Security{SecurityContext: spec.SecurityContext{Privileged: &privileged}},
		}
		s := must(newSettings(&driver.Job{Task: task}, localImage{hasCommand: true}))
		if !slices.Equal(s.host.DeviceRequests[0].DeviceIDs, []string{"2", "5"}) || s.config.Env[len(s.config.Env)-1] != driver.CUDAVariable+"="+want {
			t.Errorf("privileged is %v: asks for %+v, with %q", privileged, s.host.DeviceRequests, s.config.Env)
		}
	}
}

func TestPodmanIsAskedForGPUsByTheirCDINames(t *testing.T) {
	job := &driver.Job{Task: &structs.Task{Devices: map[string][]int{driver.NvidiaGPU: {2, 5}}}}
	for _, version := range []string{"5.4.0", "5.10.1", "6.0.0-dev"} {
		s := must(newSettings(job, localImage{hasCommand: true}))
		check(t, s.adaptToPodman(version))
		if got := s.host.DeviceRequests[0]; got.Driver != "cdi" || !slices.Equal(got.DeviceIDs, []string{"nvidia.com/gpu=2", "nvidia.com/gpu=5"}) {
			t.Errorf("Podman %s is asked for %+v", version, got)
		}
	}
	wantError(t, must(newSettings(job, localImage{hasCommand: true})).adaptToPodman("5.3.2"), "only since 5.4, and this is 5.3.2")
}
