package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// Places say where a program runs. The paths are as the task sees them.
type Places struct {
	Dir, Home, Script string
	// Cgroup is as in process.Command.
	Cgroup *os.File
}

// Resolve returns path, taken from dir unless it is absolute.
func Resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

// StartProgram starts a job as a program of the host. It must be called on a thread that sees files as the task will.
// If the job has a Network, the thread must be disposable.
func StartProgram(reaper *process.Reaper, job *Job, places Places, privileges process.Privileges, stdio Stdio) (*process.Tree, error) {
	if job.Network != nil {
		if err := job.Network.Enter(); err != nil {
			return nil, fmt.Errorf("entering the task's network: %w", err)
		}
	}
	return StartCommand(reaper, process.Command{
		Argv: arguments(job.Task, places.Script), Env: environment(job, places.Home), Dir: places.Dir,
		Marker: job.Marker, Privileges: privileges, Cgroup: places.Cgroup,
	}, stdio)
}

// StartCommand fills in a command's Path and Files, and starts it. It must be called on a thread that sees files as the task will.
func StartCommand(reaper *process.Reaper, command process.Command, stdio Stdio) (*process.Tree, error) {
	path, err := findProgram(command.Argv[0], Getenv(command.Env, "PATH"), command.Dir)
	if err != nil {
		return nil, err
	}
	command.Path = path
	// A container's user may be unable to reach its working directory from the root.
	if command.Confinement != nil && strings.Contains(command.Argv[0], "/") {
		command.Path = command.Argv[0]
	}
	command.Files = []uintptr{stdio.In.Fd(), stdio.Out.Fd(), stdio.Err.Fd()}
	tree, err := reaper.Start(command)
	if err != nil {
		return nil, classifyStartError(err, path)
	}
	return tree, nil
}

// arguments passes a script to the command as its last argument, or runs the script itself if there is no command.
func arguments(task *structs.Task, script string) []string {
	switch {
	case task.Script == "":
		return slices.Concat(task.Command, task.Args)
	case len(task.Command) == 0:
		return slices.Concat([]string{script}, task.Args)
	default:
		return slices.Concat(task.Command, task.Args, []string{script})
	}
}

func environment(job *Job, home string) []string {
	env := slices.DeleteFunc(slices.Clone(job.Task.Env), named(process.MarkerVariable))
	for _, given := range [][2]string{{"PATH", job.Path}, {"HOME", home}} {
		if !slices.ContainsFunc(env, named(given[0])) {
			env = append(env, given[0]+"="+given[1])
		}
	}
	return env
}

// WithVariable returns a copy of env in which a variable has this value.
func WithVariable(env []string, name, value string) []string {
	return append(slices.DeleteFunc(slices.Clone(env), named(name)), name+"="+value)
}

func named(name string) func(string) bool {
	return func(entry string) bool { return strings.HasPrefix(entry, name+"=") }
}

// Getenv returns the value of a variable among NAME=value entries, or "" if it is not there.
func Getenv(env []string, name string) string {
	if i := slices.IndexFunc(env, named(name)); i >= 0 {
		return env[i][len(name)+1:]
	}
	return ""
}

func findProgram(name, searchPath, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return Resolve(dir, name), nil
	}
	for _, folder := range filepath.SplitList(searchPath) {
		path := filepath.Join(Resolve(dir, folder), name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return path, nil
		}
	}
	return "", &CommandError{"not found in the task's PATH"}
}

// classifyStartError returns a CommandError if the failure to start a program is the task's fault, and not the node's.
func classifyStartError(err error, path string) error {
	if _, ok := errors.AsType[*process.RestrictError](err); ok {
		return err
	}
	reason := err.Error()
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.EAGAIN, syscall.ENOMEM, syscall.EMFILE, syscall.ENFILE, syscall.EIO:
		return fmt.Errorf("starting the task's command: %w", err)
	case syscall.ENOENT:
		if _, err := os.Stat(path); err != nil {
			return &CommandError{"not found"}
		}
		reason = "its interpreter was not found"
	case syscall.ENOEXEC:
		reason = "it is neither a program for this machine nor a script that starts with #!"
	case syscall.EINVAL:
		reason = "an argument or an environment variable holds a NUL byte"
	case syscall.E2BIG:
		reason = TooLongReason
	}
	return &CommandError{reason}
}

// Program is a task whose command is a child of the supervisor. It is a Process, a Prober and an Explainer.
type Program struct {
	*process.Tree
	// OOMKilled, if set, reports whether the task's memory limit has killed one of its processes.
	OOMKilled func() bool

	job *Job
	// startBeside starts another job in the task's surroundings.
	startBeside func(*Job, Stdio) (*process.Tree, error)

	// ended is cancelled once the task has ended, which kills its probes.
	ended   context.Context
	end     context.CancelFunc
	probing sync.WaitGroup
	// mu keeps a probe from starting while the task ends, and guards the count of probes.
	mu      sync.Mutex
	started int
}

// NewProgram wraps a job's tree. startBeside is never called once Wait has returned.
func NewProgram(tree *process.Tree, job *Job, startBeside func(*Job, Stdio) (*process.Tree, error)) *Program {
	ended, end := context.WithCancel(context.Background())
	return &Program{Tree: tree, job: job, startBeside: startBeside, ended: ended, end: end}
}

// Wait implements Process. No probe outlives it.
func (p *Program) Wait() int {
	code := p.Tree.Wait()
	p.mu.Lock()
	p.end()
	p.mu.Unlock()
	p.probing.Wait()
	return code
}

// Explain implements Explainer.
func (p *Program) Explain() (e Explanation) {
	if p.ExitCode() != 0 && p.OOMKilled != nil && p.OOMKilled() {
		e.Detail = "OOMKilled"
	}
	return e
}

// Address implements Networked. It is empty on the host's network.
func (p *Program) Address() string {
	if p.job.Network == nil {
		return ""
	}
	return p.job.Network.Address().String()
}

// Probe implements Prober. What the command prints is dropped.
func (p *Program) Probe(ctx context.Context, command []string) error {
	if len(command) == 0 {
		return errors.New("the probe has no command")
	}
	probe, err := p.startProbe(command)
	if err != nil {
		return err
	}
	defer p.probing.Done()
	defer context.AfterFunc(ctx, probe.Kill)()
	defer context.AfterFunc(p.ended, probe.Kill)()
	// The probe must die with this supervisor, because the ledger does not tell a later one of it.
	if err = probe.Tether(); err != nil {
		probe.Kill()
	}
	code := probe.Wait()
	switch {
	case err != nil || code == 0:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	default:
		return fmt.Errorf("the probe's command exited with %d", code)
	}
}

func (p *Program) startProbe(command []string) (*process.Tree, error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return nil, err
	}
	defer null.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ended.Err() != nil {
		return nil, errors.New("the task has ended")
	}
	p.started++
	job := *p.job
	// The probe gets a marker of its own, or its end would kill the task's orphaned processes too.
	job.Marker = fmt.Sprintf("%s.%d", job.Marker, p.started)
	job.Task = &structs.Task{Command: command, Env: job.Task.Env}
	probe, err := p.startBeside(&job, Stdio{In: null, Out: null, Err: null})
	if err != nil {
		return nil, err
	}
	p.probing.Add(1)
	return probe, nil
}
