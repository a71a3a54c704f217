// Package stub is the driver that acts a stubbed template's given outcome. It starts no process.
package stub

import (
	"archive/tar"
	"bytes"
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
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/structs"
)

// Kind declares the stub driver. The registry does not list it, since no flag may ask for it.
var Kind = driver.Kind{Name: "stub"}

// Cast picks the entry of its stub that each task acts. It is for one goroutine, so that turns follow the order of the allocations.
type Cast struct{ calls map[callee]int }

type callee struct {
	workflow structs.WorkflowID
	stub     string
}

// attemptSuffix ends the name of an attempt. That of a loop's item has a colon.
var attemptSuffix = regexp.MustCompile(`\((\d+)\)$`)

// Driver returns the driver for one allocation. An attempt acts the entry of its own number, so that every retried
// step of a loop fares alike. Any other step takes the next entry in its workflow.
func (c *Cast) Driver(allocation *structs.Allocation) driver.Driver {
	play, err := stub.Parse(allocation.Task.Script)
	if err != nil {
		return &act{fault: err}
	}
	if c.calls == nil {
		c.calls = map[callee]int{}
	}
	key := callee{allocation.Workflow, play.Name}
	turn := c.calls[key]
	if match := attemptSuffix.FindStringSubmatch(play.Step); match != nil {
		turn, _ = strconv.Atoi(match[1])
	} else {
		c.calls[key]++
	}
	a := &act{name: play.Name, Attempt: play.Attempts[min(turn, len(play.Attempts)-1)]}
	a.code, err = stub.ParseExitCode(a.ExitCode)
	if err != nil {
		a.fault = fmt.Errorf("the stub %s: %w", play.Name, err)
	}
	return a
}

// act is both the driver and the sandbox of one task.
type act struct {
	stub.Attempt
	name   string
	code   int
	fault  error
	daemon bool
}

func (a *act) Prepare(_ context.Context, job *driver.Job) (driver.Sandbox, error) {
	if a.name != "" {
		job.Note(stub.Note(a.name))
	}
	a.daemon = job.Daemon
	if a.fault != nil {
		return nil, a.fault
	}
	return a, nil
}

func (a *act) Open(path string) (io.ReadCloser, error) {
	text, given := a.Parameters[stub.OutputName(path)]
	if !given {
		return nil, errors.New("the stub gives no value")
	}
	// The reader drops one newline.
	return io.NopCloser(strings.NewReader(text + "\n")), nil
}

func (a *act) Export(path string) (io.ReadCloser, error) {
	name := stub.OutputName(path)
	if file, given := a.Files[name]; given {
		return driver.Tarball(path, func(string) (*os.File, error) { return os.OpenFile(file, driver.OutputFlags, 0) })
	}
	text, given := a.Artifacts[name]
	if !given {
		return nil, fs.ErrNotExist
	}
	var tarball bytes.Buffer
	writer := tar.NewWriter(&tarball)
	err := writer.WriteHeader(&tar.Header{Typeflag: tar.TypeReg, Name: filepath.Base(path), Mode: 0o644, Size: int64(len(text)), ModTime: time.Now()})
	if err == nil {
		_, err = io.WriteString(writer, text)
	}
	return io.NopCloser(&tarball), errors.Join(err, writer.Close())
}

func (*act) Close() error { return nil }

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
	stdout, stderr, err := stdio.Duplicate()
	if err != nil {
		return nil, err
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

// Explain reports a stub's error as a lost task, which makes its step an Error.
func (p *process) Explain() (e driver.Explanation) {
	if p.Error != "" {
		e.Lost = errors.New(p.Error)
	}
	return e
}
