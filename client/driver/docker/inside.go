package docker

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver/docker/keeper"
)

const (
	execPollEvery = 10 * time.Millisecond
	// endNotice is how long the engine may take to report the end of a container in which nothing can be run any more.
	endNotice = 2 * time.Second
)

// run starts a further command in the container. Its output ends when it does.
func (p *process) run(ctx context.Context, command []string, withInput bool) (id string, _ client.HijackedResponse, _ error) {
	made, err := p.driver.engine.ExecCreate(ctx, p.id, client.ExecCreateOptions{Cmd: command, AttachStdin: withInput, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return "", client.HijackedResponse{}, err
	}
	attached, err := p.driver.engine.ExecAttach(ctx, made.ID, client.ExecAttachOptions{})
	return made.ID, attached.HijackedResponse, err
}

func (p *process) Probe(ctx context.Context, command []string) error {
	id, attached, err := p.run(ctx, command, false)
	if err != nil {
		return p.driver.failure("starting the probe", err)
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	_, _ = io.Copy(io.Discard, attached.Reader) // only the exit code counts
	for {
		state, err := p.driver.engine.ExecInspect(ctx, id, client.ExecInspectOptions{})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return p.driver.failure("waiting for the probe", err)
		case state.Running:
			time.Sleep(execPollEvery)
		case state.ExitCode != 0:
			return fmt.Errorf("the probe exited with %d", state.ExitCode)
		default:
			return nil
		}
	}
}

// Tether runs the keeper in the container, with this process at the other end of its input. Once is enough for all time.
func (p *process) Tether() error {
	p.tetherOnce.Do(func() {
		err := p.tether()
		if err == nil {
			return
		}
		select {
		case <-p.ended:
		case <-time.After(endNotice):
			p.tetherErr = p.driver.failure("starting the keeper in the container", err)
		}
	})
	return p.tetherErr
}

func (p *process) tether() error {
	// Nothing can be started in a paused container.
	defer p.driver.holdOffPauses()()
	ctx, cancel := call()
	defer cancel()
	id, attached, err := p.run(ctx, []string{keeper.Path}, true)
	if err != nil {
		return err
	}
	go func() {
		<-p.ended
		attached.Close()
	}()
	// The engine answers before it has started the command.
	for {
		state, err := p.driver.engine.ExecInspect(ctx, id, client.ExecInspectOptions{})
		switch {
		case err != nil:
			return err
		case state.ExitCode != 0 || state.PID != 0 && !state.Running:
			return fmt.Errorf("it exited with %d", state.ExitCode)
		case state.PID != 0 || isClosed(p.ended):
			return nil
		}
		time.Sleep(execPollEvery)
	}
}
