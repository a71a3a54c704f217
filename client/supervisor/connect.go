package supervisor

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/exec"
	"runtime"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/structs/msg"
)

// The code in this file runs in the agent.

// Options say which supervisor an agent wants.
type Options struct {
	// Dir is the absolute path of the node's data folder.
	Dir string
	// Ephemeral skips syncs. Once its agent has gone, the supervisor ends its tasks and removes EphemeralRoot.
	Ephemeral     bool
	EphemeralRoot string
	// Hello has the node's settings. Connect fills in the rest.
	Hello proto.Hello

	slot int
}

func (o Options) folder() datadir.Slot { return datadir.Slot{Root: o.Dir, Number: o.slot} }

// keepAllLogs keeps a retiring supervisor of the first release from removing logs, which are now the agent's to evict.
var keepAllLogs = proto.Retention{Age: math.MaxInt64, Count: math.MaxInt, Bytes: math.MaxInt64}

// retirement is the hello that tells a running supervisor that it gets no more tasks.
var retirement = proto.Hello{Retire: true, Drivers: []string{registry.AlwaysWorks}, Retention: keepAllLogs}

// Connect attaches to the supervisor that is to take the node's new tasks, and starts one if none of this binary runs.
// Any other supervisor of the node is first retired, and becomes a predecessor: it only finishes the tasks that it has.
func Connect(options Options) (*proto.Conn, error) {
	build, err := ownBuild()
	if err != nil {
		return nil, fmt.Errorf("looking at the agent's own binary: %w", err)
	}
	options.Hello.Build = build + " " + options.Hello.Release
	options.Hello.Env = os.Environ()
	conn, err := connect(options)
	// A supervisor that a killed agent had only just started may get in the way once.
	if proto.IsRefusal(err) {
		return connect(options)
	}
	return conn, err
}

// connect is one try of Connect.
func connect(options Options) (*proto.Conn, error) {
	slots := datadir.Slots(options.Dir)
	own, err := chooseSlot(slots, options.Hello.Build)
	if err != nil {
		return nil, err
	}
	retiring := options
	retiring.Hello.Retire = true
	for _, dir := range slots {
		if dir.Number == own || isUnused(dir) {
			continue
		}
		// A predecessor that has died is started again, to clear up after itself and to report the results in its ledger.
		retiring.slot = dir.Number
		held, err := attachOrStart(retiring, retirement)
		if err != nil {
			return nil, err
		}
		// Without an agent, it might exit before its successor has attached.
		defer held.Close()
		options.Hello.Predecessors = append(options.Hello.Predecessors, dir.Number)
	}
	options.slot = own
	return attachOrStart(options, options.Hello)
}

// chooseSlot returns the slot whose supervisor is of this build and takes new tasks, or else the first slot that has no supervisor.
func chooseSlot(slots []datadir.Slot, build string) (int, error) {
	vacant := len(slots)
	for _, dir := range slots {
		// It asks for a log that does not exist, since any other hello would make this caller the supervisor's agent.
		ctx, cancel := context.WithTimeout(context.Background(), proto.HelloTimeout)
		answer, err := proto.AskLogs(ctx, dir.Socket(), &msg.LogsRequest{}, false)
		frozen := ctx.Err() != nil
		cancel()
		switch {
		case frozen:
			return 0, fmt.Errorf("the supervisor at %s has not answered for %s: wake that %s process with SIGCONT, or end it and its tasks with SIGKILL",
				dir.Socket(), proto.HelloTimeout, processName)
		case proto.IsRefusal(err):
			return 0, err
		case err != nil:
			vacant = min(vacant, dir.Number)
		case answer.Status.Build == build && !answer.Status.Retiring:
			return dir.Number, nil
		}
	}
	return vacant, nil
}

// isUnused reports whether a slot has no supervisor and an empty ledger.
func isUnused(dir datadir.Slot) bool {
	lock := flock.New(dir.Lock())
	defer lock.Close()
	locked, err := lock.TryLock()
	return err == nil && locked && ledger.IsEmpty(dir.Journal())
}

// attachOrStart greets the supervisor in the options' slot with hello. If none runs there, it starts one from the options.
func attachOrStart(options Options, hello proto.Hello) (*proto.Conn, error) {
	// Any error but a refusal means that there is no supervisor, or that it was exiting.
	if conn, err := proto.Attach(options.folder().Socket(), hello); err == nil || proto.IsRefusal(err) {
		return conn, err
	}
	if err := killAbandoned(options.folder()); err != nil {
		return nil, err
	}
	if registry.NeedsUserNamespace(options.Hello.Drivers) {
		// A user namespace has side effects on tasks, so it is kept only if the exec driver, which needs it, works there.
		strict := options
		strict.Hello.NeedsExec = true
		conn, err := start(strict, userns.Start)
		if err == nil || (proto.IsRefusal(err) && len(options.Hello.Drivers) > 0) {
			return conn, err
		}
	}
	return start(options, (*exec.Cmd).Start)
}

// start starts a supervisor and attaches to it.
func start(options Options, launch func(*exec.Cmd) error) (*proto.Conn, error) {
	w, theirs, err := socket.Pair()
	if err != nil {
		return nil, err
	}
	exited, err := startProcess(options, launch, theirs)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the supervisor: %w", err), w.Close())
	}
	conn, err := proto.Greet(w, options.folder().Socket(), options.Hello)
	switch {
	case err == nil:
		conn.Exited = exited
	case proto.IsRefusal(err):
		<-exited
	default:
		err = fmt.Errorf("the supervisor did not start (see %s): %w", options.folder().Stderr(), err)
	}
	return conn, err
}

// startProcess takes over the child's end of the socket. It returns a channel that is closed once the process has exited.
func startProcess(options Options, launch func(*exec.Cmd) error, theirs *os.File) (<-chan struct{}, error) {
	defer theirs.Close()
	binary, err := ownBinary()
	if err != nil {
		return nil, err
	}
	stderr, err := openStderr(options.folder().Stderr())
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	command := &exec.Cmd{Path: binary, Args: options.arguments(), Dir: "/", Stderr: stderr, ExtraFiles: []*os.File{theirs}, SysProcAttr: &syscall.SysProcAttr{Setsid: true}}
	if err := launch(command); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // The agent learns of a failure from the broken connection.
		close(exited)
	}()
	return exited, nil
}

// ownBinary names the running program. On Linux that works even if its file has been replaced or removed.
func ownBinary() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}

// ownBuild identifies the running program's file, and so tells it from another build of the same version.
var ownBuild = sync.OnceValues(func() (string, error) {
	binary, err := ownBinary()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(binary)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()), nil
})
