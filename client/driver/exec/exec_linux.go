package exec

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/cgroup"
	"github.com/weirflow/weir/client/driver/view"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
)

// The default working directory is the root, as in most images, because workflows count on that.
const (
	defaultDir = "/"
	homeDir    = "/argo/home"
)

type execDriver struct {
	reaper  *process.Reaper
	roots   rootPool
	cgroups cgroup.Parents
}

// New returns the driver. It makes one view as a trial, and says why if that fails.
func New(setup driver.Setup) (driver.Driver, error) {
	d := &execDriver{reaper: setup.Reaper, cgroups: cgroup.Find("/")}
	d.roots = rootPool{dir: setup.TasksDir, spares: make(chan *root, driver.MaxSpares), withProgress: make(chan *root, driver.MaxSpares)}
	d.cgroups.Sweep()
	trial, err := d.prepare(&driver.Job{Task: &structs.Task{}}, driver.Rights{})
	if disk.IsFull(err) {
		return d, nil // A full disk is temporary, and no reason to fall back to another driver.
	}
	if err != nil {
		return nil, err
	}
	_, err = process.OnDisposableThread(func() (*process.Tree, error) { return nil, trial.makeView() })
	if err := errors.Join(err, trial.Close()); err != nil {
		return nil, err
	}
	return d, nil
}

// sandbox is one job's root and cgroup. dir is its working directory, and Start sets view and tree.
type sandbox struct {
	driver *execDriver
	job    *driver.Job
	dir    string
	mounts []structs.Mount
	binds  []driver.Bind
	rights driver.Rights
	cgroup *cgroup.Group
	layout layout
	root   *root
	view   *view.View
	tree   *process.Tree
}

func (d *execDriver) Prepare(_ context.Context, job *driver.Job) (driver.Sandbox, error) {
	rights, err := driver.CheckProgram(Kind, job)
	if err != nil {
		return nil, err
	}
	s, err := d.prepare(job, rights)
	if err != nil {
		return nil, driver.FileError("preparing the task's files", err)
	}
	s.cgroup = d.cgroups.Make(job.Task.Limits, func(resource string, why error) {
		job.Note(fmt.Sprintf("the %s limit is not applied: %v", resource, why))
	})
	return s, nil
}

// prepare makes the job's files on disk. Nothing is mounted until the task starts.
func (d *execDriver) prepare(job *driver.Job, rights driver.Rights) (*sandbox, error) {
	mounts, binds, err := driver.MountsAndBinds(job)
	if err != nil {
		return nil, err
	}
	s := &sandbox{driver: d, job: job, mounts: mounts, binds: binds, rights: rights, dir: driver.Resolve(defaultDir, job.Task.WorkingDir)}
	s.layout = newLayout(job, s.dir, s.mounts, s.binds)
	if s.root, err = d.roots.take(s.layout); err != nil {
		return nil, err
	}
	if script := job.Task.Script; script != "" {
		if err := os.WriteFile(s.root.dir+driver.ScriptPath, []byte(script), 0o755); err != nil {
			return nil, errors.Join(err, s.Close())
		}
	}
	if err := s.chownFiles(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// chownFiles gives the files that were made for a task to its user and its fsGroup, if it has those.
func (s *sandbox) chownFiles() error {
	user := s.rights.User
	if user == nil {
		return nil
	}
	if user.Uid != 0 {
		s.root.reusable = false
		if err := view.Chown(driver.RealPath(s.root.dir), user); err != nil {
			return err
		}
	}
	return errors.Join(view.ChownInputs(s.job, user), view.ChownBinds(s.binds, s.layout.hidden, user, s.rights.FSGroup))
}

// makeView makes the task's view, and moves the calling thread into it for good.
func (s *sandbox) makeView() error {
	const doing = "making a private view of the file system: %w"
	if err := view.Unshare(s.job.Task.Name, 0); err != nil {
		return fmt.Errorf(doing, err)
	}
	binds, err := view.CloneBinds(s.binds, s.layout.hidden, 0)
	if err != nil {
		return err
	}
	defer binds.Close()
	if s.view, err = enterView(s.root, s.layout.masked()); err != nil {
		return fmt.Errorf(doing, err)
	}
	mounts, err := view.MakeMounts(s.mounts, nil, s.rights.FSGroup)
	if err != nil {
		return err
	}
	defer mounts.Close()
	// The root already has any other working directory.
	dirInMount := ""
	if s.layout.isInMount(s.layout.resolve(s.dir)) {
		dirInMount = s.dir
	}
	if err := slices.Concat(binds, mounts).Attach(s.layout.resolve, dirInMount, s.rights.User); err != nil || !s.rights.ReadOnlyRoot {
		return err
	}
	return s.view.SetReadOnly()
}

func (s *sandbox) Export(path string) (io.ReadCloser, error) {
	return driver.Tarball(driver.Resolve(s.dir, path), s.view.Open)
}

func (s *sandbox) Open(path string) (io.ReadCloser, error) {
	return driver.OnlyRegular(s.view.Open(driver.Resolve(s.dir, path)))
}

// Close keeps the root for a later task, unless a stray process could still write to it.
func (s *sandbox) Close() error {
	s.view.Close()
	err := s.cgroup.Remove()
	if s.tree != nil && s.tree.MayHaveStrays() {
		return errors.Join(err, s.root.remove())
	}
	return errors.Join(err, s.driver.roots.release(s.root))
}

func (s *sandbox) Start(stdio driver.Stdio) (_ driver.Process, err error) {
	if s.rights.User != nil {
		view.ChownPipes(stdio, s.rights.User)
	}
	if s.tree, err = s.start(s.makeView, s.job, stdio); err != nil {
		return nil, err
	}
	startBeside := func(job *driver.Job, stdio driver.Stdio) (*process.Tree, error) {
		return s.start(func() error { return s.view.Join(s.job.Task.Name) }, job, stdio)
	}
	program := driver.NewProgram(s.tree, s.job, startBeside)
	program.OOMKilled = s.cgroup.OOMKilled
	return program, nil
}

// start starts a job with the task's rights and limits. enter must move the calling thread into the task's view.
func (s *sandbox) start(enter func() error, job *driver.Job, stdio driver.Stdio) (*process.Tree, error) {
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
		places := driver.Places{Dir: s.dir, Home: homeDir, Script: driver.ScriptPath, Cgroup: entry.Unified}
		return driver.StartProgram(s.driver.reaper, job, places, s.rights.Privileges, stdio)
	})
}
