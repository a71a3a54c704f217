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
	"github.com/weirflow/weir/client/internal/panics"
)

const (
	exitKilled = 137
	// exitLost stands in for an exit code that cannot be known.
	exitLost = 255

	reconnectPause = 200 * time.Millisecond
	pollInterval   = 10 * time.Millisecond
	// exitNoticeTimeout is how long the engine may take to notice that a container has ended.
	exitNoticeTimeout = 2 * time.Second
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

// watch follows the container to its end in the background. If attached is nil, the output comes from the engine's log.
func (s *sandbox) watch(out *output, attached io.ReadCloser) *process {
	p := &process{driver: s.driver, id: s.id, output: out, exactLog: s.info.log.Type == localLog, podman: s.info.podman, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		defer out.close()
		if err := panics.Catch(func() error { return p.follow(attached) }); err != nil {
			p.code = exitLost
			p.explanation = driver.Explanation{Detail: err.Error(), Lost: err, HasGap: true}
		}
	}()
	return p
}

// follow returns once the container has ended and all its output is copied. If the stream breaks, as when the engine restarts,
// it goes on from the engine's log. An error means that the container's end cannot be known.
func (p *process) follow(attached io.ReadCloser) error {
	var failingSince time.Time
	for {
		var err error
		fromLog := attached == nil
		if fromLog {
			attached, err = p.openLog()
			p.explanation.HasGap = p.explanation.HasGap || p.output.cutMidOutput || !p.exactLog
		}
		if err == nil {
			failingSince = time.Time{}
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
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) > p.driver.outageTimeout:
			return fmt.Errorf("the container engine at %s went away while the task ran: %s", p.driver.Engine, engineMessage(err))
		}
		time.Sleep(reconnectPause)
	}
}

// openLog opens the engine's log at the point that the output has reached.
func (p *process) openLog() (io.ReadCloser, error) {
	if p.killed.Load() {
		p.signal("KILL") // The engine may have missed the first signal.
	}
	options := client.ContainerLogsOptions{ShowStdout: true, ShowStderr: true, Follow: true}
	if until := p.output.until; !until.IsZero() {
		options.Since = until.Add(time.Nanosecond).Format(time.RFC3339Nano)
	}
	return p.driver.api.ContainerLogs(context.Background(), p.id, options)
}

// awaitEnd gets the exit code of a container whose output has ended. An error means that the stream must be opened again.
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
	ctx, cancel := context.WithTimeout(context.Background(), p.driver.outageTimeout)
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
	if why := p.output.whyNotRun(); why != "" {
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
	defer p.driver.preventPauses()()
	ctx, cancel := context.WithTimeout(context.Background(), p.driver.outageTimeout)
	defer cancel()
	// This fails if the container has ended or the engine is unreachable, and follow finds out about both.
	_, _ = p.driver.api.ContainerKill(ctx, p.id, client.ContainerKillOptions{Signal: name})
}

func (p *process) Wait() int {
	<-p.ended
	return p.code
}

func (p *process) Explain() driver.Explanation { return p.explanation }

// startExec starts a further command in the container. The command's output ends when it exits.
func (p *process) startExec(ctx context.Context, command []string, withInput bool) (id string, _ client.HijackedResponse, _ error) {
	made, err := p.driver.api.ExecCreate(ctx, p.id, client.ExecCreateOptions{Cmd: command, AttachStdin: withInput, AttachStdout: true, AttachStderr: true})
	if err != nil {
		return "", client.HijackedResponse{}, err
	}
	attached, err := p.driver.api.ExecAttach(ctx, made.ID, client.ExecAttachOptions{})
	return made.ID, attached.HijackedResponse, err
}

func (p *process) Probe(ctx context.Context, command []string) error {
	id, attached, err := p.startExec(ctx, command, false)
	if err != nil {
		return p.driver.wrapError("starting the probe", err)
	}
	defer attached.Close()
	defer context.AfterFunc(ctx, attached.Close)()
	_, _ = io.Copy(io.Discard, attached.Reader) // Only the exit code counts.
	for {
		state, err := p.driver.api.ExecInspect(ctx, id, client.ExecInspectOptions{})
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			return p.driver.wrapError("waiting for the probe", err)
		case state.Running:
			time.Sleep(pollInterval)
		case state.ExitCode != 0:
			return fmt.Errorf("the probe exited with %d", state.ExitCode)
		default:
			return nil
		}
	}
}

// Tether runs the keeper in the container, with this process at the other end of its input. Only the first call does anything.
func (p *process) Tether() error {
	p.tetherOnce.Do(func() {
		err := p.startKeeper()
		if err == nil {
			return
		}
		// The failure does not count if its cause is that the container has ended.
		select {
		case <-p.ended:
		case <-time.After(exitNoticeTimeout):
			p.tetherErr = p.driver.wrapError("starting the keeper in the container", err)
		}
	})
	return p.tetherErr
}

// startKeeper returns once the keeper runs.
func (p *process) startKeeper() error {
	// Nothing can be started in a paused container.
	defer p.driver.preventPauses()()
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	id, attached, err := p.startExec(ctx, []string{keeper.Path}, true)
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
		time.Sleep(pollInterval)
	}
}
