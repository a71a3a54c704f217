package harness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
)

// Process is a command that has been started.
type Process struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr syncBuffer
	exited         chan struct{}
}

// Start starts a command. It is killed at the test's end if it still runs.
func (s *Shell) Start(args ...string) *Process {
	s.t.Helper()
	return s.StartWith(func(*exec.Cmd) {}, args...)
}

// StartWith is Start for a test that adjusts the command first, for example to set its streams.
func (s *Shell) StartWith(adjust func(*exec.Cmd), args ...string) *Process {
	s.t.Helper()
	p := s.Launch(adjust, args...)
	s.t.Cleanup(p.Kill)
	return p
}

// Launch is StartWith for a caller that ends the process itself.
func (s *Shell) Launch(adjust func(*exec.Cmd), args ...string) *Process {
	s.t.Helper()
	p := &Process{t: s.t, cmd: exec.Command(binary, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = s.Dir, s.env, &p.stdout, &p.stderr
	p.cmd.SysProcAttr = childAttributes()
	// A supervisor that outlives its agent may hold the agent's streams open.
	p.cmd.WaitDelay = time.Second
	adjust(p.cmd)
	start := sync.OnceValue(p.cmd.Start)
	if testenv.HasTakenThread(s.t) {
		Must(s.t, start())
	}
	started := make(chan error)
	go func() {
		// The process is killed when the thread that started it ends, so no other test may take that thread meanwhile.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.exited)
		started <- start()
		_ = p.cmd.Wait() // Process.Wait checks the exit code.
	}()
	Must(s.t, <-started)
	return p
}

func (p *Process) ID() int { return p.cmd.Process.Pid }

// Interrupt presses Ctrl-C, which a terminal sends to the whole process group.
func (p *Process) Interrupt() { p.signal(-p.cmd.Process.Pid, syscall.SIGINT) }

// Signal sends a signal to the process alone.
func (p *Process) Signal(sig syscall.Signal) { p.signal(p.cmd.Process.Pid, sig) }

func (p *Process) signal(pid int, sig syscall.Signal) {
	if !p.Exited() {
		_ = syscall.Kill(pid, sig) // It may be exiting by itself.
	}
}

// Kill sends SIGKILL to the process alone, and waits for it to be gone.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	<-p.exited
}

func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Await waits until the process has written the text to either stream, and returns what it has written.
func (p *Process) Await(text string) Result {
	p.t.Helper()
	Until(p.t, fmt.Sprintf("%v prints %q", p.cmd.Args[1:], text), func() bool {
		exited, r := p.Exited(), p.result()
		found := strings.Contains(r.Stdout, text) || strings.Contains(r.Stderr, text)
		if exited && !found {
			p.t.Fatalf("never printed %q: %s", text, r)
		}
		return found
	})
	return p.result()
}

// Wait waits for the process, and fails the test unless it exits with the code.
func (p *Process) Wait(code int) Result {
	p.t.Helper()
	select {
	case <-p.exited:
	case <-time.After(waitTimeout):
		p.Signal(syscall.SIGQUIT)
		<-p.exited
		p.t.Fatalf("hangs: %s", p.result())
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.t.Fatalf("%s, want exit code %d: %s", p.cmd.ProcessState, code, p.result())
	}
	return p.result()
}

// result returns what the process has printed so far.
func (p *Process) result() Result {
	return Result{t: p.t, args: p.cmd.Args[1:], Stdout: p.stdout.String(), Stderr: p.stderr.String()}
}

// Result is what a command printed.
type Result struct {
	t              testing.TB
	args           []string
	Stdout, Stderr string
}

func (r Result) String() string {
	return fmt.Sprintf("weir %s\n--- stdout\n%s--- stderr\n%s", strings.Join(r.args, " "), r.Stdout, r.Stderr)
}

// Prints checks that standard output has the texts, in this order.
func (r Result) Prints(texts ...string) Result {
	r.t.Helper()
	return r.hasInOrder("stdout", r.Stdout, texts)
}

// Says checks that standard error has the texts, in this order.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	return r.hasInOrder("stderr", r.Stderr, texts)
}

func (r Result) hasInOrder(stream, rest string, texts []string) Result {
	r.t.Helper()
	for _, text := range texts {
		var found bool
		_, rest, found = strings.Cut(rest, text)
		if !found {
			r.t.Fatalf("%s lacks %q, or has it too early: %s", stream, text, r)
		}
	}
	return r
}

// Lacks checks that neither stream has any of the texts.
func (r Result) Lacks(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		if strings.Contains(r.Stdout, text) || strings.Contains(r.Stderr, text) {
			r.t.Fatalf("should not print %q: %s", text, r)
		}
	}
	return r
}

// Is checks the whole of standard output.
func (r Result) Is(want string) Result {
	r.t.Helper()
	if r.Stdout != want {
		r.t.Fatalf("stdout is not %q: %s", want, r)
	}
	return r
}

// JSON decodes standard output.
func JSON[T any](r Result) T {
	r.t.Helper()
	var value T
	if err := json.Unmarshal([]byte(r.Stdout), &value); err != nil {
		r.t.Fatalf("%v: %s", err, r)
	}
	return value
}

// syncBuffer is a buffer that may be read while it is written.
type syncBuffer struct {
	mu     sync.Mutex
	buffer bytes.Buffer
}

func (o *syncBuffer) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.Write(p)
}

func (o *syncBuffer) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buffer.String()
}
