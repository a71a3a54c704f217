package driver_test

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	osexec "os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

const inNamespace = "WEIR_TEST_IN_NAMESPACE"

var (
	reaper *process.Reaper
	jobs   atomic.Uint64
)

func init() { runtime.LockOSThread() }

// TestMain makes this process what a supervisor is: a reaper, in a user namespace unless it is root.
func TestMain(m *testing.M) {
	if os.Getenv(inNamespace) != "" {
		_, _ = io.Copy(io.Discard, os.Stdin) // The parent closes it once this process has its IDs.
	} else if userns.IsNeeded() {
		again := osexec.Command("/proc/self/exe", os.Args[1:]...)
		again.Env, again.Stdout, again.Stderr = append(os.Environ(), inNamespace+"=1"), os.Stdout, os.Stderr
		stdin, _ := again.StdinPipe()
		if userns.Start(again) == nil {
			_ = stdin.Close()
			_ = again.Wait()
			os.Exit(again.ProcessState.ExitCode())
		}
	}
	var err error
	reaper, err = process.NewReaper()
	if err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

func TestAllAgainWithoutRoot(t *testing.T) {
	testenv.NeedsRoot(t)
	runAgain(t, 4321, "-test.run=.", "A=b", func() error { return nil })
}

// runAgain runs this program as another user, with a flag and a variable, from a thread that has called prepare.
func runAgain(t *testing.T, user uint32, flag, variable string, prepare func() error) {
	out, err := os.Create(t.TempDir() + "/out")
	must(t, err)
	defer out.Close()
	tree, err := process.OnDisposableThread(func() (*process.Tree, error) {
		if err := prepare(); err != nil {
			return nil, err
		}
		return reaper.Start(process.Command{
			Path: "/proc/self/exe", Argv: []string{"test", "-test.timeout=5m", flag}, Env: []string{"PATH=" + os.Getenv("PATH"), variable}, Dir: "/",
			Files: []uintptr{out.Fd(), out.Fd(), out.Fd()}, Marker: t.Name(),
			Privileges: process.Privileges{User: &syscall.Credential{Uid: user, Gid: user}},
		})
	})
	must(t, err)
	if tree.Wait() != 0 {
		t.Fatal(read(t, out.Name()))
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func mentions(t *testing.T, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %v, want a mention of %q", got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for start := time.Now(); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > 20*time.Second {
			t.Fatal("timed out waiting until ", what)
		}
	}
}

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	must(t, err)
	return strings.TrimSpace(string(text))
}

// host is a driver, its hidden data folder, and a folder of the host that tasks see.
type host struct {
	driver.Driver
	t             testing.TB
	data, visible string
	notes         []string
	// image is what its jobs name.
	image string
}

func newFolders(t testing.TB) *host {
	dir, err := os.MkdirTemp("/var/tmp", "weir-test-")
	if err != nil {
		testenv.Lacks(t, "a folder outside /tmp", err)
	}
	t.Cleanup(func() { must(t, driver.RemoveAll(dir)) })
	h := &host{t: t, data: dir + "/data", visible: dir + "/visible"}
	must(t, errors.Join(os.Chmod(dir, 0o755), os.MkdirAll(h.data+"/tasks", 0o700), os.Mkdir(h.visible, 0o755)))
	return h
}

func newHost(t testing.TB, name string) *host {
	h := newFolders(t)
	var err error
	h.Driver, err = registry.Lookup(name).New(driver.Setup{TasksDir: h.data + "/tasks", Reaper: reaper})
	if err != nil {
		testenv.Lacks(t, "the exec driver", err)
	}
	return h
}

func underBoth(t *testing.T, test func(t *testing.T, h *host)) {
	for _, name := range []string{exec.Kind.Name, rawexec.Kind.Name} {
		t.Run(name, func(t *testing.T) { test(t, newHost(t, name)) })
	}
}

// file and volume make something to bind.
func (h *host) file(name, content string) string {
	path := filepath.Join(h.data, name)
	must(h.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, []byte(content), 0o700)))
	return path
}

func (h *host) volume(name string) string {
	path := filepath.Join(h.data, name)
	must(h.t, errors.Join(os.MkdirAll(path, 0o700), os.Chmod(path, 0o777)))
	return path
}

// job runs a script that stops at its first failure, in which $V is the visible folder.
func (h *host) job(script string, binds ...driver.Bind) *driver.Job {
	n := jobs.Add(1)
	binds = slices.Clone(binds)
	for i, bind := range binds {
		info, err := os.Stat(bind.Host)
		binds[i].Volume = bind.Volume || err == nil && info.Mode() == os.ModeDir|0o777
	}
	return &driver.Job{
		ID: structs.AllocationID(n), Marker: fmt.Sprint(os.Getpid(), "-", n), Path: os.Getenv("PATH"), Hidden: []string{h.data}, Binds: binds,
		Task:       &structs.Task{Name: "step", Image: h.image, Command: []string{"sh", "-ec", script}, Env: []string{"V=" + h.visible}},
		ReportWait: func(string) {},
		Note:       func(note string) { h.notes = append(h.notes, note) },
	}
}

type running struct {
	driver.Process
	sandbox driver.Sandbox
	log     string
	close   func()
}

func (h *host) try(job *driver.Job) (*running, error) {
	sandbox, err := h.Prepare(h.t.Context(), job)
	if err != nil {
		return nil, err
	}
	out, err := os.CreateTemp(h.data, "log")
	must(h.t, err)
	defer out.Close()
	r := &running{sandbox: sandbox, log: out.Name()}
	r.Process, err = sandbox.Start(driver.Stdio{In: out, Out: out, Err: out})
	if err != nil {
		return nil, errors.Join(err, sandbox.Close())
	}
	closed := false
	r.close = func() {
		if !closed {
			closed = true
			r.Kill()
			r.Wait()
			must(h.t, sandbox.Close())
		}
	}
	h.t.Cleanup(r.close)
	return r, nil
}

func (h *host) start(job *driver.Job) *running {
	h.t.Helper()
	r, err := h.try(job)
	must(h.t, err)
	return r
}

// succeed leaves the sandbox open.
func (h *host) succeed(job *driver.Job) *running {
	h.t.Helper()
	r := h.start(job)
	if code := r.Wait(); code != 0 {
		h.t.Fatalf("exit code %d: %s", code, read(h.t, r.log))
	}
	return r
}

func (h *host) prints(job *driver.Job) string {
	h.t.Helper()
	r := h.succeed(job)
	r.close()
	return strings.Join(strings.Fields(read(h.t, r.log)), " ")
}

// export lists a tarball as name=content and name>target.
func (r *running) export(path string) (string, error) {
	stream, err := r.sandbox.Export(path)
	if err != nil {
		return "", err
	}
	defer stream.Close()
	var entries []string
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return strings.Join(entries, " "), nil
		} else if err != nil {
			return "", err
		}
		switch content, _ := io.ReadAll(archive); header.Typeflag {
		case tar.TypeReg:
			header.Name += "=" + strings.TrimSpace(string(content))
		case tar.TypeSymlink:
			header.Name += ">" + header.Linkname
		}
		entries = append(entries, header.Name)
	}
}

func (r *running) exports(t *testing.T, path, want string) {
	t.Helper()
	got, err := r.export(path)
	must(t, err)
	equal(t, "the export of "+path, got, want)
}
