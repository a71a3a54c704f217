// Package portlock has the supervisors of one machine take turns at its ports. The servers keep one node's tasks apart,
// but they do not know which nodes share a network, and know nothing of other clusters or of `weir run`.
//
// A turn is an abstract Unix socket. Its name belongs to the network namespace, as the port does, and it goes with its process.
// A waiter connects, is told who has the turn, and reads until the holder hangs up. Other systems than Linux take no turns.
package portlock

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
)

const (
	// scopeBytes bounds what a waiter reads.
	scopeBytes = 16 << 10
	// retryPause keeps a waiter from spinning on a socket that hangs up and stays.
	retryPause = 10 * time.Millisecond
)

// Locks are the turns of one supervisor, whose tasks share them. The zero value is ready to use.
type Locks struct {
	mu   sync.Mutex
	held map[string]*lock
}

type lock struct {
	users   int
	release context.CancelFunc
}

// Take waits until this supervisor has the turn at all of a task's ports. It calls waiting with each port that another has.
func (l *Locks) Take(ctx context.Context, all []structs.Ports, waiting func(port string)) (release func(), _ error) {
	var names, taken []string
	for _, ports := range all {
		names = slices.Concat(names, ports.Listens, ports.Keeps)
	}
	release = func() { l.release(taken) }
	if runtime.GOOS != "linux" {
		return release, nil
	}
	// Taking them in one order keeps two tasks from waiting for each other.
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		for {
			err := l.tryTake(name, &all[0])
			if err == nil {
				taken = append(taken, name)
				break
			}
			if errors.Is(err, syscall.EADDRINUSE) {
				if served := await(ctx, name, all[0].Scope, waiting); served {
					break
				}
				err = pause.For(ctx, retryPause)
			}
			if err != nil {
				release()
				return nil, err
			}
		}
	}
	return release, nil
}

func socketOf(name string) string { return "@weir/port/" + name }

func (l *Locks) tryTake(name string, holder *structs.Ports) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if held := l.held[name]; held != nil {
		held.users++
		return nil
	}
	listener, err := net.Listen("unix", socketOf(name))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	if l.held == nil {
		l.held = map[string]*lock{}
	}
	l.held[name] = &lock{users: 1, release: func() {
		_ = listener.Close() // It is closed first, so that the waiters find the name free.
		cancel()
	}}
	go answer(ctx, listener, holder)
	return nil
}

// answer tells each waiter the scope that the holder serves, if it is a daemon, and hangs up when ctx ends.
func answer(ctx context.Context, listener net.Listener, holder *structs.Ports) {
	line := "\n"
	if holder.Daemon {
		line = holder.Scope + line
	}
	for {
		conn, err := listener.Accept()
		if err != nil {
			if err := pause.For(ctx, retryPause); err != nil {
				return
			}
			continue
		}
		go func() {
			defer conn.Close()
			defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
			_, _ = io.WriteString(conn, line)
			_, _ = conn.Read(make([]byte, 1)) // This returns once either side has hung up.
		}()
	}
}

// await returns when the holder of a turn lets it go. It returns true at once if that is a daemon which would outlast the waiter.
func await(ctx context.Context, name, scope string, waiting func(port string)) (served bool) {
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socketOf(name))
	if err != nil {
		return false
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	waiting(name)
	from := bufio.NewReader(io.LimitReader(conn, scopeBytes))
	line, _ := from.ReadString('\n')
	if holder := (structs.Ports{Scope: strings.TrimSpace(line), Daemon: true}); holder.Scope != "" && holder.Serves(scope) {
		return true
	}
	_, _ = from.ReadByte()
	return false
}

func (l *Locks) release(names []string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, name := range names {
		held := l.held[name]
		held.users--
		if held.users == 0 {
			held.release()
			delete(l.held, name)
		}
	}
}
