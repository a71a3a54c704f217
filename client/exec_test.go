package client_test

import (
	"os"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

// hostFolder returns a new folder of the host that tasks can see, which rules out /tmp.
func hostFolder(t *testing.T) string {
	dir, err := os.MkdirTemp("/var/tmp", "weir-test-")
	if err != nil {
		testenv.Lacks(t, "a folder outside /tmp", err)
	}
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	return dir
}

func TestExecView(t *testing.T) {
	t.Parallel()
	host, agent := hostFolder(t), hostFolder(t)
	must(t, os.WriteFile(host+"/tool", []byte("#!/bin/sh\necho tool"), 0o755))
	n := newNode(t, "exec")
	n.config.AgentDir, n.config.DataDir = agent, agent+"/client"
	must(t, os.Mkdir(n.config.DataDir, 0o700))
	n.start()

	for _, script := range []string{
		`test -x ` + host + `/tool && ! touch ` + host + `/new && ! rm ` + host + `/tool`,
		`test -z "$(ls -A ` + agent + `)" && ! touch ` + agent + `/new`,
		`echo a >/dev/null && echo b >/dev/stdout && head -c 1 /dev/urandom && grep -q . /proc/$$/status`,
		`mkdir /output /src && echo a >/output/a && echo b >/b`,
		`test "$PWD" = / && test "$(uname -n)" = step-1 && test "$(id -u)" = "$(stat -c %u /proc/$PPID)"`,
		// Every mount is read-only, but for the task's own.
		`! grep -E '^([^ ]+ ){5}rw' /proc/self/mountinfo | cut -d' ' -f5 | grep -vE '^/(proc|dev/shm)?$'`,
	} {
		task := shell("%s", script)
		task.Name = "step-1"
		n.succeed(task)
	}
	onPath := &structs.Task{Name: strings.Repeat("long", 60), Command: []string{"tool"}, Env: []string{"PATH=" + host}, WantsResult: true}
	equal(t, "a command on the task's PATH", n.succeed(onPath).Result, "tool")
	equal(t, "the script's path", n.succeed(&structs.Task{Command: []string{"echo"}, Script: "a", WantsResult: true}).Result, "/argo/staging/script")
	n.succeed(withOutputs(shell(`test "$(ls -A %s/)" = out`, agent), agent+"/out/a"))

	mounts, err := os.ReadFile("/proc/self/mountinfo")
	must(t, err)
	equal(t, "the host has a task's mount", strings.Contains(string(mounts), agent), false)
}

func TestExecTasksLeaveNothingForTheNext(t *testing.T) {
	t.Parallel()
	n := startNode(t, "exec")
	survey := shell(`ls -A / /tmp /argo /argo/staging ~ /dev/shm; stat -c %%a / /tmp /argo ~`)
	fresh := n.succeed(survey).Result
	for _, task := range []*structs.Task{
		shell(`touch /tmp/a`), shell(`touch ~/a`), shell(`touch /a`), shell(`touch /dev/shm/a`), shell(`touch /argo/a`),
		shell(`chmod 500 /tmp`), shell(`chmod 700 /`), shell(`rmdir ~; ln -s /usr ~`), shell(`rm -r /argo /tmp`),
		{Command: []string{"sh"}, Script: "true"}, withOutputs(shell(`true`), "/tmp/a/b"), withOutputs(shell(`true`), "/new/b"),
	} {
		n.succeed(task)
		// Twice, since the root may not be back yet for the first.
		for range 2 {
			equal(t, "after "+strings.Join(task.Command, " "), n.succeed(survey).Result, fresh)
		}
	}
}

func TestExecOutputFoldersAreWritableAndPrivate(t *testing.T) {
	t.Parallel()
	n, host := startNode(t, "exec"), hostFolder(t)
	must(t, os.Mkdir(host+"/real", 0o755))
	must(t, os.Symlink(host+"/real", host+"/link"))
	for _, name := range []string{"/kept", "/existing"} {
		must(t, os.WriteFile(host+name, []byte("host\n"), 0o644))
	}
	paths := []string{"/tmp/a", "/tmp/deep/er/a", "/top", "/mnt/out/a", "/var/out/a", host + "/a", host + "/link/a", host + "/existing"}
	var ids []structs.AllocationID
	for i := range 4 {
		script := `for path in %s; do echo %d >$path; done; echo %[2]d; grep -q host %[3]s/kept && ! echo >>%[3]s/kept`
		ids = append(ids, n.place(withOutputs(shell(script, strings.Join(paths, " "), i, host), paths...)))
	}
	for _, id := range ids {
		end := n.end(id)
		equal(t, "outcome", outcome(end), "exit 0")
		for i, output := range end.Outputs {
			equal(t, paths[i], output.Value+output.Problem, end.Result)
		}
	}
	equal(t, "the host has an output", exists(host+"/a") || exists(host+"/real/a"), false)
	equal(t, "the host's file", n.succeed(withOutputs(shell(`true`), host+"/existing")).Outputs[0].Value, "host")
	contains(t, "a folder where the host has a file", outcome(n.run(withOutputs(shell(`true`), host+"/kept/a"))), "cannot make the folder "+host+"/kept")
}

func TestExecWorkingDir(t *testing.T) {
	t.Parallel()
	n, host := startNode(t, "exec"), hostFolder(t)
	for dir, script := range map[string]string{"/src/a": `touch b`, host + "/missing": `touch b`, t.TempDir(): `touch b`, host: `! touch b`} {
		task := shell("%s && pwd", script)
		task.WorkingDir = dir
		equal(t, "working directory", n.succeed(task).Result, dir)
	}
	equal(t, "the host has the folder", exists(host+"/missing"), false)
}

func TestExecLinksResolveInTheView(t *testing.T) {
	t.Parallel()
	n := startNode(t, "exec")
	end := n.succeed(withOutputs(shell(`ln -s ../../../../journal /up; ln -s %s/journal /absolute`, n.config.DataDir), "/up", "/absolute"))
	for _, output := range end.Outputs {
		contains(t, output.Name, output.Problem, "no such file")
	}
}
