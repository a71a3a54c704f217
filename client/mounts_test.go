package client_test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

const secret = "open-sesame"

func withMounts(task *structs.Task, mounts ...structs.Mount) *structs.Task {
	task.Mounts = mounts
	return task
}

// folderMount takes names and contents in turn.
func folderMount(path string, files ...string) structs.Mount {
	mount := structs.Mount{Path: path}
	for i := 0; i < len(files); i += 2 {
		mount.Files = append(mount.Files, structs.MountedFile{Name: files[i], Mode: 0o644, Data: files[i+1]})
	}
	return mount
}

func fileMount(path, data string) structs.Mount { return folderMount(path, "", data) }

// holding lists the files below dir that have text in them.
func holding(dir, text string) (found []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error { // files come and go meanwhile
		if err == nil && entry.Type().IsRegular() {
			if content, _ := os.ReadFile(path); strings.Contains(string(content), text) {
				found = append(found, path)
			}
		}
		return nil
	})
	return found
}

func entries(t testing.TB, dir string) string {
	listed, err := os.ReadDir(dir)
	must(t, err)
	var names []string
	for _, entry := range listed {
		names = append(names, entry.Name())
	}
	return strings.Join(names, " ")
}

func TestMountsAppearAtTheirPathsAndGoWithTheTask(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		host := hostFolder(t)
		tool := fileMount(host+"/tool", "#!/bin/sh\necho tool")
		tool.Files[0].Mode = 0o555
		task := withMounts(shell(`cd %s; cat a/b/key a/b/deep/er a/b/inner/x a/b/over; ./tool; ls -A empty; ls -lL tool | cut -c-10`, host),
			folderMount(host+"/a/b/inner", "x", "3"), fileMount(host+"/a/b/over", "4"), tool, folderMount(host+"/empty/"),
			folderMount(host+"/a/b", "key", "1", "deep/er", "2", "over", "covered"))
		equal(t, "result", n.succeed(task).Result, "1234tool\n-r-xr-xr-x")
		eventually(t, "the host is as it was", func() bool { return entries(t, host) == "" })

		for want, mount := range map[string]structs.Mount{
			"cannot mount here: the path must be absolute":     folderMount("here"),
			"cannot mount /: the path must be absolute":        folderMount("/"),
			`the file name "../out" does not lie inside it`:    folderMount(host+"/a", "../out", "x"),
			`the file name "" does not lie inside it`:          folderMount(host+"/a", "", "x", "b", "y"),
			"cannot mount " + host + ": ":                      fileMount(host, "x"),
			"cannot mount /proc/nowhere: no such file or dire": folderMount("/proc/nowhere"),
		} {
			if runtime.GOOS == "linux" || !strings.Contains(want, "/proc") {
				contains(t, "outcome", outcome(n.run(withMounts(shell(`true`), mount))), want)
			}
		}
		equal(t, "the host has", entries(t, host), "")
	})
}

func TestSecretsDoNotStayOnDisk(t *testing.T) {
	testenv.Slow(t)
	eachDriver(t, func(t *testing.T, n *node) {
		dir, host := n.config.DataDir, hostFolder(t)
		for _, killed := range []bool{false, true} {
			task := withMounts(shell(`test "$KEY" = "$(cat %s/new/key)" && echo $PPID && exec sleep 600`, host), folderMount(host+"/new", "key", secret))
			task.Env = []string{"KEY=" + secret}
			id := n.place(task)
			supervisor := pids(t, n.firstLine(id))[0]
			n.until("it starts", func() bool { return n.started[id] })
			equal(t, "copies on disk while it runs", len(holding(dir, secret)), map[string]int{"exec": 0, "raw_exec": 1}[n.config.Drivers[0]])
			for _, private := range []string{"/tasks", "/logs", "/logs/" + id.String()} {
				info, err := os.Stat(dir + private)
				must(t, err)
				equal(t, private, info.Mode().Perm(), 0o700)
			}
			if killed {
				must(t, syscall.Kill(supervisor, syscall.SIGKILL))
			} else {
				n.stop(id)
			}
			n.end(id)
			eventually(t, "nothing is left", func() bool { return len(holding(dir, secret)) == 0 && entries(t, host) == "" })
		}
	})
}

func TestExecMountsAreReadOnlyMemoryThatCoversTheHost(t *testing.T) {
	t.Parallel()
	n, host := startNode(t, "exec"), hostFolder(t)
	must(t, os.Mkdir(host+"/folder", 0o755))
	must(t, os.Symlink(host+"/folder", host+"/link"))
	for _, name := range []string{"/file", "/folder/theirs"} {
		must(t, os.WriteFile(host+name, []byte("host"), 0o644))
	}
	for _, path := range []string{host + "/file", host + "/link/new", "/top", "/tmp/a/b", "/etc/weir-test/key", "/argo/home/.key", "/dev/shm/key"} {
		task := withMounts(shell(`! echo >>%[1]s && ! rm %[1]s && stat -fc %%T %[1]s && cat %[1]s`, path), fileMount(path, secret))
		equal(t, path, n.succeed(task).Result, "tmpfs\n"+secret)
	}
	task := withMounts(shell(`! touch %[1]s/folder/new && ls %[1]s/folder && ls -A /tmp`, host), folderMount(host+"/link", "ours", secret))
	equal(t, "a folder", n.succeed(task).Result, "ours")
	equal(t, "the next task sees", n.succeed(shell(`cat %s/file; ls -A /tmp ~ | grep -v : ; test ! -e /top`, host)).Result, "host")
	equal(t, "the host has", entries(t, host+"/folder"), "theirs")
}

func TestRawExecMountsSpareTheHostsFiles(t *testing.T) {
	t.Parallel()
	n, host := startNode(t, "raw_exec"), t.TempDir()
	must(t, os.WriteFile(host+"/theirs", []byte("host"), 0o644))
	end := n.run(withMounts(shell(`true`), folderMount(host, "a", secret, "theirs", secret)))
	contains(t, "outcome", outcome(end), "cannot mount "+host+"/theirs: the host has a file there")

	// What a task puts in a link's place, or beside it, is the user's too.
	n.succeed(withMounts(shell(`cd %s; rm b; echo task >b; echo task >new/d`, host), folderMount(host, "a", secret, "b", secret, "new/c", secret)))
	eventually(t, "the links are removed", func() bool { return entries(t, host)+" "+entries(t, host+"/new") == "b new theirs d" })
	equal(t, "the host's file", fmt.Sprint(holding(host, "host")), "["+host+"/theirs]")
}

func TestRawExecTasksTakeTurnsAtMounts(t *testing.T) {
	t.Parallel()
	n, host := startNode(t, "raw_exec"), t.TempDir()
	var ids []structs.AllocationID
	for i := range 12 {
		path := fmt.Sprintf("%s/shared/%d", host, i%2)
		mount := folderMount(path, "key", fmt.Sprint(i))
		if i%3 == 0 {
			mount = fileMount(path+"/key", fmt.Sprint(i))
		}
		ids = append(ids, n.place(withMounts(shell(`cat %s/key`, path), mount)))
	}
	for i, id := range ids {
		equal(t, "what it read", outcome(n.end(id))+" "+n.end(id).Result, fmt.Sprint("exit 0 ", i))
	}
	eventually(t, "the host is as it was", func() bool { return entries(t, host) == "" })
}

func TestExecHidesWhatItIsTold(t *testing.T) {
	t.Parallel()
	n, host := newNode(t, "exec"), hostFolder(t)
	must(t, os.Mkdir(host+"/keys", 0o700))
	must(t, os.Symlink("real.pem", host+"/key.pem"))
	for _, name := range []string{"/real.pem", "/keys/a", "/open"} {
		must(t, os.WriteFile(host+name, []byte(name), 0o600))
	}
	// The supervisor outlives the agent that hid nothing.
	n.firstLine(n.start().place(shell(`echo ready; exec sleep 600`)))
	n.detach()
	n.config.Hide = []string{host + "/key.pem", host + "/keys", host + "/keys/a", host + "/absent"}
	n.start()
	for _, outputs := range [][]string{nil, {host + "/out"}, {host + "/real.pem", host + "/keys/a"}} {
		end := n.succeed(withOutputs(shell(`cd %s; cat key.pem real.pem keys/a; cat open`, host), outputs...))
		equal(t, fmt.Sprint("with the outputs ", outputs), end.Result, "/open")
		for _, output := range end.Outputs {
			equal(t, "output", output.Value, "")
		}
	}
}
