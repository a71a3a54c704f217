package docker

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/client"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// repository gives a job an input that looks like a work tree with a submodule, at a bind of its own or inside a volume.
func (n *node) repository(job *driver.Job, inVolume bool) {
	input := driver.Bind{Host: n.volume(job, "/src"), Path: "/src"}
	if inVolume {
		check(n.t, os.Chmod(input.Host, openMode))
		input = driver.Bind{Host: input.Host + "/repo", Path: "/src/repo"}
	}
	for name, content := range map[string]string{
		".git/HEAD": "", ".git/objects/x": "", ".git/modules/sub/HEAD": "", ".git/modules/sub/objects/x": "", "sub/.git": "gitdir", "deep/file": " old",
	} {
		check(n.t, driver.WriteMounted(filepath.Join(input.Host, name), content, 0o600))
	}
	job.Inputs, job.Task.WorkingDir = append(job.Inputs, input), input.Path
}

// These are the paths whose owner git compares with its user.
const useRepository = `set -e; stat -c %u . .git sub sub/.git .git/modules/sub | uniq; echo ' new' >>deep/file; touch deep/made; cat sub/.git deep/file`

func TestARepositoryBelongsToTheContainersUser(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	for _, inVolume := range []bool{false, true} {
		for uid, want := range map[int64]string{0: "0", 4321: "4321"} {
			job := n.shell(useRepository)
			job.Task.Security = asUser(uid)
			n.repository(job, inVolume)
			n.start(job).ends(0, want+"\ngitdir old new\n")
		}
	}
}

func TestAUserGivenByNameIsLookedUp(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	source := n.start(n.shell("echo app:x:1234:2345::/:/bin/sh >/etc/passwd")).ends(0, "")
	job := n.shell(useRepository)
	job.Task.Image = n.commit(source.sandbox.id, "app")
	n.repository(job, true)
	check(t, n.start(job).ends(0, "1234\ngitdir old new\n").Close())
}

func TestWhatEachUserGetsOfAPrivateFile(t *testing.T) {
	agent := os.Geteuid()
	dropsAll := &structs.Security{SecurityContext: spec.SecurityContext{Capabilities: &spec.Capabilities{Drop: []string{"all"}}}}
	for _, c := range []struct {
		name     string
		engine   engineInfo
		security *structs.Security
		opened   bool
	}{
		{"root", engineInfo{}, nil, false},
		{"the agent's user", engineInfo{}, asUser(int64(agent)), false},
		{"root without capabilities", engineInfo{}, dropsAll, agent != 0},
		{"rootless root, who is the agent's user", engineInfo{rootless: true}, dropsAll, false},
		{"a rootless user with the agent's number", engineInfo{rootless: true}, asUser(int64(max(agent, 1))), true},
		{"remapped root", engineInfo{remapped: true}, nil, true},
		{"a remapped user", engineInfo{remapped: true}, asUser(1000), true},
	} {
		file := filepath.Join(driver.RealPath(t.TempDir()), "secret")
		check(t, os.WriteFile(file, nil, 0o400))
		wanted := must(newSettings(&driver.Job{Task: &structs.Task{Security: c.security}}, localImage{hasCommand: true}))
		s := &sandbox{driver: &dockerDriver{uid: agent}, info: &c.engine, job: &driver.Job{}, uid: wanted.uid(), overridesModes: wanted.overridesModes()}
		check(t, s.grantAccess(driver.Bind{Host: file, ReadOnly: true}, false))
		if info := must(os.Stat(file)); (info.Mode() == 0o444) != c.opened || owner(info) != agent {
			t.Errorf("%s: the file is %v, and belongs to %d", c.name, info.Mode(), owner(info))
		}
	}
}

func TestAVolumeBelongsToRootAndAFolderToItsMaker(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell("stat -c %u /work")
	work := n.volume(job, "/work")
	check(t, os.Chmod(work, openMode))
	if n.uid == 0 {
		n.uid = 4321
		check(t, os.Chown(work, n.uid, -1))
	}
	n.start(job).ends(0, "0\n")
	for _, c := range []struct{ commands, want string }{{"mkdir -m 700 /work/mine", ""}, {"stat -c '%u %a' /work/mine", "7 777\n"}} {
		next := n.shell(c.commands)
		next.Task.Security, next.Binds = asUser(7), job.Binds
		check(t, n.start(next).ends(0, c.want).Close())
	}
}

func TestASweepOpensTheFoldersOfAbandonedContainers(t *testing.T) {
	t.Parallel()
	n := newNode(t)
	job := n.shell("mkdir -p /work/a/b; chmod 700 /work/a /work/a/b; echo up; sleep 1000")
	work := n.data + "/tasks/1.files/volume-0"
	check(t, os.MkdirAll(work, 0o700))
	check(t, os.Chmod(work, openMode))
	job.Binds = []driver.Bind{{Host: work, Path: "/work"}}
	gone := n.volume(job, "/gone")
	n.start(job).await("up")
	check(t, os.Remove(gone))

	next := n.open(n.Setup)
	next.uid = max(n.uid, 4321)
	check(t, next.Sweep(t.Context(), func(string) bool { return false }))
	if a, b := modeOf(work+"/a"), modeOf(work+"/a/b"); a != openMode || b != openMode {
		t.Errorf("the folders are %v and %v", a, b)
	}
}

// commit makes an image of a container, with a default user, for as long as the test runs.
func (n *node) commit(id, user string) string {
	name := "localhost/changed:" + randomSuffix()
	must(n.api.ContainerCommit(n.t.Context(), id, client.ContainerCommitOptions{Reference: name, Config: &container.Config{User: user}, Changes: []string{"USER " + user}}))
	n.t.Cleanup(func() { must(n.api.ImageRemove(context.Background(), name, client.ImageRemoveOptions{Force: true})) })
	return name
}
