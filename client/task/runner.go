package task

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	stubdriver "github.com/weirflow/weir/client/driver/stub"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/portlock"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/structs"
)

// Runner makes tasks, and holds what all the tasks of one supervisor share. It is safe for concurrent use.
type Runner struct {
	dir     datadir.Slot
	store   *artifact.Store
	logger  hclog.Logger
	devNull *os.File
	leases  leases
	memory  *memoryGate
	ports   portlock.Locks
	// launches bounds how many tasks are being forked at once, and queued counts those that wait for a place.
	launches chan struct{}
	queued   atomic.Int64

	stubsMu sync.Mutex
	stubs   stubdriver.Sequencer
}

// Settings are an agent's options for running tasks. A task keeps those of the agent that ordered it.
type Settings struct {
	Drivers *registry.Choice
	// proto.Hello explains these fields.
	Env, Hidden []string
	Address     string
	Consent     proto.Consent
	Local       bool
}

// NewRunner returns a runner whose tasks keep their files in dir, and of which at most launches fork at once.
func NewRunner(dir datadir.Slot, store *artifact.Store, launches int, logger hclog.Logger) (*Runner, error) {
	r := &Runner{dir: dir, store: store, logger: logger, memory: newMemoryGate(), launches: make(chan struct{}, launches)}
	r.leases.until = map[*Task]machine.Instant{}
	var err error
	r.devNull, err = os.Open(os.DevNull)
	return r, err
}

// New returns the task of an allocation. It does no I/O, and nothing starts before Run.
func (r *Runner) New(allocation *structs.Allocation, settings *Settings) *Task {
	t := &Task{
		id:       allocation.ID,
		workflow: allocation.Workflow,
		spec:     allocation.Task,
		ports:    allocation.Ports,
		runner:   r,
		settings: settings,
		files:    &files{dir: r.dir, id: allocation.ID},
		finished: make(chan struct{}),
		report:   structs.AllocationReport{ID: allocation.ID},
	}
	t.nearDaemon = len(allocation.Near) > 0
	t.mayDecline = mayDecline(allocation, settings)
	t.ctx, t.cancel = context.WithCancel(context.Background())
	t.saveCtx, t.cancelSave = context.WithCancel(context.Background())
	for _, given := range containersOf(t.spec) {
		c := &container{Container: given, marker: rand.Text(), guarded: t.guarded, started: make(chan struct{}), done: make(chan struct{})}
		c.state.Name = c.Name
		c.ctx, c.cancel = context.WithCancel(t.ctx)
		if t.main == nil && c.isPrimary() && (c.isOwn() || c.Name == structs.MainContainer) {
			t.main = c
		}
		t.containers = append(t.containers, c)
	}
	// A stub's outcome is chosen here and not in Run, so that outcomes follow the order of the allocations.
	if settings.Consent.Stubs && t.spec.Image == stub.Image {
		r.stubsMu.Lock()
		defer r.stubsMu.Unlock()
		t.driver = driver.Instance{Driver: r.stubs.Driver(allocation), Kind: stubdriver.Kind}
	}
	return t
}

// Queued returns how many tasks are waiting to be forked.
func (r *Runner) Queued() int { return int(r.queued.Load()) }

// RemoveFiles removes what an earlier supervisor kept for a task.
func (r *Runner) RemoveFiles(id structs.AllocationID) error {
	return (&files{dir: r.dir, id: id, used: true}).remove()
}

// RemoveFilesExcept removes the pins and files of all tasks but the given ones. No task may be running.
func (r *Runner) RemoveFilesExcept(keep []structs.AllocationID) error {
	var kept []string
	for _, id := range keep {
		f := files{dir: r.dir, id: id}
		kept = append(kept, f.pins(), f.path())
	}
	empty := func(dir string, remove func(string) error) error {
		return driver.EachEntry(dir, func(path string) error {
			if slices.Contains(kept, path) {
				return nil
			}
			return remove(path)
		})
	}
	return errors.Join(empty(r.dir.Pins(), removePins), empty(r.dir.Tasks(), driver.RemoveAll))
}
