package supervisor

import (
	"errors"
	"net"
	"os"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"

	"github.com/hashicorp/go-hclog"
	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/artifact"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/client/task"
	"github.com/weirflow/weir/structs"
)

const (
	// processName is the supervisor's argv[0], which is how the binary knows that it is to be one.
	processName = "weir-supervisor"
	// agentDescriptor is its connection to the agent that started it.
	agentDescriptor = 3
)

// arguments returns the command line by which an agent starts a supervisor. parseArguments reads it back.
func (o Options) arguments() []string {
	return []string{processName, o.Dir, strconv.FormatBool(o.Ephemeral), o.EphemeralRoot, strconv.Itoa(o.slot)}
}

func parseArguments(args []string) (_ Options, isSupervisor bool) {
	if len(args) != len(Options{}.arguments()) || args[0] != processName {
		return Options{}, false
	}
	slot, err := strconv.Atoi(args[4])
	return Options{Dir: args[1], Ephemeral: args[2] == "true", EphemeralRoot: args[3], slot: slot}, err == nil
}

func init() {
	// The main thread stands for the whole process in /proc, so it must never be the one that enters a task's view.
	if _, isSupervisor := parseArguments(os.Args); isSupervisor {
		runtime.LockOSThread()
	}
}

// RunIfAsked returns at once, unless this process was started as a supervisor. Then it never returns.
func RunIfAsked() {
	options, isSupervisor := parseArguments(os.Args)
	if !isSupervisor {
		return
	}
	logger := hclog.New(&hclog.LoggerOptions{Name: "supervisor", Output: rotatingLog{os.Stderr, options.folder().Stderr()}})
	if err := run(options, logger); err != nil {
		logger.Error("exiting", "error", err)
		os.Exit(1)
	}
	os.Exit(0)
}

// run takes over the slot, and serves agents until there is nothing left to do.
func run(options Options, logger hclog.Logger) error {
	agent, err := socket.WireFromFile(os.NewFile(agentDescriptor, "agent"))
	if err != nil {
		return err
	}
	closeInheritedFiles()
	_ = os.WriteFile("/proc/self/comm", []byte(processName), 0) // This is the name that ps shows on Linux.
	// A launch holds a thread from fork to exec. The two spare threads keep orders and reports moving meanwhile.
	launches := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(launches + 2)
	// Handling these signals also keeps tasks from inheriting them as ignored.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	// If the agent has died, nobody else is left to remove an ephemeral node's folder.
	var hello proto.Hello
	if err := agent.Receive(&hello); err != nil {
		return options.removeEphemeral()
	}
	refuse := func(reason error) error {
		if err := agent.Send(&proto.Welcome{Refusal: reason.Error()}); err != nil {
			return options.removeEphemeral()
		}
		return nil
	}
	lock, err := takeLock(options.folder())
	if err != nil {
		return refuse(err)
	}
	defer lock.Close()
	s, listener, err := open(options, launches, logger)
	if err != nil {
		return refuse(err)
	}
	s.status = proto.Status{PID: os.Getpid(), Version: hello.Release, Build: hello.Build}
	first, err := s.attach(agent, &hello)
	if err != nil {
		return refuse(err)
	}
	go s.serveAgent(first)
	go s.accept(listener)

	for {
		select {
		case <-signals:
			s.terminate()
		case <-s.finished:
			return errors.Join(listener.Close(), s.close())
		}
	}
}

// open makes the supervisor of a slot whose lock the caller holds.
func open(options Options, launches int, logger hclog.Logger) (*supervisor, *net.UnixListener, error) {
	dir := options.folder()
	reaper, err := process.NewReaper()
	if err != nil {
		return nil, nil, err
	}
	s := &supervisor{
		options:  options,
		dir:      dir,
		logger:   logger,
		drivers:  registry.NewPool(dir, reaper),
		store:    artifact.Open(options.Dir),
		finished: make(chan struct{}),
		tasks:    map[structs.AllocationID]*liveTask{},
		turns:    map[structs.AllocationID]*driver.Turn{},
	}
	if s.runner, err = task.NewRunner(dir, s.store, launches, logger); err != nil {
		return nil, nil, err
	}
	if s.ledger, err = ledger.Open(dir.Journal(), !options.Ephemeral); err != nil {
		return nil, nil, err
	}
	s.removeAbandonedFiles()
	for _, private := range []string{dir.Run(), dir.Tasks(), dir.Logs()} {
		if err := os.MkdirAll(private, 0o700); err != nil {
			return nil, nil, err
		}
	}
	listener, err := socket.Listen(dir.Socket())
	return s, listener, err
}

// close never releases mu, so that nothing starts while the process exits.
func (s *supervisor) close() error {
	s.mu.Lock()
	// This comes last, since the agent does not wait long for the exit.
	defer s.drivers.DrainNetworks()
	s.drivers.Images.Close()
	// The socket stays, so that the next supervisor has an inode for its own even if the disk has run out.
	err := errors.Join(driver.Empty(s.dir.Tasks()), s.ledger.Close())
	if s.agent == nil {
		err = errors.Join(err, s.options.removeEphemeral())
	}
	return err
}

// closeInheritedFiles closes what the agent's own parent left open, such as a pipe whose reader waits for the agent's end.
// Those are the files without close-on-exec, since Go sets that on all that it opens.
func closeInheritedFiles() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // Those that were read are still worth closing.
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > agentDescriptor {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
}

func (o Options) removeEphemeral() error {
	if !o.Ephemeral || o.EphemeralRoot == "" {
		return nil
	}
	return driver.RemoveAll(o.EphemeralRoot)
}
