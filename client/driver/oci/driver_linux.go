package oci

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/cgroup"
	"github.com/weirflow/weir/client/driver/view"
	"github.com/weirflow/weir/client/image"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
)

type ociDriver struct {
	// Setup.Dir stays empty. Each namespace mounts its own scratch files there.
	driver.Setup
	cgroups cgroup.Parents
	users   users

	mu   sync.Mutex
	pods map[structs.AllocationID]*pod
	// filters are the seccomp programs by capabilities, for the most recent sets.
	filters map[uint64][]bpf.RawInstruction
}

// New returns the driver. It makes one container as a trial, and says why if that fails.
func New(setup driver.Setup) (driver.Driver, error) {
	if !process.CanConfine {
		return nil, errors.New("it needs amd64 or arm64")
	}
	d := &ociDriver{
		Setup: setup, cgroups: cgroup.Find("/"), users: users{reaper: setup.Reaper, mapping: userns.Mapping()},
		pods: map[structs.AllocationID]*pod{}, filters: map[uint64][]bpf.RawInstruction{},
	}
	d.cgroups.Sweep()
	// A full disk is temporary, and no reason to do without the driver.
	if err := d.trial(); err != nil && !disk.IsFull(err) {
		return nil, err
	}
	return d, nil
}

// trial makes a container of an empty image, and runs nothing in it.
func (d *ociDriver) trial() error {
	s := &sandbox{driver: d, job: &driver.Job{Task: &structs.Task{}, Marker: "trial"}, pod: &pod{}, config: &config{dir: "/"}}
	err := s.makeFolders()
	if err == nil {
		_, err = process.OnDisposableThread(func() (*process.Tree, error) { return nil, s.makeContainer() })
	}
	return errors.Join(err, s.Close())
}

// sandbox is one container. Prepare sets the first fields, and Start the rest.
type sandbox struct {
	driver *ociDriver
	job    *driver.Job
	image  *image.Image
	config *config
	pod    *pod
	cgroup *cgroup.Group
	// upper has what the container writes to its root, and work is the overlay's scratch folder.
	upper, work string

	identity *identity
	init     *process.Init
	// namespaces is a pidfd of init, by which a thread joins the container.
	namespaces *os.File
	view       *view.View
	// null is the container's own /dev/null, which stands in for the host's as a stream. Through that one it could change the host's file.
	null *os.File
}

func (d *ociDriver) Prepare(ctx context.Context, job *driver.Job) (driver.Sandbox, error) {
	s := &sandbox{driver: d, job: job}
	if err := s.prepare(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *sandbox) prepare(ctx context.Context) (err error) {
	d, job := s.driver, s.job
	s.image, err = d.Images.Get(ctx, job.Task.Image, job.Task.Pull, job.ReportWait)
	if _, isPull := errors.AsType[*image.PullError](err); isPull {
		return fmt.Errorf("%w; to do without images, give `weir run` or `weir agent -dev` the flag `-driver exec`", err)
	} else if err != nil {
		return err
	}
	if s.config, err = d.configure(job, s.image.Config); err != nil {
		return err
	}
	s.pod = d.joinPod(job.ID)
	if err := s.pod.open(job, s.config.mayChangeNetwork()); err != nil {
		return err
	}
	s.cgroup = d.cgroups.Make(job.Task.Limits, func(resource string, why error) {
		job.Note(fmt.Sprintf("the %s limit is not applied: %v", resource, why))
	})
	if err := s.makeFolders(); err != nil {
		return driver.FileError("preparing the task's files", err)
	}
	return nil
}

// makeFolders never reuses a folder, since a descriptor that a container has passed to another could still reach it.
func (s *sandbox) makeFolders() error {
	base := filepath.Join(s.driver.TasksDir, s.job.Marker)
	s.upper, s.work = base+".upper", base+".work"
	if err := errors.Join(os.MkdirAll(s.driver.Dir, 0o700), os.Mkdir(s.work, 0o700), os.Mkdir(s.upper, 0o755)); err != nil {
		return err
	}
	return os.Chmod(s.upper, 0o755)
}

func (s *sandbox) Export(path string) (io.ReadCloser, error) {
	return driver.Tarball(driver.Resolve(s.config.dir, path), s.open)
}

func (s *sandbox) Open(path string) (io.ReadCloser, error) {
	return driver.OnlyRegular(s.open(driver.Resolve(s.config.dir, path)))
}

// open refuses the kernel's files, which would show this process more than they show the container.
func (s *sandbox) open(path string) (*os.File, error) {
	file, err := s.view.Open(path)
	if err != nil {
		return nil, err
	}
	var system unix.Statfs_t
	err = unix.Fstatfs(int(file.Fd()), &system)
	if system.Type == unix.PROC_SUPER_MAGIC || system.Type == unix.SYSFS_MAGIC {
		err = errors.New("it lies in /proc or /sys")
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func (s *sandbox) Close() error {
	if s.init != nil {
		s.init.Stop()
		s.init.Wait()
	}
	_, _ = s.namespaces.Close(), s.null.Close() // Closing a nil file only returns an error.
	s.identity.close()
	s.view.Close()
	if s.image != nil {
		s.image.Release()
	}
	err := s.cgroup.Remove()
	if s.upper != "" {
		err = errors.Join(err, driver.RemoveAll(s.upper), driver.RemoveAll(s.work))
	}
	return errors.Join(err, s.pod.leave())
}
