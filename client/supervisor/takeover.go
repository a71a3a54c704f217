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
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/task"
	"github.com/weirflow/weir/structs"
)

// This file deals with what the last supervisor in a slot left when it died. The steps are in the order in which they happen.

const (
	// lockTimeout is how long to wait for the last supervisor to finish exiting.
	lockTimeout = 15 * time.Second
	// sweepTimeout bounds the removal of an earlier supervisor's containers.
	sweepTimeout = 30 * time.Second
)

// takeLock waits until no supervisor uses the slot, and keeps others out.
func takeLock(dir datadir.Slot) (*flock.Flock, error) {
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := flock.New(dir.Lock())
	_, err := lock.TryLockContext(ctx, 5*time.Millisecond)
	if errors.Is(err, context.DeadlineExceeded) {
		err = fmt.Errorf("another supervisor holds %s but does not answer", dir.Lock())
	}
	return lock, err
}

// killAbandoned kills the processes of the unfinished tasks, except those that an engine has. The agent does this itself,
// because the next supervisor, in a new user namespace, could not read the markers of processes in the old one.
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
			continue
		}
		for _, c := range r.Containers {
			markers, handles = append(markers, c.Marker), append(handles, c.Handle)
		}
	}
	if len(markers) > 0 {
		process.KillAbandoned(markers, handles)
	}
	return nil
}

// removeAbandonedFiles removes the files of all tasks but those that may be resumed.
func (s *supervisor) removeAbandonedFiles() {
	var resumable []structs.AllocationID
	for _, r := range s.ledger.Unfinished() {
		if r.IsResumable() {
			resumable = append(resumable, r.Report.ID)
		}
	}
	for _, kind := range registry.All() {
		if kind.CleanHost != nil {
			s.warnIf(kind.CleanHost(s.dir.Tasks()), "cannot remove old mounts")
		}
	}
	s.warnIf(errors.Join(driver.Empty(s.dir.Run()), s.runner.RemoveFilesExcept(resumable)), "cannot remove old files")
}

// recoverTasks lists the tasks to resume, removes the containers of the others, and only then records their ends.
func (s *supervisor) recoverTasks(settings *task.Settings) {
	engine, _ := settings.Drivers.Images.Driver.(driver.Reattacher)
	var abandoned []*ledger.Record
	s.mu.Lock()
	for _, r := range s.ledger.Unfinished() {
		if engine == nil || !r.IsResumable() {
			abandoned = append(abandoned, r)
			continue
		}
		t := s.addTask(r.Report.ID, s.runner.Resume(r, settings))
		t.recorded = true
		t.engine = engine
		s.resuming = append(s.resuming, t)
	}
	s.mu.Unlock()

	for _, kind := range registry.All() {
		// A driver that has never prepared a container has no folder, and need not ask its engine.
		dir := s.dir.Driver(kind.Name)
		if _, err := os.Stat(dir); err == nil && engine != nil && kind.Name == settings.Drivers.Images.Name {
			s.sweepContainers(engine, nil)
		} else if kind.UsesEngine() {
			s.warnIf(driver.Empty(dir), "cannot remove old files")
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range abandoned {
		// Only the sweep may have made a container's folders removable.
		if r.Resume != nil || registry.Lookup(r.Report.Driver).UsesEngine() {
			s.warnIf(s.runner.RemoveFiles(r.Report.ID), "cannot remove old files")
		}
		s.endWithoutTask(r.Report, task.SupervisorDied)
	}
}

// sweepContainers removes this supervisor's containers that belong to no live task, or to the unwanted one.
func (s *supervisor) sweepContainers(engine driver.Reattacher, unwanted *liveTask) {
	ctx, cancel := context.WithTimeout(context.Background(), sweepTimeout)
	defer cancel()
	keep := func(marker string) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, t := range s.tasks {
			if t.HasMarker(marker) {
				return t != unwanted
			}
		}
		return false
	}
	s.warnIf(engine.Sweep(ctx, keep), "cannot remove old containers")
}
