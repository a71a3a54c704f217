package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/gofrs/flock"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/task"
	"github.com/weirflow/weir/structs"
)

// lockPatience is how long to wait for the last supervisor to finish exiting.
const lockPatience = 15 * time.Second

// sweepPatience bounds the removal of an earlier supervisor's containers.
const sweepPatience = 30 * time.Second

// takeLock waits until no supervisor uses the folder, and keeps others out.
func takeLock(dir datadir.Slot) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockPatience)
	defer cancel()
	lock := flock.New(dir.Lock())
	_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another supervisor holds %s but does not answer", dir.Lock())
	}
	return lock, err
}

// killAbandoned kills the tasks that the last supervisor left unfinished. The agent does this before it starts the next,
// which from a new user namespace could not read the markers of processes in the old one.
func killAbandoned(dir datadir.Slot) error {
	lock, err := takeLock(dir)
	if err != nil {
		return err
	}
	defer lock.Close()
	l, err := ledger.Read(dir.Journal())
	if err != nil {
		return err
	}
	var markers, handles []string
	for _, r := range l.Unfinished() {
		if registry.Lookup(r.Report.Driver).UsesEngine() {
			continue // its engine has the processes
		}
		for _, trail := range r.Trails {
			markers, handles = append(markers, trail.Marker), append(handles, trail.Handle)
		}
	}
	if len(markers) > 0 {
		process.KillAbandoned(markers, handles)
	}
	return nil
}

// removeAbandonedFiles empties the folders of pins and tasks, but for what belongs to those that may be resumed.
func (s *supervisor) removeAbandonedFiles() error {
	var resumable []structs.AllocationID
	for _, r := range s.ledger.Unfinished() {
		if r.IsResumable() {
			resumable = append(resumable, r.Report.ID)
		}
	}
	return s.runner.RemoveFilesExcept(resumable)
}

// takeOver lists the tasks to resume, removes the containers of the others, and only then records their ends.
func (s *supervisor) takeOver(given *task.Settings) {
	engine, _ := given.Drivers.Images.Driver.(driver.Reattacher)
	var abandoned []*ledger.Record
	s.mu.Lock()
	for _, r := range s.ledger.Unfinished() {
		if engine != nil && r.IsResumable() {
			t := s.addTask(r.Report.ID, s.runner.Resume(r, given))
			t.recorded, t.engine = true, engine
			s.resuming = append(s.resuming, t)
		} else {
			abandoned = append(abandoned, r)
		}
	}
	s.mu.Unlock()

	for _, kind := range registry.All() {
		if !kind.UsesEngine() {
			continue
		}
		// A node that has never prepared a container has no folder for them, and need not ask the engine.
		dir := s.dir.Driver(kind.Name)
		if _, err := os.Stat(dir); err == nil && engine != nil && kind.Name == given.Drivers.Images.Name {
			s.sweepContainers(engine, nil)
		} else if err := driver.Empty(dir); err != nil {
			s.logger.Warn("cannot remove old files", "error", err)
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range abandoned {
		if r.Resume != nil {
			if err := s.runner.RemoveFiles(r.Report.ID); err != nil {
				s.logger.Warn("cannot remove old files", "error", err)
			}
		}
		logs.MarkEnded(s.dir.Log(r.Report.ID))
		s.endIdle(r.Report, task.SupervisorDied)
	}
}

// sweepContainers removes the node's containers that are unwanted, or belong to no live task.
func (s *supervisor) sweepContainers(engine driver.Reattacher, unwanted *liveTask) {
	ctx, cancel := context.WithTimeout(context.Background(), sweepPatience)
	defer cancel()
	err := engine.Sweep(ctx, func(marker string) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, t := range s.tasks {
			if t.HasMarker(marker) {
				return t != unwanted
			}
		}
		return false
	})
	if err != nil {
		s.logger.Warn("cannot remove old containers", "error", err)
	}
}
