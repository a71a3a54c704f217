package docker

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/weirflow/weir/client/driver"
)

// link relays a driver's connections to the engine. Cutting it is to the engine what the supervisor's death is, and the reverse.
type link struct {
	socket, engine string

	mu   sync.Mutex
	open []io.Closer
}

// linked returns a driver for the same node that reaches the engine through a link.
func (n *node) linked() (*node, *link) {
	dir := must(os.MkdirTemp("", "weir-")) // a socket's path is short
	l := &link{socket: filepath.Join(dir, "s"), engine: strings.TrimPrefix(n.Engine, "unix://")}
	n.t.Cleanup(func() {
		l.cut()
		check(n.t, os.RemoveAll(dir))
	})
	l.mend()
	return n.open(driver.Setup{Engine: "unix://" + l.socket, Owner: n.Owner, Dir: n.Dir}), l
}

func (l *link) mend() {
	l.mu.Lock()
	defer l.mu.Unlock()
	listener := must(net.Listen("unix", l.socket))
	l.open = []io.Closer{listener}
	relay := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			far := must(net.Dial("unix", l.engine))
			l.mu.Lock()
			if l.open == nil {
				_ = near.Close()
			} else {
				l.open = append(l.open, near, far)
			}
			l.mu.Unlock()
			go relay(near, far)
			go relay(far, near)
		}
	}()
}

func (l *link) cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, closer := range l.open {
		_ = closer.Close()
	}
	l.open = nil
}

// abandon starts a job whose sandbox nobody will close.
func (n *node) abandon(job *driver.Job) *run {
	n.t.Helper()
	s, err := n.Prepare(n.t.Context(), job)
	check(n.t, err)
	return n.launch(func(stdio driver.Stdio) (driver.Sandbox, driver.Process, error) {
		p, err := s.Start(stdio)
		return s, p, err
	})
}

func (n *node) reattach(job *driver.Job) *run {
	n.t.Helper()
	r := n.launch(func(stdio driver.Stdio) (driver.Sandbox, driver.Process, error) {
		return n.Reattach(n.t.Context(), job, stdio)
	})
	n.t.Cleanup(func() { check(n.t, r.Close()) })
	return r
}

// awaitLogged waits until the engine's log has the text. An attached stream may be ahead of the log.
func (n *node) awaitLogged(job *driver.Job, text string) {
	n.t.Helper()
	observer := n.open(n.Setup)
	observer.launch(func(stdio driver.Stdio) (driver.Sandbox, driver.Process, error) {
		return observer.Reattach(n.t.Context(), job, stdio)
	}).await(text)
}

func TestALaterSupervisorReattaches(t *testing.T) {
	t.Parallel()
	for name, endsMeanwhile := range map[string]bool{"running": false, "ended": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			earlier := n.open(n.Setup)
			must(earlier.engineInfo(t.Context())).network = "none"
			job := n.shell("echo before; " + gated + `; printf 'after\377\n'; echo aside >&2; echo value > out; exit 5`)
			job.Task.WorkingDir, job.Shared = "/tmp", true
			open := n.gate(job)
			old := earlier.abandon(job)
			n.awaitLogged(job, "before")
			if endsMeanwhile {
				open()
				old.Wait()
			}
			r := n.reattach(job)
			open()
			r.ends(5, "before\nafter\xff\n")
			if value, err := r.read("out"); value != "value\n" || r.stderr() != "aside\n" {
				t.Errorf("the output is %q, %v; standard error is %q", value, err, r.stderr())
			}
		})
	}
}

func TestAContainerThatNeverStartedIsNotReattached(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell("true")
	n.prepare(job)
	for _, job := range []*driver.Job{job, n.shell("true")} {
		if _, _, err := n.open(n.Setup).Reattach(t.Context(), job, driver.Stdio{}); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("the error is %v", err)
		}
	}
}

func TestSweepRemovesOnlyWhatTheNodeHasAbandoned(t *testing.T) {
	t.Parallel()
	n, other := newNode(t), newNode(t)
	earlier := n.open(n.Setup)
	must(earlier.engineInfo(t.Context())).network = "none"
	kept, dropped := n.shell("sleep 600"), n.shell("sleep 600")
	kept.Shared, kept.ID, dropped.Shared, dropped.ID = true, 2, true, 3
	earlier.abandon(kept)
	gone := earlier.abandon(dropped)
	n.prepare(n.shell("true"))
	other.prepare(other.shell("true"))

	check(t, n.Sweep(t.Context(), func(marker string) bool { return marker == kept.Marker }))
	gone.Wait()
	if own, others := len(must(n.list(t.Context()))), len(must(other.list(t.Context()))); own != 3 || others != 1 {
		t.Errorf("%d containers are left, and %d of the other node's; want the kept, its network and the prepared, and 1", own, others)
	}
	if left := must(os.ReadDir(n.Dir)); len(left) != 2 {
		t.Errorf("the folders left are %v", left)
	}
	check(t, n.Sweep(t.Context(), func(string) bool { return false }))
}

func TestSweepRemovesContainersThatAreMadeLate(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	earlier := n.open(n.Setup)
	none := func() bool { return len(must(n.list(t.Context()))) == 0 }
	first := earlier.prepare(n.shell("true"))
	// Without a folder, keep is first asked once the containers are listed.
	check(t, os.RemoveAll(first.folder))
	var during sync.Once
	check(t, n.Sweep(t.Context(), func(string) bool {
		during.Do(func() { earlier.prepare(n.shell("true")) })
		return false
	}))
	if !none() {
		t.Error("a container that was made during the sweep is left")
	}

	remote, link := n.linked()
	remote.outageTimeout = time.Second
	earlier.prepare(n.shell("true"))
	link.cut()
	wantError(t, remote.Sweep(t.Context(), func(string) bool { return false }), "does not answer")
	link.mend()
	until(t, "a container that the sweep did not see is removed", none)
}

func TestATetheredTaskDiesWithItsConnection(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	earlier, link := n.linked()
	earlier.outageTimeout = time.Second
	job := n.shell("trap '' TERM; setsid sleep 600 & echo up; sleep 600")
	job.Task.Lease, job.Task.Security = time.Minute, asUser(4321)
	old := earlier.abandon(job).await("up")
	check(t, old.Tether())
	check(t, old.Tether())
	check(t, old.Probe(t.Context(), []string{"true"}))
	link.cut()
	n.reattach(job).ends(137, "up\n")
	old.Wait()

	job = n.shell("true")
	job.Task.Lease = time.Minute
	check(t, n.start(job).ends(0, "").Tether())
}

func TestATaskOutlastsAShortOutage(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	remote, link := n.linked()
	job := n.shell(gated + "; echo meanwhile; sleep 600")
	open := n.gate(job)
	r := remote.start(job)
	link.cut()
	open()
	n.awaitLogged(job, "meanwhile")
	r.Kill()
	link.mend()
	check(t, r.ends(137, "meanwhile\n").Explain().Lost)
}

func TestAnEngineThatGoesAwayIsNamed(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	remote, link := n.linked()
	remote.outageTimeout = time.Second
	r := remote.abandon(n.shell("sleep 600"))
	link.cut()
	wantError(t, r.ends(exitLost, "").Explain().Lost, "the container engine at "+remote.Engine+" went away")
	wantError(t, r.Close(), "does not answer")
	_, err := remote.Prepare(t.Context(), n.shell("true"))
	wantError(t, err, "the container engine at "+remote.Engine+" does not answer")

	link.mend()
	until(t, "the container is removed", func() bool { return len(must(n.list(t.Context()))) == 0 })
}
