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
	ended  chan struct{}
	code   int
	detail string
	lost   error
	gap    bool
}

// watch follows the container to its end. attached is nil if its output is to come from the engine's log.
func (s *sandbox) watch(out *output, attached io.ReadCloser) *process {
	p := &process{driver: s.driver, id: s.id, output: out, exactLog: s.engine.log.Type == localLog, podman: s.engine.podman, ended: make(chan struct{})}
	go func() {
		defer close(p.ended)
		defer out.close()
		p.lost = p.follow(attached)
		if p.lost != nil {
			p.code, p.detail = exitLost, p.lost.Error()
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
			p.gap = p.gap || p.output.busy || !p.exactLog
		}
		if err == nil {
			silentSince = time.Time{}
			p.output.copy(attached)
			p.gap = p.gap || (fromLog && p.output.mayHaveRotated())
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
			return fmt.Errorf("the container engine at %s went away while the task ran: %s", p.driver.Host, reason(err))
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
	return p.driver.engine.ContainerLogs(context.Background(), p.id, options)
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
	wait := p.driver.engine.ContainerWait(ctx, p.id, client.ContainerWaitOptions{Condition: container.WaitConditionNotRunning})
	select {
	case err := <-wait.Error:
		return err
	case result := <-wait.Result:
		p.code = int(result.StatusCode)
		if p.code != 0 {
			p.explain()
		}
		return nil
	}
}

func (p *process) explain() {
	if why := p.output.notRun(); why != "" {
		p.code, p.detail = driver.ExitCannotRun, why
		return
	}
	found, err := p.driver.inspect(p.id)
	switch {
	case err != nil:
	case found.State.OOMKilled:
		p.detail = "OOMKilled"
	case p.code == exitKilled && found.HostConfig.Memory > 0 && !p.killed.Load():
		// Podman does not always notice.
		p.detail = "killed, perhaps for exceeding its memory limit"
	}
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
	_, _ = p.driver.engine.ContainerKill(ctx, p.id, client.ContainerKillOptions{Signal: name})
}

func (p *process) Wait() int {
	<-p.ended
	return p.code
}

func (p *process) Detail() string { return p.detail }

func (p *process) Lost() error { return p.lost }

func (p *process) HasGap() bool { return p.gap || p.lost != nil }
