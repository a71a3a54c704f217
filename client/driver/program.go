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

	// ended is cancelled once the task has ended, which kills its probes.
	ended   context.Context
	end     context.CancelFunc
	probing sync.WaitGroup
	// mu keeps a probe from starting while the task ends, and guards the count of probes.
	mu      sync.Mutex
	started int
}

// NewProgram wraps a job's tree. beside is never called once Wait has returned.
func NewProgram(tree *process.Tree, job *Job, beside func(*Job, Stdio) (*process.Tree, error)) *Program {
	ended, end := context.WithCancel(context.Background())
	return &Program{Tree: tree, job: job, beside: beside, ended: ended, end: end}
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
	err = probe.Tether()
	if err != nil {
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
	probe, err := p.beside(&job, Stdio{In: null, Out: null, Err: null})
	if err != nil {
		return nil, err
	}
	p.probing.Add(1)
	return probe, nil
}
