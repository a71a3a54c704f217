package supervisor

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"

	"github.com/weirflow/weir/client/supervisor/proto"
)

const (
	// processName is the supervisor's argv[0], which is how the binary knows what it is to be.
	processName = "weir-supervisor"
	// agentDescriptor is its connection to the agent that started it.
	agentDescriptor = 3
)

func (o Options) arguments() []string {
	return []string{processName, o.Dir, strconv.FormatBool(o.Ephemeral), o.EphemeralRoot, strconv.Itoa(o.slot)}
}

func parseArguments(args []string) (Options, bool) {
	if len(args) != len(Options{}.arguments()) || args[0] != processName {
		return Options{}, false
	}
	slot, err := strconv.Atoi(args[4])
	return Options{Dir: args[1], Ephemeral: args[2] == "true", EphemeralRoot: args[3], slot: slot}, err == nil
}

// spawn starts a supervisor and attaches to it.
func spawn(options Options, attributes *syscall.SysProcAttr) (*Conn, error) {
	ours, theirs, err := proto.SocketPair()
	if err != nil {
		return nil, err
	}
	w, err := proto.WireFromFile(ours)
	if err != nil {
		return nil, errors.Join(err, theirs.Close())
	}
	exited, err := startProcess(options, cmp.Or(attributes, &syscall.SysProcAttr{}), theirs)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("starting the supervisor: %w", err), w.Close())
	}
	conn, err := greet(w, options.folder(), options.hello())
	switch {
	case err == nil:
		conn.exited = exited
	case isRefusal(err):
		<-exited
	default:
		err = fmt.Errorf("the supervisor did not start (see %s): %w", options.folder().Stderr(), err)
	}
	return conn, err
}

// startProcess takes over socket. The channel is closed once the process has exited.
func startProcess(options Options, attributes *syscall.SysProcAttr, socket *os.File) (<-chan struct{}, error) {
	defer socket.Close()
	binary, err := ownBinary()
	if err != nil {
		return nil, err
	}
	stderr, err := os.OpenFile(options.folder().Stderr(), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, err
	}
	defer stderr.Close()
	attributes.Setsid = true
	command := &exec.Cmd{
		Path:        binary,
		Args:        options.arguments(),
		Dir:         "/",
		Stderr:      stderr,
		ExtraFiles:  []*os.File{socket},
		SysProcAttr: attributes,
	}
	if err := command.Start(); err != nil {
		return nil, err
	}
	exited := make(chan struct{})
	go func() {
		_ = command.Wait() // the broken connection is what tells of a failure
		close(exited)
	}()
	return exited, nil
}

// ownBinary names the running program, on Linux even if its file has since been replaced or removed.
func ownBinary() (string, error) {
	if runtime.GOOS == "linux" {
		return "/proc/self/exe", nil
	}
	return os.Executable()
}
