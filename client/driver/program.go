package driver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"

	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/structs"
)

// Program is a task that runs as a program of the host. It is a Process and a Prober.
type Program struct {
	*process.Tree
	job *Job
	// beside starts another job in the task's surroundings.
	beside func(*Job, Stdio) (*process.Tree, error)

	mu      sync.Mutex
	over    bool
	started int
	probes  map[*process.Tree]bool
	probing sync.WaitGroup
}

// NewProgram wraps a job's tree. beside is never called once Wait has returned.
func NewProgram(tree *process.Tree, job *Job, beside func(*Job, Stdio) (*process.Tree, error)) *Program {
	return &Program{Tree: tree, job: job, beside: beside}
}

// Wait implements Process. No probe outlives it.
func (p *Program) Wait() int {
	code := p.Tree.Wait()
	p.mu.Lock()
	p.over = true
	for probe := range p.probes {
		probe.Kill()
	}
	p.mu.Unlock()
	p.probing.Wait()
	return code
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
	// The journal does not know of it, so no later supervisor would end it.
	err = probe.Tether()
	if err != nil {
		probe.Kill()
	}
	code := probe.Wait()
	p.mu.Lock()
	delete(p.probes, probe)
	p.mu.Unlock()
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
	if p.over {
		return nil, errors.New("the task has ended")
	}
	p.started++
	job := *p.job
	// With the task's own marker, it would take the task's orphans with it.
	job.Marker = fmt.Sprintf("%s.%d", job.Marker, p.started)
	job.Task = &structs.Task{Command: command, Env: job.Task.Env}
	probe, err := p.beside(&job, Stdio{In: null, Out: null, Err: null})
	if err != nil {
		return nil, err
	}
	if p.probes == nil {
		p.probes = map[*process.Tree]bool{}
	}
	p.probes[probe] = true
	p.probing.Add(1)
	return probe, nil
}
