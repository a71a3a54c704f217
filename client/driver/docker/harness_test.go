package docker

import (
	"context"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/client/internal/chans"
	"github.com/weirflow/weir/structs"
)

// node is a driver that must have left no container and no file when its test ends.
type node struct {
	*dockerDriver
	t *testing.T
	// data stands for the node's folder.
	data string
}

func newNode(t *testing.T) *node {
	t.Helper()
	host, data := dockertest.Host(t), t.TempDir()
	n := (&node{t: t, data: data}).open(driver.Setup{Engine: host, Owner: rand.Text(), Dir: filepath.Join(data, "docker")})
	t.Cleanup(func() {
		if left := must(n.list(context.Background())); len(left) > 0 {
			t.Errorf("%d containers are left", len(left))
		}
		if left, _ := os.ReadDir(n.Dir); len(left) > 0 {
			t.Errorf("files are left: %v", left)
		}
		check(t, n.open(n.Setup).Sweep(context.Background(), func(string) bool { return false }))
	})
	return n
}

// open returns the driver of a later supervisor.
func (n *node) open(config driver.Setup) *node {
	return &node{dockerDriver: must(New(config)).(*dockerDriver), t: n.t, data: n.data}
}

func (n *node) isPodman() bool { return must(n.engineInfo(n.t.Context())).podman }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Fatalf("the error is %v, want one with %q", err, text)
		}
	}
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// shell returns a job that runs shell commands.
func (n *node) shell(commands string) *driver.Job {
	task := &structs.Task{Name: "the-task", Image: dockertest.Image, Command: []string{"sh", "-c"}, Args: []string{commands}}
	return &driver.Job{ID: 1, Task: task, Path: "/the/agent", Marker: rand.Text(), ReportWait: func(string) {}, Note: func(string) {}}
}

// volume gives a job a new folder of the node's at a path, and returns its place on the host.
func (n *node) volume(job *driver.Job, path string) string {
	dir := must(os.MkdirTemp(n.data, "volume"))
	job.Binds = append(job.Binds, driver.Bind{Host: dir, Path: path})
	return dir
}

// gated is a shell command that waits until the job's gate is opened.
const gated = "until [ -e /gate/open ]; do usleep 10000; done"

func (n *node) gate(job *driver.Job) (open func()) {
	dir := n.volume(job, "/gate")
	return func() { check(n.t, os.WriteFile(filepath.Join(dir, "open"), nil, 0o644)) }
}

// run is a job that has started.
type run struct {
	*sandbox
	*process
	t        *testing.T
	out, err string
}

func (n *node) prepare(job *driver.Job) *sandbox {
	n.t.Helper()
	s, err := n.Prepare(n.t.Context(), job)
	check(n.t, err)
	n.t.Cleanup(func() { check(n.t, s.Close()) })
	return s.(*sandbox)
}

func (n *node) start(job *driver.Job) *run {
	n.t.Helper()
	s := n.prepare(job)
	return n.launch(func(stdio driver.Stdio) (driver.Sandbox, driver.Process, error) {
		p, err := s.Start(stdio)
		return s, p, err
	})
}

func (n *node) launch(start func(driver.Stdio) (driver.Sandbox, driver.Process, error)) *run {
	n.t.Helper()
	stdio := driver.Stdio{Out: must(os.CreateTemp(n.data, "out")), Err: must(os.CreateTemp(n.data, "err"))}
	defer stdio.Out.Close()
	defer stdio.Err.Close()
	s, p, err := start(stdio)
	check(n.t, err)
	return &run{sandbox: s.(*sandbox), process: p.(*process), t: n.t, out: stdio.Out.Name(), err: stdio.Err.Name()}
}

func (r *run) stdout() string { return string(must(os.ReadFile(r.out))) }
func (r *run) stderr() string { return string(must(os.ReadFile(r.err))) }

func (r *run) await(text string) *run {
	r.t.Helper()
	until(r.t, "it prints "+text, func() bool { return strings.Contains(r.stdout(), text) })
	return r
}

func (r *run) ends(code int, stdout string) *run {
	r.t.Helper()
	until(r.t, "it ends", func() bool { return chans.IsClosed(r.ended) })
	if got := r.Wait(); got != code || r.stdout() != stdout {
		r.t.Fatalf("exit %d (%s), printed %.500q and %.500q; want %d and %.500q", got, r.Explain().Detail, r.stdout(), r.stderr(), code, stdout)
	}
	return r
}

func (r *run) read(path string) (string, error) {
	file, err := r.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	content, err := io.ReadAll(file)
	return string(content), err
}
