package task

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	stubdriver "github.com/weirflow/weir/client/driver/stub"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/structs"
)

// Runner makes tasks, and holds what all the tasks of one supervisor share.
type Runner struct {
	dir     datadir.Slot
	store   *artifact.Store
	logger  hclog.Logger
	devNull *os.File
	leases  leases
	// launches bounds how many tasks are being forked at once, and queued counts those that wait for a place.
	launches chan struct{}
	queued   atomic.Int64

	castMu sync.Mutex
	cast   stubdriver.Cast
}

// Settings are what an agent has said of how to run tasks. A task keeps those of the agent that ordered it.
type Settings struct {
	Drivers *registry.Choice
	// Env is the agent's environment, and Hidden the paths that a driver keeps from tasks if it can.
	Env, Hidden []string
	// Address is where a daemon on the host's network is reached.
	Address string
	// These are what the node's operator lets tasks have of the host. The paths are absolute.
	AllowHostPaths              []string
	AllowPrivileged, AllowStubs bool
}

// NewRunner returns a runner whose tasks keep their files in dir, and of which at most launches fork at once.
func NewRunner(dir datadir.Slot, store *artifact.Store, launches int, logger hclog.Logger) (*Runner, error) {
	devNull, err := os.Open(os.DevNull)
	return &Runner{dir: dir, store: store, logger: logger, devNull: devNull, launches: make(chan struct{}, launches)}, err
}

// New returns the task of an allocation. It does no I/O, and nothing starts before Run.
func (r *Runner) New(allocation *structs.Allocation, settings *Settings) *Task {
	t := &Task{
		id:       allocation.ID,
		workflow: allocation.Workflow,
		spec:     allocation.Task,
		runner:   r,
		settings: settings,
		files:    &files{dir: r.dir, id: allocation.ID},
		finished: make(chan struct{}),
	}
	t.report.ID = t.id
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.saving, t.endSaving = context.WithCancel(context.Background())
	t.addContainers()
	// A stub's outcome is chosen here and not in Run, so that outcomes follow the order of the allocations.
	if settings.AllowStubs && t.spec.Image == stub.Image {
		r.castMu.Lock()
		defer r.castMu.Unlock()
		t.driver = driver.Instance{Driver: r.cast.Driver(allocation), Kind: stubdriver.Kind}
	}
	return t
}

// Resume returns a task whose Run picks up the container that an earlier supervisor started. The record must be resumable.
func (r *Runner) Resume(left *ledger.Record, settings *Settings) *Task {
	t := r.New(&structs.Allocation{ID: left.Report.ID, Task: left.Resume.Task}, settings)
	t.resumed, t.resumption = left.Resume, left.Resume
	t.report = left.Report
	t.main.marker = left.Trails[0].Marker
	t.files.used = true
	return t
}

// Queued returns how many tasks are waiting to be forked.
func (r *Runner) Queued() int { return int(r.queued.Load()) }

// RenewLeases takes the time at which a heartbeat was sent that the servers have confirmed.
func (r *Runner) RenewLeases(sent machine.Instant) { r.leases.renew(sent) }

// RemoveFiles removes what an earlier supervisor kept for a task.
func (r *Runner) RemoveFiles(id structs.AllocationID) error {
	return (&files{dir: r.dir, id: id, used: true}).remove()
}

// RemoveFilesExcept empties the folders of pins and tasks, but for the files of the given allocations. No task may be running.
func (r *Runner) RemoveFilesExcept(keep []structs.AllocationID) error {
	var kept []string
	for _, id := range keep {
		f := files{dir: r.dir, id: id}
		kept = append(kept, f.pins(), f.path())
	}
	empty := func(dir string, remove func(string) error) error {
		entries, err := os.ReadDir(dir)
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		for _, entry := range entries {
			if path := filepath.Join(dir, entry.Name()); !slices.Contains(kept, path) {
				err = errors.Join(err, remove(path))
			}
		}
		return err
	}
	return errors.Join(empty(r.dir.Pins(), removePins), empty(r.dir.Tasks(), driver.RemoveAll))
}
