// Package rawexec runs a task as a plain process, in a folder of its own but with the host's files as they are.
//
// Start with Prepare. Since tasks share the host's paths, they take turns at them (turns.go), their mounts are
// symbolic links (mounts.go), and their outputs are told from files that were there before (outputs.go).
package rawexec

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

const homeMode = 0o700

// Kind declares the raw_exec driver.
var Kind = driver.Kind{
	Name:            "raw_exec",
	Runs:            structs.HostPrograms,
	SharesHostFiles: true,
	CleanHost:       removeAbandonedMounts,
	New:             New,
}

// Driver is the raw_exec driver.
type Driver struct {
	dir     string
	reaper  *process.Reaper
	turns   turnQueue
	mounter mounter
	// spares are home folders that earlier tasks left unused.
	spares chan string
	// containers numbers the home folders of all containers but a task's own, since each may run more than once.
	containers atomic.Uint64
}

// New returns the driver, which works on every machine.
func New(setup driver.Setup) (driver.Driver, error) {
	return &Driver{
		dir:     setup.TasksDir,
		reaper:  setup.Reaper,
		turns:   turnQueue{held: map[structs.AllocationID]*turn{}},
		mounter: mounter{made: map[string]int{}, mountDirs: map[string]*mountDir{}, links: map[string]placedLink{}},
		spares:  make(chan string, driver.MaxSpares),
	}, nil
}

// sandbox is one job's home folder, its links on the host, and its turn at their paths.
type sandbox struct {
	driver  *Driver
	tree    *process.Tree
	job     *driver.Job
	places  driver.Places
	endTurn func()
	rights  driver.Rights
	plan    mountPlan
	// mountDir is empty unless the task has mounts or binds.
	mountDir string
	// priorOutputs is keyed by an output's declared path.
	priorOutputs map[string]priorOutput
}

// Prepare implements driver.Driver. It waits for the task's turn at the paths of its outputs, mounts and binds.
func (d *Driver) Prepare(ctx context.Context, job *driver.Job) (driver.Sandbox, error) {
	rights, err := driver.CheckProgram(Kind, job)
	if err != nil {
		return nil, err
	}
	mounts, binds, err := driver.MountsAndBinds(job)
	if err != nil {
		return nil, err
	}
	if limits := job.Task.Limits; limits[structs.ResourceCPU] > 0 || limits[structs.ResourceMemory] > 0 {
		job.Note("limits of CPU and memory are not applied under raw_exec")
	}
	for _, bind := range binds {
		if bind.ReadOnly {
			job.Note("raw_exec cannot make " + bind.Path + " read-only")
		}
	}
	home := filepath.Join(d.dir, job.ID.String())
	if job.Container != "" {
		home = fmt.Sprintf("%s.%d", home, d.containers.Add(1))
	}
	s := &sandbox{driver: d, job: job, rights: rights, plan: newMountPlan(mounts, binds), priorOutputs: map[string]priorOutput{}, places: driver.Places{
		Dir:    driver.Resolve(home, job.Task.WorkingDir),
		Home:   home,
		Script: filepath.Join(home, "script"),
	}}
	if s.endTurn, err = d.turns.take(ctx, job, s.sharedPaths()); err != nil {
		return nil, err
	}
	if err := s.makeFiles(); err != nil {
		return nil, errors.Join(driver.FileError("preparing the task's files", err), s.Close())
	}
	s.recordPriorOutputs()
	return s, nil
}

// outputs returns the declared paths of the output parameters and exports.
func (s *sandbox) outputs() []string {
	paths := slices.Clone(s.job.Exports)
	for _, output := range s.job.Task.Outputs {
		paths = append(paths, output.Path)
	}
	return paths
}

// sharedPaths returns the job's paths that another task could use too, with the host's links resolved.
func (s *sandbox) sharedPaths() []string {
	paths := s.plan.paths()
	for _, output := range s.outputs() {
		if path := driver.Resolve(s.places.Dir, output); !driver.Within(path, s.places.Home) {
			paths = append(paths, path)
		}
	}
	for i, path := range paths {
		paths[i] = s.driver.mounter.realPath(path)
	}
	return paths
}

func (s *sandbox) makeFiles() error {
	if err := s.driver.makeHome(s.places.Home); err != nil {
		return err
	}
	if len(s.plan.paths()) > 0 {
		s.mountDir = filepath.Join(s.driver.dir, s.job.ID.String()+mountDirSuffix)
		if err := s.driver.mounter.mount(s.mountDir, s.plan); err != nil {
			return err
		}
	}
	if s.job.Task.WorkingDir != "" {
		if err := os.MkdirAll(s.places.Dir, 0o755); err != nil {
			return fmt.Errorf("making workingDir: %w", err)
		}
	}
	if script := s.job.Task.Script; script != "" {
		return os.WriteFile(s.places.Script, []byte(script), 0o755)
	}
	return nil
}

func (s *sandbox) Start(stdio driver.Stdio) (_ driver.Process, err error) {
	if s.tree, err = s.start(s.job, stdio); err != nil {
		return nil, err
	}
	return driver.NewProgram(s.tree, s.job, s.start), nil
}

func (s *sandbox) start(job *driver.Job, stdio driver.Stdio) (*process.Tree, error) {
	start := func() (*process.Tree, error) {
		return driver.StartProgram(s.driver.reaper, job, s.places, s.rights.Privileges, stdio)
	}
	if s.rights.Restricts() || job.Network != nil {
		return process.OnDisposableThread(start)
	}
	return start()
}

// Close keeps the home folder for a later task, unless a stray process could still write to it.
func (s *sandbox) Close() (err error) {
	if s.mountDir != "" {
		err = s.driver.mounter.unmount(s.mountDir)
	}
	for _, before := range s.priorOutputs {
		before.canary.release()
	}
	s.endTurn()
	if s.tree == nil || s.tree.MayHaveStrays() {
		return errors.Join(err, driver.RemoveAll(s.places.Home))
	}
	return errors.Join(err, s.driver.recycleHome(s.places.Home))
}

// makeHome renames a spare folder if there is one, which is cheaper than making a new one.
func (d *Driver) makeHome(home string) error {
	if spare, ok := chans.Take(d.spares); ok {
		if err := syscall.Rename(spare, home); err == nil {
			return nil
		}
	}
	if err := os.Mkdir(home, homeMode); err != nil {
		return err
	}
	return driver.Stamp(home)
}

// recycleHome keeps a folder as a spare if its task never used it, and otherwise removes it.
func (d *Driver) recycleHome(home string) error {
	if !driver.IsUntouched(home, homeMode) {
		return driver.RemoveAll(home)
	}
	spare := home + ".spare"
	if err := syscall.Rename(home, spare); err != nil {
		return driver.RemoveAll(home)
	}
	if kept := chans.Offer(d.spares, spare); kept {
		return nil
	}
	return driver.RemoveAll(spare)
}
