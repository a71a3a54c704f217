package supervisor

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/structs"
)

const (
	// announceDelay is how long a task runs before its start is reported apart from its end.
	announceDelay = 25 * time.Millisecond
	// exitCannotRun is Argo's exit code for a command that could not be run.
	exitCannotRun = 64
)

// task is an allocation that has not ended.
type task struct {
	job    *driver.Job
	choice *choice
	// ctx ends with the first order to stop.
	ctx     context.Context
	cancel  context.CancelFunc
	printed notice
	// lease is set before the launch, if the task needs one.
	lease *lease
	// ended is closed once the end is journalled.
	ended chan struct{}

	mu      sync.Mutex
	process driver.Process // nil unless it is running
	killAt  time.Time      // zero until it is stopped
	killer  *time.Timer
	// blame is why the node stopped it, if the servers did not.
	blame string
}

func newTask(allocation *structs.Allocation, agent *session) *task {
	ctx, cancel := context.WithCancel(context.Background())
	return &task{
		job:    &driver.Job{ID: allocation.ID, Task: allocation.Task, Path: agent.path, Hidden: agent.hidden, Marker: rand.Text()},
		choice: agent.choice,
		ctx:    ctx,
		cancel: cancel,
		ended:  make(chan struct{}),
	}
}

// stop asks the task to end, and kills it after the grace. A second call can only bring that moment forward.
func (t *task) stop(blame string, grace time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	killAt := time.Now().Add(grace)
	if t.killAt.IsZero() {
		t.blame = blame
		t.cancel()
	} else if killAt.After(t.killAt) {
		return
	}
	t.killAt = killAt
	t.signal()
}

// signal carries out a stop, once there is both a stop and a process. The caller holds mu.
func (t *task) signal() {
	process := t.process
	switch {
	case process == nil || t.killAt.IsZero():
	case t.killer != nil:
		t.killer.Reset(time.Until(t.killAt))
	default:
		terminated := make(chan struct{})
		go func() {
			process.Terminate()
			close(terminated)
		}()
		t.killer = time.AfterFunc(time.Until(t.killAt), func() {
			<-terminated
			process.Kill()
		})
	}
}

// wait returns the process's exit code, and why the node stopped it if it did.
func (t *task) wait(process driver.Process) (code int, blame string) {
	t.mu.Lock()
	t.process = process
	t.signal()
	t.mu.Unlock()

	code = process.Wait()

	t.mu.Lock()
	defer t.mu.Unlock()
	t.process = nil
	if t.killer != nil {
		t.killer.Stop()
	}
	return code, t.blame
}

// failedStart is the end of a task that err kept from starting.
func (t *task) failedStart(err error) *structs.TaskEnd {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.killAt.IsZero() {
		return &structs.TaskEnd{Error: t.blame}
	}
	if mistake, ok := errors.AsType[*driver.CommandError](err); ok {
		return &structs.TaskEnd{ExitCode: new(exitCannotRun), Detail: mistake.Reason, Outputs: noOutputs(t.job.Task.Outputs)}
	}
	return &structs.TaskEnd{Error: err.Error()}
}

// run takes a task from its order to its end.
func (s *supervisor) run(t *task) {
	defer t.cancel()
	report := structs.AllocationReport{ID: t.job.ID, Driver: t.choice.names[0], ImageIgnored: t.job.Task.Image != ""}
	sandbox, err := t.prepare()
	if err == nil {
		// After the report, which need not wait for files to be removed.
		defer s.closeSandbox(t, sandbox)
		report, err = s.execute(t, sandbox, report)
	}
	if err != nil {
		report.End = t.failedStart(err)
	}
	report.End.At = now()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.publish(&record{Report: report})
	delete(s.tasks, t.job.ID)
	s.countLeased(t, -1)
	close(t.ended)
}

func (t *task) prepare() (driver.Sandbox, error) {
	if err := t.choice.admit(t.job.Task); err != nil {
		return nil, err
	}
	return t.choice.driver.Prepare(t.ctx, t.job)
}

func (s *supervisor) closeSandbox(t *task, sandbox driver.Sandbox) {
	if err := sandbox.Close(); err != nil {
		s.logger.Warn("cannot remove a task's files", "allocation", t.job.ID, "error", err)
	}
}

// execute runs a prepared task and completes its report. An error means that it never started.
func (s *supervisor) execute(t *task, sandbox driver.Sandbox, report structs.AllocationReport) (structs.AllocationReport, error) {
	if err := s.holdLease(t); err != nil {
		return report, err
	}
	s.mu.Lock()
	s.ledger.commit(change{Put: &record{Report: report, Marker: t.job.Marker}})
	s.mu.Unlock()
	if err := s.ledger.sync(); err != nil {
		return report, driver.FileError("recording the task's start", err)
	}

	log := logs.NewWriter(s.dir.log(t.job.ID), func(err error) {
		if blame := logFailure(err); blame != "" {
			t.stop(blame, t.job.Task.Grace)
		}
		t.printed.give()
	})
	process, output, err := s.launch(t, sandbox, log)
	if err != nil {
		return report, err
	}
	report.StartedAt = now()
	if t.lease != nil {
		t.tether(process)
	}
	started := report
	announcer := time.AfterFunc(announceDelay, func() { s.announce(t, started, process) })
	code, blame := t.wait(process)
	announcer.Stop()

	result := output.finish()
	if err := log.Close(); err != nil {
		s.logger.Warn("part of a log was lost", "allocation", t.job.ID, "error", err)
		blame = cmp.Or(blame, logFailure(err))
	}
	logs.MarkEnded(s.dir.log(t.job.ID))
	report.End = &structs.TaskEnd{ExitCode: &code, Error: blame, Result: result, Outputs: readOutputs(sandbox, t.job.Task.Outputs)}
	if code != 0 && t.ctx.Err() == nil {
		s.explainFailure(report.End)
	}
	return report, nil
}

func (s *supervisor) launch(t *task, sandbox driver.Sandbox, log *logs.Writer) (driver.Process, *capture, error) {
	s.launches <- struct{}{}
	defer func() { <-s.launches }()
	if t.lease != nil {
		s.leases.enforce(t) // the sync may have taken long
	}
	if err := t.ctx.Err(); err != nil {
		return nil, nil, err
	}
	output, err := newCapture(log, t.job.Task.WantsResult)
	if err != nil {
		return nil, nil, err
	}
	process, err := sandbox.Start(driver.Stdio{In: s.devNull, Out: output.stdout.write, Err: output.stderr.write})
	output.begin()
	if err != nil {
		output.finish()
		return nil, nil, err
	}
	return process, output, nil
}

func (s *supervisor) announce(t *task, report structs.AllocationReport, process driver.Process) {
	handle := process.Handle()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tasks[t.job.ID] == t {
		s.publish(&record{Report: report, Marker: t.job.Marker, Handle: handle})
	}
}
