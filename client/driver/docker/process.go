package docker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/containerd/errdefs"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker/keeper"
	"github.com/weirflow/weir/client/internal/chans"
)

const (
	exitKilled = 137
	// exitLost stands in for a code that cannot be known.
	exitLost = 255

	retryEvery = 200 * time.Millisecond
)

// process is a container that has started.
type process struct {
	driver *dockerDriver
	id     string
	output *output
	// exactLog is set if the engine's log keeps every byte, and drops none until its files are full.
	exactLog bool
	podman   bool
	killed   atomic.Bool

	tetherOnce sync.Once
	tetherErr  error

	// ended is closed once the fields below are set.
	ended       chan struct{}
	code        int
	explanation driver.Explanation
}

// watch follows the container to its end. attached is nil if its output is to come from the engine's log.
func (s *sandbox) watch(out *output, attached io.ReadCloser) *process {
	p := &process{driver: s.driver, id: s.id, output: out, exactLog: s.info.log.Type == localLog, podman: s.info.podman, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		defer out.close()
		if err := p.follow(attached); err != nil {
			p.code = exitLost
			p.explanation = driver.Explanation{Detail: err.Error(), Lost: err, HasGap: true}
		}
	}()
	return p
}

// follow returns once the container has ended and all its output is copied. It bears with an engine that restarts.
func (p *process) follow(attached io.ReadCloser) error {
	var silentSince time.Time
	for {
		var err error
		fromLog := attached == nil
		if fromLog {
			attached, err = p.catchUp()
			p.explanation.HasGap = p.explanation.HasGap || p.output.busy || !p.exactLog
		}
		if err == nil {
			silentSince = time.Time{}
			p.output.copy(attached)
			p.explanation.HasGap = p.explanation.HasGap || (fromLog && p.output.mayHaveRotated())
			err = p.awaitEnd()
		}
		attached = nil
		switch {
		case err == nil:
			return nil
		case errdefs.IsNotFound(err):
			return errors.New("the container was removed while it ran")
		case silentSince.IsZero():
			silentSince = time.Now()
		case time.Since(silentSince) > p.driver.outage:
			return fmt.Errorf("the container engine at %s went away while the task ran: %s", p.driver.Engine, reason(err))
		}
		time.Sleep(retryEvery)
	}
}

// catchUp opens the engine's log at the point that the output has reached.
func (p *process) catchUp() (io.ReadCloser, error) {
	if p.killed.Load() {
		p.signal("KILL") // the engine may have been away for the first
	}
	options := client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: true}
	if until := p.output.until; !until.IsZero() {
		options.Since = until.Add(time.Nanosecond).Format(time.RFC3339Nano)
	}
	return p.driver.api.ContainerLogs(context.Background(), p.id, options)
}

func (p *process) awaitEnd() error {
	// Docker ends the output and marks the container as stopped in one step. So if it still runs, the stream has broken.
	if !p.podman {
		found, err := p.driver.inspect(p.id)
		if err != nil {
			return err
		}
		if found.State.Running {
			return errors.New("its output broke off")
		}
	}
	// The output ends only with the container, so a wait that times out means that the stream broke and must be opened again.
	ctx, cancel := context.WithTimeout(context.Background(), p.driver.outage)
	defer cancel()
	wait := p.driver.api.ContainerWait(ctx, p.id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case err := <-wait.Error:
		return err
	case result := <-wait.Result:
		p.code = int(result.StatusCode)
		if p.code != 0 {
			p.code, p.explanation.Detail = p.diagnose(p.code)
		}
		return nil
	}
}

// diagnose finds out why the container ended with a code other than 0. It returns the code to report, and any known cause.
func (p *process) diagnose(code int) (_ int, detail string) {
	if why := p.output.notRun(); why != "" {
		return driver.ExitCannotRun, why
	}
	found, err := p.driver.inspect(p.id)
	switch {
	case err == nil && found.State.OOMKilled:
		return code, "OOMKilled"
	case err == nil && code == exitKilled && found.HostConfig.Memory > 0 && !p.killed.Load():
		return code, "killed, perhaps for exceeding its memory limit" // Podman does not always notice an OOM kill.
	}
	return code, ""
}

func (p *process) Handle() string { return p.id }

func (p *process) Terminate() { p.signal("TERM") }

func (p *process) Kill() {
	p.killed.Store(true)
	p.signal("KILL")
}

func (p *process) signal(name string) {
	// A signal would unpause the container.
	defer p.driver.holdOffPauses()()
	ctx, cancel := context.WithTimeout(context.Background(), p.driver.outage)
	defer cancel()
	// It fails if the container has ended or the engine is away, and follow finds out about both.
	_, _ = p.driver.api.ContainerKill(ctx, p.id, client.ContainerKillOptions{Signal: name})
}

func (p *process) Wait() int {
	<-p.ended
	return p.code
}

func (p *process) Explain() driver.Explanation { return p.explanation }

const (
	execPollEvery = 10 * time.Millisecond
	// endNotice is how long the engine may take to report the end of a container in which nothing can be run any more.
	endNotice = 2 * time.Second
)

// run starts a further command in the container. Its output ends when it does.
func (p *process) run(ctx context.Context, command []string, withInput bool) (id string, _ client.HijackedResponse, _ error) {
	made, err := p.driver.api.ExecCreate(ctx, p.id, client.ExecCreateOptions{Cmd: command, AttachStdin: withInput, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return "", client.HijackedResponse{}, err
	}
	attached, err := p.driver.api.ExecAttach(ctx, made.ID, client.ExecAttachOptions{})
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
		state, err := p.driver.api.ExecInspect(ctx, id, client.ExecInspectOptions{})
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
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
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
		state, err := p.driver.api.ExecInspect(ctx, id, client.ExecInspectOptions{})
		switch {
		case err != nil:
			return err
		case state.ExitCode != 0 || state.PID != 0 && !state.Running:
			return fmt.Errorf("it exited with %d", state.ExitCode)
		case state.PID != 0 || chans.IsClosed(p.ended):
			return nil
		}
		time.Sleep(execPollEvery)
	}
}
