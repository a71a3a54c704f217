package userns

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"

	"github.com/moby/sys/user"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/panics"
	"github.com/weirflow/weir/structs/limits"
)

// Job is work on files that containers may own. The agent is outside its supervisor's namespace, and has no power over the files
// of subordinate IDs. So it runs such work in a short-lived process of its own binary, in a namespace with the same IDs.
type Job struct {
	name string
	work func(context.Context, Call) error
}

// Call is all that a job gets from its caller.
type Call struct {
	Args []string
	// In may be nil. It may still be read after the job has ended, until the caller closes it.
	In  io.Reader
	Out io.Writer
	// IDs is set for the work. It is the Mapping of the IDs that the work may give files to.
	IDs user.IdentityMapping
}

// failureBytes bounds the error of a job's process, which may be the trace of a crash.
const failureBytes = 2048

// NewJob is for a package's variable. In a process that was started for this job, it does the work and never returns.
// So any binary that can start a job can also serve it, even that of a test.
func NewJob(name string, work func(context.Context, Call) error) Job {
	job := Job{"weir-" + name, work}
	if len(os.Args) == 0 || os.Args[0] != job.name {
		return job
	}
	// The parent sends a byte once this process has its IDs.
	_, err := os.Stdin.Read(make([]byte, 1))
	if err == nil {
		err = job.do(context.Background(), Call{Args: os.Args[1:], In: os.Stdin, Out: os.Stdout, IDs: Mapping()})
	}
	if err != nil {
		fmt.Fprint(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // The hooks of os.Exit, for tests and coverage, expect a program that has been initialised.
	return job
}

func (j Job) do(ctx context.Context, call Call) (err error) {
	defer panics.Recover(&err)
	return j.work(ctx, call)
}

// RunHere does the work in this process, which has only its own ID unless it is root.
func (j Job) RunHere(ctx context.Context, call Call) error {
	call.IDs = Mapping()
	if os.Geteuid() != 0 {
		call.IDs = user.IdentityMapping{
			UIDMaps: []user.IDMap{{ParentID: int64(os.Geteuid()), Count: 1}},
			GIDMaps: []user.IDMap{{ParentID: int64(os.Getegid()), Count: 1}},
		}
	}
	return j.do(ctx, call)
}

// Run does the work with a supervisor's power over files, which root has already.
// Of an error from another process only the text is left, unless reading call.In failed.
func (j Job) Run(ctx context.Context, call Call) error {
	if !IsNeeded() {
		return j.RunHere(ctx, call)
	}
	// The process dies with the thread that started it, so it never works beside the next agent.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var failure bytes.Buffer
	command := exec.CommandContext(ctx, "/proc/self/exe", call.Args...)
	command.Args[0], command.Stdout, command.Stderr, command.SysProcAttr = j.name, call.Out, &failure, jobAttributes()
	stdin, err := command.StdinPipe()
	if err == nil {
		err = Start(command)
	}
	if err != nil {
		return fmt.Errorf("starting %s: %w", j.name, err)
	}
	unread := make(chan error, 1)
	go func() {
		defer stdin.Close()
		if err := feed(stdin, call.In); err != nil && !errors.Is(err, syscall.EPIPE) && !errors.Is(err, fs.ErrClosed) {
			unread <- err
		}
	}()
	switch err := command.Wait(); {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	case len(unread) > 0:
		return <-unread
	case failure.Len() > 0:
		return errors.New(limits.Shorten(strings.TrimSpace(failure.String()), failureBytes))
	default:
		return fmt.Errorf("%s: %w", j.name, err)
	}
}

// feed writes the byte that lets a job's process begin, and then its input.
func feed(stdin io.Writer, in io.Reader) error {
	if _, err := stdin.Write([]byte{0}); err != nil || in == nil {
		return err
	}
	// Hiding the file's ReadFrom lets a buffered reader fill its whole buffer.
	_, err := io.Copy(struct{ io.Writer }{stdin}, in)
	return err
}

var removal = NewJob("remove", func(_ context.Context, call Call) error { return driver.RemoveAll(call.Args[0]) })

// RemoveAll removes a folder, even if containers have left files of subordinate IDs in it.
func RemoveAll(dir string) error {
	denied := driver.RemoveAll(dir)
	if !errors.Is(denied, fs.ErrPermission) {
		return denied
	}
	if err := removal.Run(context.Background(), Call{Args: []string{dir}}); err != nil {
		return fmt.Errorf("%w; in a user namespace: %w", denied, err)
	}
	return nil
}
