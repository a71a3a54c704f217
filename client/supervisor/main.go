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

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/internal/socket"
	"github.com/weirflow/weir/client/supervisor/proto"
)

func init() {
	// The main thread stands for the whole process in /proc, so it must never be the one that enters a task's view.
	if _, asked := parseArguments(os.Args); asked {
		runtime.LockOSThread()
	}
}

// RunIfAsked returns at once, unless this process was started as a supervisor. Then it never returns.
func RunIfAsked() {
	options, asked := parseArguments(os.Args)
	if !asked {
		return
	}
	logger := hclog.New(&hclog.LoggerOptions{Name: "supervisor"})
	if err := run(options, logger); err != nil {
		logger.Error("exiting", "error", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func run(options Options, logger hclog.Logger) error {
	agent, err := proto.WireFromFile(os.NewFile(agentDescriptor, "agent"))
	if err != nil {
		return err
	}
	closeInherited()
	_ = os.WriteFile("/proc/self/comm", []byte(processName), 0) // for ps, where there is such a file
	// A thread is held from fork to exec. The spare ones keep orders and reports moving meanwhile.
	launches := runtime.GOMAXPROCS(0)
	runtime.GOMAXPROCS(launches + 2)
	// Handling these also keeps tasks from inheriting them as ignored.
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)

	var greeting proto.Hello
	if agent.Receive(&greeting) != nil {
		return removeEphemeral(options) // the agent has died already
	}
	refuse := func(reason error) error {
		if agent.Send(&proto.Welcome{Refusal: reason.Error()}) != nil {
			return removeEphemeral(options) // the agent has died since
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
	s.status = proto.Status{PID: os.Getpid(), Version: greeting.Release, Build: greeting.Build}
	first, err := s.attach(agent, &greeting)
	if err != nil {
		return refuse(err)
	}
	go s.serveAgent(first)
	go s.accept(listener)
	go s.collect()

	for {
		select {
		case <-signals:
			s.terminate()
		case <-s.finished:
			return errors.Join(listener.Close(), s.close())
		}
	}
}

// open takes over the data folder.
func open(options Options, launches int, logger hclog.Logger) (*supervisor, *net.UnixListener, error) {
	dir := options.folder()
	s, err := newSupervisor(options, launches, logger)
	if err != nil {
		return nil, nil, err
	}
	if err := rawexec.RemoveAbandonedMounts(dir.Tasks()); err != nil {
		logger.Warn("cannot remove old mounts", "error", err)
	}
	if err := errors.Join(driver.Empty(dir.Run()), s.removeAbandonedFiles()); err != nil {
		logger.Warn("cannot remove old files", "error", err)
	}
	for _, private := range []string{dir.Run(), dir.Tasks(), dir.Logs()} {
		if err := os.MkdirAll(private, 0o700); err != nil {
			return nil, nil, err
		}
	}
	listener, err := socket.Listen(dir.Socket())
	return s, listener, err
}

// closeInherited closes what the agent's own parent left open, such as a pipe whose reader awaits the agent's end.
// All that Go opens is close-on-exec, which tells the two apart.
func closeInherited() {
	dir, err := os.Open("/dev/fd")
	if err != nil {
		return
	}
	defer dir.Close()
	names, _ := dir.Readdirnames(0) // those that were read are still worth closing
	for _, name := range names {
		if fd, err := strconv.Atoi(name); err == nil && fd > agentDescriptor {
			if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
				_ = unix.Close(fd)
			}
		}
	}
}

func removeEphemeral(options Options) error {
	if !options.Ephemeral || options.EphemeralRoot == "" {
		return nil
	}
	return driver.RemoveAll(options.EphemeralRoot)
}
