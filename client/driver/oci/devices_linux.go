package oci

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	cdispecs "tags.cncf.io/container-device-interface/specs-go"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/process"
)

// The Container Device Interface (CDI) says in files of the host what a container needs to use a device. A resource's name is
// a kind of CDI's, and a device's index is its name there, as in nvidia.com/gpu=0.

const (
	hookTimeout = time.Minute
	// hookOutputBytes is how much of a failed hook's output is shown.
	hookOutputBytes = 1 << 10
)

// devices is what CDI adds to a container.
type devices struct {
	env   []string
	binds []driver.Bind
	hooks []*cdispecs.Hook
	// groups are the host's that may use the devices.
	groups []uint32
}

// findDevices looks up a task's devices. A resource that CDI does not know is only a count, such as of licences, unless it is a GPU.
func findDevices(assigned map[string][]int, seesAll bool) (found devices, _ error) {
	if len(assigned) == 0 {
		return found, nil
	}
	cache, err := cdi.NewCache(cdi.WithAutoRefresh(false), cdi.WithSpecDirs(cdi.DefaultSpecDirs...))
	if err != nil {
		return found, err
	}
	added := map[*cdi.Spec]bool{}
	for _, kind := range slices.Sorted(maps.Keys(assigned)) {
		isKnown := slices.ContainsFunc(cache.ListDevices(), func(name string) bool { return strings.HasPrefix(name, kind+"=") })
		if !isKnown && !strings.HasSuffix(kind, "/gpu") {
			continue
		}
		for _, index := range assigned[kind] {
			name := kind + "=" + strconv.Itoa(index)
			device := cache.GetDevice(name)
			if device == nil {
				return found, driver.NodeFault(unknownDevice(name, cache))
			}
			if file := device.GetSpec(); !added[file] {
				added[file], err = true, found.add(file.ContainerEdits)
			}
			if err := errors.Join(err, found.add(device.ContainerEdits)); err != nil {
				return found, fmt.Errorf("the device %s: %w", name, err)
			}
		}
	}
	if gpus := assigned[driver.NvidiaGPU]; len(gpus) > 0 && !seesAll {
		found.env = append(found.env, driver.CUDAVariable+"="+driver.RenumberGPUs(gpus))
	}
	return found, nil
}

func unknownDevice(name string, cache *cdi.Cache) error {
	err := fmt.Errorf("no file in %s describes the device %s: for NVIDIA's, run `nvidia-ctk cdi generate --output=/etc/cdi/nvidia.yaml` on the node",
		strings.Join(cdi.DefaultSpecDirs, " or "), name)
	if unread := cache.Refresh(); unread != nil {
		return fmt.Errorf("%w (%w)", err, unread)
	}
	return err
}

func (d *devices) add(edits cdispecs.ContainerEdits) error {
	d.env, d.groups = append(d.env, edits.Env...), append(d.groups, edits.AdditionalGIDs...)
	for _, node := range edits.DeviceNodes {
		host := cmp.Or(node.HostPath, node.Path)
		d.bind(host, node.Path, true)
		// The file keeps the host's owner and mode, so a container's user may need its group.
		if info, err := os.Stat(host); err == nil && info.Mode()&0o066 == 0o060 {
			d.groups = append(d.groups, info.Sys().(*syscall.Stat_t).Gid)
		}
	}
	for _, mount := range edits.Mounts {
		if mount.Type != "" && mount.Type != "bind" && mount.Type != "none" {
			return fmt.Errorf("the oci driver cannot make CDI's mount of type %s", mount.Type)
		}
		d.bind(mount.HostPath, mount.ContainerPath, slices.Contains(mount.Options, "ro"))
	}
	for _, hook := range edits.Hooks {
		if !slices.Contains([]string{cdi.PrestartHook, cdi.CreateRuntimeHook, cdi.CreateContainerHook}, hook.HookName) {
			return fmt.Errorf("the oci driver cannot run CDI's %s hook", hook.HookName)
		}
		d.hooks = append(d.hooks, hook)
	}
	if len(edits.NetDevices) > 0 {
		return errors.New("the oci driver cannot move network devices")
	}
	return nil
}

// bind adds a path of the host, unless another device has brought it already.
func (d *devices) bind(host, path string, readOnly bool) {
	if !slices.ContainsFunc(d.binds, func(bind driver.Bind) bool { return bind.Path == path }) {
		d.binds = append(d.binds, driver.Bind{Host: driver.RealPath(host), Path: path, ReadOnly: readOnly})
	}
}

// writeBundle puts on the stage the file in which hooks look for the container's root.
func (d *devices) writeBundle(b *builder, stage string) {
	if len(d.hooks) > 0 {
		bundle, _ := json.Marshal(specs.Spec{Version: specs.Version, Root: &specs.Root{Path: stage + "/root"}}) // It holds only strings.
		b.file("config.json", string(bundle), 0o644)
	}
}

// runHooks runs the host's programs that finish a device's setup, such as by adding its libraries to the linker's cache.
// They see the host's files, and the container's root at its place on the stage.
func (s *sandbox) runHooks() error {
	for _, hook := range s.config.devices.hooks {
		if err := s.runHook(hook); err != nil {
			return fmt.Errorf("the CDI hook %s: %w", strings.Join(append([]string{hook.Path}, hook.Args[min(len(hook.Args), 1):]...), " "), err)
		}
	}
	return nil
}

func (s *sandbox) runHook(hook *cdispecs.Hook) error {
	state, _ := json.Marshal(specs.State{Version: specs.Version, ID: s.job.Marker, Status: specs.StateCreating, Pid: s.init.PID(), Bundle: s.driver.Dir})
	input, err := memoryFile(state)
	if err != nil {
		return err
	}
	defer input.Close()
	output, err := memoryFile(nil)
	if err != nil {
		return err
	}
	defer output.Close()
	argv := hook.Args
	if len(argv) == 0 {
		argv = []string{hook.Path}
	}
	tree, err := s.driver.Reaper.Start(process.Command{
		Path: hook.Path, Argv: argv, Env: hook.Env, Dir: s.driver.Dir, Files: []uintptr{input.Fd(), output.Fd(), output.Fd()},
		KeepsCapabilities: true,
	})
	if err != nil {
		return err
	}
	timeout := hookTimeout
	if hook.Timeout != nil {
		timeout = time.Duration(*hook.Timeout) * time.Second
	}
	defer time.AfterFunc(timeout, tree.Kill).Stop()
	if code := tree.Wait(); code != 0 {
		printed, _ := io.ReadAll(io.NewSectionReader(output, 0, hookOutputBytes))
		return fmt.Errorf("it exited with %d: %s", code, strings.TrimSpace(string(printed)))
	}
	return nil
}

// memoryFile returns a file with this content that has no name, and so needs no reader or writer at its other end.
func memoryFile(content []byte) (*os.File, error) {
	fd, err := unix.MemfdCreate("hook", unix.MFD_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "hook")
	if _, err := file.WriteAt(content, 0); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}
