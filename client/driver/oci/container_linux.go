package oci

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/view"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/internal/lists"
)

const (
	// namespaces are those that a probe joins. Its user namespace comes with its Confinement.
	namespaces = unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWNET
	// joinTimeout is how long a container may hold up the start of a probe, as by stopping it, before it is killed. Other launches wait meanwhile.
	joinTimeout = 3 * time.Second
)

// container is a running task.
type container struct {
	*driver.Program
	sandbox *sandbox
}

func (s *sandbox) Start(stdio driver.Stdio) (driver.Process, error) {
	tree, err := s.launch(s.makeContainer, s.config.argv, stdio)
	if err != nil {
		return nil, err
	}
	startBeside := func(probe *driver.Job, stdio driver.Stdio) (*process.Tree, error) {
		defer time.AfterFunc(joinTimeout, s.init.Stop).Stop()
		return s.launch(s.join, probe.Task.Command, stdio)
	}
	program := driver.NewProgram(tree, s.job, startBeside)
	program.OOMKilled = s.cgroup.OOMKilled
	return &container{Program: program, sandbox: s}, nil
}

// launch starts a command with the container's rights and limits. enter must move the calling thread into the container.
func (s *sandbox) launch(enter func() error, argv []string, stdio driver.Stdio) (*process.Tree, error) {
	entry, err := s.cgroup.Open()
	if err != nil {
		return nil, err
	}
	defer entry.Close()
	return process.OnDisposableThread(func() (*process.Tree, error) {
		if err := enter(); err != nil {
			return nil, err
		}
		if err := entry.Enter(); err != nil {
			return nil, err
		}
		c, who := s.config, s.identity
		if int(who.outside.Uid) != os.Geteuid() {
			view.ChownPipes(stdio, who.outside)
		}
		for _, stream := range []**os.File{&stdio.In, &stdio.Out, &stdio.Err} {
			if info, err := (*stream).Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
				*stream = s.null
			}
		}
		escalation := c.security.AllowPrivilegeEscalation
		return driver.StartCommand(s.driver.Reaper, process.Command{
			Argv: argv, Env: merge([]string{"HOME=" + who.home}, c.env), Dir: c.dir, Cgroup: entry.Unified,
			Privileges:  process.Privileges{User: who.inside, NoNew: escalation != nil && !*escalation},
			Confinement: &process.Confinement{UserNamespace: who.namespace, Capabilities: c.capabilities, Filter: c.filter},
		}, stdio)
	})
}

// join moves the calling thread into the running container.
func (s *sandbox) join() error {
	if s.pod.network == nil {
		return join(s.namespaces, namespaces&^unix.CLONE_NEWNET)
	}
	return join(s.namespaces, namespaces)
}

// makeContainer makes the container's namespaces, its root and its init, and moves the calling thread into it for good.
func (s *sandbox) makeContainer() (err error) {
	const doing = "making the container: %w"
	if err := s.pod.enter(driver.HostName(s.job.Task)); err != nil {
		return fmt.Errorf(doing, err)
	}
	if err := s.mountRoot(); err != nil {
		return fmt.Errorf(doing, err)
	}
	who, err := lookUp(unix.AT_FDCWD, s.config)
	if err != nil {
		return err
	}
	if s.identity, err = s.driver.users.identify(who, s.config, s.job.Note); err != nil {
		return err
	}
	// This comes before /proc is mounted, through which a link could lead to the host while that is still in the namespace.
	if err := s.attachFiles(); err != nil {
		return err
	}
	if err := s.startInit(); err != nil {
		return fmt.Errorf(doing, err)
	}
	if err := s.runHooks(); err != nil {
		return err
	}
	if err := s.seal(); err != nil {
		return fmt.Errorf(doing, err)
	}
	return nil
}

// attachFiles mounts the volumes, inputs, mounted files and devices, and makes the working directory.
func (s *sandbox) attachFiles() error {
	c, who := s.config, s.identity
	var own []string
	if len(c.binds) > 0 {
		own = lists.Map(s.job.Hidden, driver.RealPath)
	}
	if err := errors.Join(view.ChownInputs(s.job, who.outside), view.ChownBinds(c.binds, own, who.outside, who.fsGroup)); err != nil {
		return err
	}
	binds, err := view.CloneBinds(c.binds, own, s.deviceFlag())
	if err != nil {
		return err
	}
	defer binds.Close()
	devices, err := view.CloneBinds(c.devices.binds, nil, 0)
	if err != nil {
		return err
	}
	defer devices.Close()
	return inside(func() error {
		c.makeVolumes()
		mounts, err := view.MakeMounts(c.mounts, who.outside, who.fsGroup)
		if err != nil {
			return err
		}
		defer mounts.Close()
		return slices.Concat(binds, mounts, devices).Attach(view.FollowLinks, c.dir, who.outside)
	})
}

// makeVolumes makes the folders that the image declares as volumes, which stay writable under a read-only root, as under Kubernetes.
// It passes over any that cannot be made, since the task may have no use for it.
func (c *config) makeVolumes() {
	for _, name := range c.volumes {
		path := driver.RealPath(driver.Resolve("/", name))
		if path == "/" || driver.WithinAny(path, []string{"/dev", "/proc", "/sys"}) {
			continue
		}
		if err := os.MkdirAll(path, 0o755); err == nil && isTrue(c.security.ReadOnlyRootFilesystem) {
			_ = unix.Mount(path, path, "", unix.MS_BIND, "")
		}
	}
}

func (s *sandbox) startInit() (err error) {
	if s.init, err = s.driver.Reaper.StartInit(unix.CLONE_NEWPID, "proc"); err != nil {
		return err
	}
	pidfd, err := unix.PidfdOpen(s.init.PID(), 0)
	if err != nil {
		return os.NewSyscallError("pidfd_open", err)
	}
	s.namespaces = os.NewFile(uintptr(pidfd), "init")
	return nil
}

// seal leaves the calling thread with nothing of the host's files, and with its children in the container's PID namespace.
func (s *sandbox) seal() (err error) {
	var b builder
	if !s.config.isUnmasked() {
		b.protectProc()
	}
	b.pivot()
	if isTrue(s.config.security.ReadOnlyRootFilesystem) {
		b.readOnly("/", 0)
	}
	if b.Err != nil {
		return b.Err
	}
	if s.view, err = view.Hold("/proc/1/ns/mnt"); err != nil {
		return err
	}
	return join(s.namespaces, unix.CLONE_NEWPID)
}

// Kill ends init, whose end kills everything in the container.
func (c *container) Kill() {
	c.sandbox.init.Stop()
	c.Program.Kill()
}

// Tether has nothing to do, since init ends with this process.
func (c *container) Tether() error { return nil }

func (c *container) Wait() int {
	code := c.Program.Wait()
	c.sandbox.init.Stop()
	c.sandbox.init.Wait()
	return code
}

// MayHoldSocket also counts the container's orphans, which are init's children.
func (c *container) MayHoldSocket(inode uint32) bool {
	return c.Program.MayHoldSocket(inode) || process.MayHoldSocket([]int{c.sandbox.init.PID()}, inode)
}

func (c *container) Address() string { return c.sandbox.pod.address() }
