package supervisor

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

func TestMain(m *testing.M) {
	RunIfAsked()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noEngine(context.Context, *hello) (namedDriver, error) {
	return namedDriver{}, errors.New("no engine answers")
}

func noExec() (driver.Driver, error) { return nil, errors.New("it needs Linux") }

func TestDockerTakesTheTasksWithImages(t *testing.T) {
	d := &drivers{docker: noEngine, exec: noExec}
	if _, err := d.choose(&hello{Drivers: []string{driver.RawExec, driver.Docker}}); !strings.Contains(fmt.Sprint(err), "no engine answers") {
		t.Errorf("asking for docker: got %v", err)
	}
	d.docker = func(context.Context, *hello) (namedDriver, error) { return namedDriver{name: driver.Docker}, nil }
	for _, names := range [][]string{nil, {driver.RawExec, driver.Docker}, {driver.Docker, driver.RawExec, driver.Exec}} {
		both, err := d.choose(&hello{Drivers: names})
		must(t, err)
		expectPick(t, both, "docker", "busybox")
		expectPick(t, both, "raw_exec", "")
		expectPick(t, both, "an image is needed", "", "busybox")
	}
	only, err := d.choose(&hello{Drivers: []string{driver.Docker}})
	must(t, err)
	expectPick(t, only, "names no image", "")
}

func TestWhereExecDoesNotWork(t *testing.T) {
	d := &drivers{docker: noEngine, exec: noExec}
	if _, err := d.choose(&hello{Drivers: []string{driver.Exec}}); !strings.Contains(fmt.Sprint(err), "it needs Linux") {
		t.Errorf("asking for exec: got %v", err)
	}

	fallback, err := d.choose(&hello{IgnoreImages: true})
	must(t, err)
	expectPick(t, fallback, "raw_exec", "")
	expectPick(t, fallback, "`-driver raw_exec`", "busybox")

	asked, err := d.choose(&hello{Drivers: []string{driver.RawExec}})
	must(t, err)
	expectPick(t, asked, "or `-ignore-images`", "busybox")
}

func TestImagesAreIgnoredOnlyWhereDockerCannotTakeThem(t *testing.T) {
	d := &drivers{exec: noExec, docker: func(context.Context, *hello) (namedDriver, error) { return namedDriver{name: driver.Docker}, nil }}
	both, err := d.choose(&hello{Drivers: []string{driver.RawExec, driver.Docker}, IgnoreImages: true})
	must(t, err)
	expectPick(t, both, "docker", "busybox")
	expectPick(t, both, "raw_exec", "", "busybox")

	unasked, err := d.choose(&hello{IgnoreImages: true})
	must(t, err)
	expectPick(t, unasked, "an image is needed", "", "busybox")
}

// expectPick checks the driver of a task whose containers have the images, or else part of the error.
func expectPick(t *testing.T, c *choice, want string, images ...string) {
	t.Helper()
	var containers []*container
	for _, image := range images {
		containers = append(containers, &container{Container: structs.Container{Task: &structs.Task{Image: image}}})
	}
	picked, err := c.pick(containers)
	if picked.name != want && (err == nil || !strings.Contains(want, " ") || !strings.Contains(err.Error(), want)) {
		t.Errorf("images %q: got %q and %v, want %q", images, picked.name, err, want)
	}
}

func TestLedgerStaysBoundedAndForgetsNothing(t *testing.T) {
	path := filepath.Join(t.TempDir(), "journal")
	l, err := openLedger(path, false)
	must(t, err)
	end := &structs.TaskEnd{ExitCode: new(0), Result: strings.Repeat("r", 100_000)}
	const last = 200
	for id := structs.AllocationID(1); id <= last; id++ {
		l.commit(change{Put: &record{Report: structs.AllocationReport{ID: id, End: end}}})
		if id > 1 {
			l.commit(change{Confirm: []structs.AllocationID{id}})
		}
	}
	l.commit(change{Forget: []structs.AllocationID{last}})
	must(t, l.journal.Close())
	info, err := os.Stat(path)
	must(t, err)
	if info.Size() > 2<<20 {
		t.Errorf("the journal has %d bytes", info.Size())
	}

	l, err = openLedger(path, false)
	must(t, err)
	defer l.journal.Close()
	if len(l.open) != 1 || len(l.confirmed) != last-2 || l.knows(last) {
		t.Fatalf("%d are open and %d confirmed", len(l.open), len(l.confirmed))
	}
	if got := l.open[1].Report.End; *got.ExitCode != 0 || got.Result != end.Result {
		t.Errorf("the unconfirmed result came back as %.100v", got)
	}
}

func TestLapseIsFinalEvenBeforeItIsNoticed(t *testing.T) {
	var ls leases
	ls.renew(Clock())
	job := newTask(&structs.Allocation{Task: &structs.Task{Lease: time.Hour, Grace: time.Minute}}, &session{})
	var err error
	job.lease, err = ls.take(t.Context(), time.Hour)
	must(t, err)
	ls.enforce(job)
	must(t, job.ctx.Err())

	// As after a suspend that outlasted the lease and the grace.
	job.lease.until = Clock() - Instant(2*time.Minute)
	ls.renew(Clock())
	ls.enforce(job)
	if !strings.Contains(job.blame, "lease lapsed") || job.killAt.After(time.Now()) {
		t.Errorf("it is blamed on %q, and killed in %s", job.blame, time.Until(job.killAt))
	}
}

func TestARefusalWhoseAgentHasDiedLeavesNothingBehind(t *testing.T) {
	options := Options{Dir: t.TempDir(), Ephemeral: true, EphemeralRoot: t.TempDir()}
	must(t, os.MkdirAll(options.folder().Journal(), 0o700)) // which gives it a reason to refuse
	ours, theirs, err := socketPair()
	must(t, err)
	agent, err := wireFromFile(ours)
	must(t, err)
	must(t, agent.send(options.hello()))
	must(t, agent.Close())
	exited, err := startProcess(options, &syscall.SysProcAttr{}, theirs)
	must(t, err)
	<-exited
	if printed, err := os.ReadFile(options.folder().Stderr()); err != nil || len(printed) > 0 {
		t.Errorf("the supervisor printed %q, %v", printed, err)
	}
	if _, err := os.Stat(options.EphemeralRoot); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("the temporary folder is still there: %v", err)
	}
}
