package docker

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
)

// withSubPath gives a job a part of a volume at /sub, as a node does that cannot pin it.
func withSubPath(job *driver.Job, host string) *driver.Job {
	job.Binds = append(job.Binds, driver.Bind{Host: host, Path: "/sub", Swappable: true})
	return job
}

func outsideFolder(t *testing.T) string {
	outside := t.TempDir()
	check(t, os.WriteFile(outside+"/file", []byte("outside"), 0o644))
	return outside
}

func TestNothingIsMountedOrReadThroughASwappedLink(t *testing.T) {
	t.Parallel()
	n, outside := newNode(t), outsideFolder(t)
	job := n.shell("mv /all/sub /all/old; ln -s " + outside + " /all/sub")
	sub := n.volume(job, "/all") + "/sub"
	check(t, os.Mkdir(sub, 0o755))
	later := n.prepare(withSubPath(n.shell("cat /sub/file"), sub))

	_, err := n.start(withSubPath(job, sub)).ends(0, "").read("/sub/file")
	wantError(t, err, "cannot mount /sub: a link has taken the place of")
	_, err = later.Start(driver.Stdio{Out: os.Stdout, Err: os.Stderr})
	wantError(t, err, "cannot mount /sub: a link has taken the place of")
}

func TestAContainerThatKeepsSwappingNeverLeadsAMountOutside(t *testing.T) {
	t.Parallel()
	n, outside := newNode(t), outsideFolder(t)
	swapper := n.shell("cd /all; ln -s " + outside + " link; echo up; while :; do mv sub dir; mv link sub; usleep 20000; mv sub link; mv dir sub; usleep 50000; done")
	volume := n.volume(swapper, "/all")
	check(t, errors.Join(os.Mkdir(volume+"/sub", 0o755), os.WriteFile(volume+"/sub/file", []byte("inside"), 0o644)))
	r := n.start(swapper).await("up")
	// What a container can write to is known by identity, so its folder may have another name by now.
	check(t, os.Rename(volume, volume+".moved"))
	defer func() { check(t, os.Rename(volume+".moved", volume)) }()

	for read, end := 0, time.Now().Add(2*time.Minute); read < 5; {
		if time.Now().After(end) {
			t.Fatalf("only %d tasks got their mount", read)
		}
		s, err := n.Prepare(t.Context(), withSubPath(n.shell("cat /sub/file"), volume+".moved/sub"))
		if err != nil {
			continue // it met the folder in mid-swap
		}
		out := must(os.CreateTemp(n.data, "out"))
		if p, err := s.Start(driver.Stdio{Out: out, Err: out}); err == nil {
			p.Wait()
			output, err := (&run{sandbox: s.(*sandbox)}).read("/sub/file")
			if printed := string(must(os.ReadFile(out.Name()))); printed != "inside" || (err == nil && output != "inside") {
				t.Errorf("it printed %q, and its output is %q", printed, output)
			}
			read++
		}
		check(t, errors.Join(out.Close(), s.Close()))
	}
	if state := must(n.inspect(r.process.id)).State; state.Paused || !state.Running {
		t.Errorf("the other container is left as %+v", state)
	}
}

func TestOnlyContainersThatCouldSwapArePaused(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	whole := n.shell("sleep 600")
	volume := n.volume(whole, "/all")
	check(t, errors.Join(os.Mkdir(volume+"/a", 0o755), os.Mkdir(volume+"/b", 0o755)))
	reader := n.shell("sleep 600")
	reader.Binds = []driver.Bind{{Host: volume, Path: "/all", ReadOnly: true}}
	others := map[string]*run{
		"paused whole": n.start(whole), "reader": n.start(reader),
		"beside": n.start(withSubPath(n.shell("sleep 600"), volume+"/b")), "same": n.start(withSubPath(n.shell("sleep 600"), volume+"/a")),
	}
	check(t, n.prepare(withSubPath(n.shell("true"), volume+"/a")).withoutSwaps(func() error {
		for name, r := range others {
			if got := must(n.inspect(r.process.id)).State.Paused; got != strings.HasPrefix(name, "paused") {
				t.Errorf("%s: paused is %v", name, got)
			}
		}
		return nil
	}))
}

func TestAContainerThatWasLeftPausedGoesOn(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell(gated + "; echo done")
	open := n.gate(job)
	must(n.api.ContainerPause(t.Context(), n.open(n.Setup).abandon(job).process.id, client.ContainerPauseOptions{}))
	open()
	n.reattach(job).ends(0, "done\n")
}

func TestALinkThatIsGoneAgainByTheStartIsNotFollowed(t *testing.T) {
	t.Parallel()
	const swapped = "cannot mount /sub: a link has taken the place of"
	n, outside := newNode(t), outsideFolder(t)
	sub := filepath.Join(must(os.MkdirTemp(n.data, "volume")), "sub")
	check(t, errors.Join(os.Mkdir(sub, 0o755), os.WriteFile(sub+"/file", []byte("inside"), 0o644)))
	newJob := func() *driver.Job {
		job := withSubPath(n.shell("cat /sub/file"), sub)
		job.Binds[0].ReadOnly = true
		return job
	}
	sandboxes := []*sandbox{n.prepare(newJob())}

	check(t, errors.Join(os.Rename(sub, sub+".away"), os.Symlink(outside, sub)))
	_, err := sandboxes[0].Start(driver.Stdio{Out: os.Stdout, Err: os.Stderr})
	wantError(t, err, swapped)
	if n.isPodman() {
		_, err = n.Prepare(t.Context(), newJob())
		wantError(t, err, swapped)
	} else {
		sandboxes = append(sandboxes, n.prepare(newJob()))
	}

	check(t, errors.Join(os.Remove(sub), os.Rename(sub+".away", sub)))
	for _, s := range sandboxes {
		n.launch(func(stdio driver.Stdio) (driver.Sandbox, driver.Process, error) {
			p, err := s.Start(stdio)
			return s, p, err
		}).ends(0, "inside")
	}
}
