// Package stub is the driver that reproduces the outcome which a stubbed template is given. It starts no process.
// Start with Sequencer.Driver.
package stub

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/structs"
)

// Kind declares the stub driver. The registry does not list it, since no flag may ask for it.
var Kind = driver.Kind{Name: "stub"}

// Sequencer picks which of a stub's entries each task gets. One goroutine must call it, in the order of the allocations.
type Sequencer struct{ calls map[stubKey]int }

type stubKey struct {
	workflow structs.WorkflowID
	stub     string
}

// attemptSuffix matches the number that ends an attempt's name. A loop item's suffix has a colon, and does not match.
var attemptSuffix = regexp.MustCompile(`\((\d+)\)$`)

// Driver returns the driver for one allocation. An attempt gets the entry of its own number, so that all retried
// steps of a loop behave alike. Any other step gets the next entry in its workflow.
func (s *Sequencer) Driver(allocation *structs.Allocation) driver.Driver {
	parsed, err := stub.Parse(allocation.Task.Script)
	if err != nil {
		return &outcome{invalid: err}
	}
	if s.calls == nil {
		s.calls = map[stubKey]int{}
	}
	key := stubKey{allocation.Workflow, parsed.Name}
	entry := s.calls[key]
	if match := attemptSuffix.FindStringSubmatch(parsed.Step); match != nil {
		entry, _ = strconv.Atoi(match[1])
	} else {
		s.calls[key]++
	}
	o := &outcome{name: parsed.Name, Attempt: parsed.Attempts[min(entry, len(parsed.Attempts)-1)]}
	if o.code, err = stub.ParseExitCode(o.ExitCode); err != nil {
		o.invalid = fmt.Errorf("the stub %s: %w", parsed.Name, err)
	}
	return o
}

// outcome is both the driver and the sandbox of one task. invalid is set if its stub could not be parsed.
type outcome struct {
	stub.Attempt
	name    string
	code    int
	invalid error
	daemon  bool
}

func (o *outcome) Prepare(_ context.Context, job *driver.Job) (driver.Sandbox, error) {
	if o.name != "" {
		job.Note(stub.Note(o.name))
	}
	o.daemon = job.Daemon
	if o.invalid != nil {
		return nil, o.invalid
	}
	return o, nil
}

func (o *outcome) Open(path string) (io.ReadCloser, error) {
	text, given := o.Parameters[stub.OutputName(path)]
	if !given {
		return nil, errors.New("the stub gives no value")
	}
	// The caller drops one newline.
	return io.NopCloser(strings.NewReader(text + "\n")), nil
}

func (o *outcome) Export(path string) (io.ReadCloser, error) {
	name := stub.OutputName(path)
	if file, given := o.Files[name]; given {
		return driver.Tarball(path, func(string) (*os.File, error) { return os.OpenFile(file, driver.OutputFlags, 0) })
	}
	text, given := o.Artifacts[name]
	if !given {
		return nil, fs.ErrNotExist
	}
	return driver.FileTarball(filepath.Base(path), func(to io.Writer) error {
		_, err := io.WriteString(to, text)
		return err
	}), nil
}

func (*outcome) Close() error { return nil }

// process prints an attempt's texts and ends. A daemon that succeeds stays until it is stopped.
type process struct {
	*outcome
	printed chan struct{}
	ctx     context.Context
	stop    context.CancelFunc
}

func (o *outcome) Start(stdio driver.Stdio) (driver.Process, error) {
	if o.daemon && o.code != 0 {
		// A daemon that starts counts as ready, so one that fails must not start.
		return nil, &driver.CommandError{Reason: "the stub does not come up"}
	}
	// The texts are printed in the background, since they may be more than a pipe holds, and the caller reads only after Start.
	stdout, stderr, err := stdio.Duplicate()
	if err != nil {
		return nil, err
	}
	p := &process{outcome: o, printed: make(chan struct{})}
	p.ctx, p.stop = context.WithCancel(context.Background())
	go func() {
		defer close(p.printed)
		if o.Log != "" {
			_, _ = io.WriteString(stderr, strings.TrimSuffix(o.Log, "\n")+"\n") // It does not matter if the reader has gone.
		}
		if o.Result != "" {
			_, _ = io.WriteString(stdout, strings.TrimSuffix(o.Result, "\n")+"\n")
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
	<-p.ctx.Done()
	return 128 + int(syscall.SIGTERM)
}

// Explain reports a stub's error as a lost task, which makes its step an Error.
func (p *process) Explain() (e driver.Explanation) {
	if p.Error != "" {
		e.Lost = errors.New(p.Error)
	}
	return e
}
