package stub

import (
	"context"
	"errors"
	"io"
	"strings"
	"syscall"

	"github.com/weirflow/weir/client/driver"
)

// process prints an attempt's texts and ends. A daemon that succeeds stays until it is stopped.
type process struct {
	*act
	printed chan struct{}
	life    context.Context
	stop    context.CancelFunc
}

func (a *act) Start(stdio driver.Stdio) (driver.Process, error) {
	if a.daemon && a.code != 0 {
		// A daemon with a process would count as ready.
		return nil, &driver.CommandError{Reason: "the stub does not come up"}
	}
	// The caller closes its streams before it reads them, and a text may be more than a pipe holds.
	stdout, err := driver.Duplicate(stdio.Out)
	if err != nil {
		return nil, err
	}
	stderr, err := driver.Duplicate(stdio.Err)
	if err != nil {
		return nil, errors.Join(err, stdout.Close())
	}
	p := &process{act: a, printed: make(chan struct{})}
	p.life, p.stop = context.WithCancel(context.Background())
	go func() {
		defer close(p.printed)
		if a.Log != "" {
			_, _ = io.WriteString(stderr, strings.TrimSuffix(a.Log, "\n")+"\n") // Like a process, it outlives its reader.
		}
		if a.Result != "" {
			_, _ = io.WriteString(stdout, strings.TrimSuffix(a.Result, "\n")+"\n")
		}
		_, _ = stdout.Close(), stderr.Close()
	}()
	return p, nil
}

func (*process) Handle() string { return "" }
func (*process) Tether() error  { return nil }
func (p *process) Terminate()   { p.stop() }
func (p *process) Kill()        { p.stop() }

func (p *process) Wait() int {
	defer p.stop()
	<-p.printed
	if !p.daemon || p.Error != "" {
		return p.code
	}
	<-p.life.Done()
	return 128 + int(syscall.SIGTERM)
}

// Lost makes the step an Error.
func (p *process) Lost() error {
	if p.Error == "" {
		return nil
	}
	return errors.New(p.Error)
}

func (*process) HasGap() bool { return false }

var _ driver.Losable = (*process)(nil)
