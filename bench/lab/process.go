package lab

import (
	"context"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// Process is a server of any kind. It gets SIGTERM when its scope ends.
type Process struct {
	*exec.Cmd
	// StartedAt is when it was started, and Log is the file that has its output.
	StartedAt time.Time
	Log       string
	// Stop ends it, and waits for that.
	Stop   func()
	exited chan struct{}
}

// Start starts a program, which is stopped at the end of the scope.
func (l *Lab) Start(program string, args ...string) *Process {
	ctx, cancel := context.WithCancel(l.Ctx)
	p := &Process{Cmd: exec.CommandContext(ctx, program, args...), Log: filepath.Join(l.Dir(), "log"), exited: make(chan struct{})}
	l.Cleanup(cancel)
	log := Must(os.Create(p.Log))
	defer log.Close()
	p.Stdout, p.Stderr = log, log
	p.WaitDelay = 30 * time.Second
	p.StartedAt = time.Now()
	p.Cancel = func() error { return p.Process.Signal(syscall.SIGTERM) }
	Check(p.Start())
	go func() {
		defer close(p.exited)
		_ = p.Wait() // AwaitReady reports an early exit.
	}()
	p.Stop = func() {
		cancel()
		<-p.exited
	}
	l.Cleanup(p.Stop)
	return p
}

// Kill ends it with SIGKILL, and waits for that.
func (p *Process) Kill() {
	Check(p.Process.Kill())
	<-p.exited
}

// AwaitReady waits until ready returns true, and returns the seconds since the process was started. It fails if the process exits first.
func (l *Lab) AwaitReady(p *Process, ready func() bool) float64 {
	l.Until(p.Path+" is ready", func() bool {
		select {
		case <-p.exited:
			log, _ := os.ReadFile(p.Log)
			Failf("%s has ended: %s", p.Path, log[max(0, len(log)-2000):])
		default:
		}
		return ready()
	})
	return time.Since(p.StartedAt).Seconds()
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress() string {
	listener := Must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	return listener.Addr().String()
}
