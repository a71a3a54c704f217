package task

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// faulty is a driver that calls at with the name of each method, and fails with its error. A task named "sleep" runs until it is killed.
type faulty struct {
	at func(method string) error

	mu        sync.Mutex
	processes []*faultyProcess
}

type faultySandbox struct {
	*faulty
	job *driver.Job
}

type faultyProcess struct {
	*faulty
	alive context.Context
	end   context.CancelFunc
}

func (f *faulty) Prepare(_ context.Context, job *driver.Job) (driver.Sandbox, error) {
	return faultySandbox{f, job}, f.at("Prepare " + job.Container)
}

func (s faultySandbox) Start(driver.Stdio) (driver.Process, error) {
	if err := s.at("Start " + s.job.Container); err != nil {
		return nil, err
	}
	p := &faultyProcess{faulty: s.faulty}
	p.alive, p.end = context.WithCancel(context.Background())
	if s.job.Task.Command[0] != "sleep" {
		p.end()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.processes = append(s.processes, p)
	return p, nil
}

func (s faultySandbox) Open(string) (io.ReadCloser, error) {
	return nil, errors.Join(s.at("Open"), os.ErrNotExist)
}

func (s faultySandbox) Export(string) (io.ReadCloser, error) {
	return driver.FileTarball("out", func(io.Writer) error { return s.at("Export") }), nil
}

func (s faultySandbox) Close() error                           { return s.at("Close") }
func (p *faultyProcess) Probe(context.Context, []string) error { return p.at("Probe") }
func (p *faultyProcess) Terminate()                            {}
func (p *faultyProcess) Kill()                                 { p.end() }
func (p *faultyProcess) Tether() error                         { return nil }

func (p *faultyProcess) Handle() string { return fmt.Sprint(p.at("Handle")) }

func (p *faultyProcess) Wait() int {
	<-p.alive.Done()
	return 0
}

// run runs a task to its end. at is also called with "Starting", for the ledger.
func (f *faulty) run(t *testing.T, engine bool, given *structs.Task) *structs.TaskEnd {
	dir := datadir.Slot{Root: t.TempDir()}
	must(t, os.Mkdir(dir.Tasks(), 0o700))
	runner, err := NewRunner(dir, artifact.Open(dir.Root), 1, hclog.NewNullLogger())
	must(t, err)
	host := driver.Instance{Driver: f, Kind: driver.Kind{SharesHostFiles: true}}
	if engine {
		host.FindEngine = func(context.Context, func(string) string) (string, error) { return "", nil }
	}
	given.Grace = time.Hour
	task := runner.New(&structs.Allocation{ID: 1, Task: given}, &Settings{Drivers: &registry.Choice{Host: host, Abilities: structs.HostPrograms}})
	defer task.Close()
	end := task.Run(Hooks{Starting: func() error { return f.at("Starting") }, Changed: func() {}}).End
	for _, p := range f.processes {
		if !chans.IsClosed(p.alive.Done()) {
			t.Error("a process outlives its task")
		}
	}
	return end
}

func running(command string, others ...structs.Container) *structs.Task {
	return &structs.Task{Command: []string{command}, Containers: others}
}

func beside(role structs.ContainerRole, command string) structs.Container {
	return structs.Container{Name: "other", Role: role, Task: running(command)}
}

func TestOnlyATaskThatItsNodeKeptFromStartingIsHandedBack(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		task         *structs.Task
		engine       bool
		method       string
		err          error
		neverStarted bool
	}{
		"a full disk":              {running("true"), false, "Prepare ", syscall.ENOSPC, true},
		"a failing disk":           {running("true"), false, "Prepare ", syscall.EIO, true},
		"the ledger":               {running("true"), false, "Starting", broken, true},
		"the ledger, in a request": {&structs.Task{Request: &structs.HTTPRequest{}}, false, "Starting", broken, true},
		"no processes left":        {running("true"), false, "Start ", syscall.EAGAIN, true},
		"an absent engine":         {running("true"), true, "Start ", driver.NodeFault(broken), true},
		"the first of two":         {running("true", beside(structs.ContainerInit, "true")), false, "Start other", syscall.ENOMEM, true},

		"a bad image":             {running("true"), true, "Prepare ", broken, false},
		"a missing path":          {running("true"), false, "Prepare ", syscall.ENOENT, false},
		"a missing command":       {running("true"), false, "Start ", &driver.CommandError{Reason: "not found"}, false},
		"an engine that breaks":   {running("true"), true, "Start ", broken, false},
		"after an init container": {running("true", beside(structs.ContainerInit, "true")), false, "Start ", syscall.ENOMEM, false},
	} {
		f := &faulty{at: func(method string) error {
			if method == c.method {
				return c.err
			}
			return nil
		}}
		end := f.run(t, c.engine, c.task)
		if end.NeverStarted != c.neverStarted || end.Interrupted || !strings.Contains(end.Error+end.Detail, c.err.Error()) {
			t.Errorf("%s: the end is %+v", name, end)
		}
	}
}

func TestAPanicEndsItsTaskAndLeavesNoProcess(t *testing.T) {
	daemon := running("sleep")
	daemon.Daemon, daemon.Readiness = true, &spec.Probe{Exec: &spec.ExecProbe{Command: []string{"true"}}}
	withOutput := running("true")
	withOutput.Outputs = []structs.OutputFile{{Name: "o", Path: "/o"}}
	withArtifact := running("true")
	withArtifact.Artifacts = []structs.ArtifactOutput{{Path: "/out"}}
	for method, task := range map[string]*structs.Task{
		"Prepare ":    running("true", beside(structs.ContainerSidecar, "sleep")),
		"Start ":      running("true"),
		"Start other": running("sleep", beside(structs.ContainerSidecar, "sleep")),
		"Starting":    running("true"),
		"Handle":      running("sleep"),
		"Probe":       daemon,
		"Open":        withOutput,
		"Export":      withArtifact,
	} {
		task.Secrets = []string{"hunter2"}
		f := &faulty{at: func(called string) error {
			if called == method || called == "Close" {
				panic("bad byte in hunter2")
			}
			return nil
		}}
		end := f.run(t, false, task)
		cause := end.Error
		if len(end.Artifacts) > 0 {
			cause = end.Artifacts[0].Problem
		}
		if end.NeverStarted || !strings.Contains(cause, "panicked: bad byte in ") || strings.Contains(cause, "hunter2") {
			t.Errorf("after a panic in %q, the end is %+v", method, end)
		}
	}
}
