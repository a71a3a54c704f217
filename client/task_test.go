package client_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

func TestHowTasksEnd(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		n.ignoreImages()
		for name, c := range map[string]struct {
			task            *structs.Task
			outcome, result string
		}{
			"success":        {shell(`echo out; echo err >&2; echo`), "exit 0", "out\n"},
			"failure":        {shell(`echo why; exit 3`), "exit 3", "why"},
			"signal":         {shell(`kill -KILL $$`), "exit 137", ""},
			"empty stdin":    {shell(`wc -c | tr -d ' '`), "exit 0", "0"},
			"writable":       {shell(`echo a >here && echo b >~/there && cat here ~/there`), "exit 0", "a\nb"},
			"no result":      {&structs.Task{Command: []string{"echo"}, Args: []string{"a"}}, "exit 0", ""},
			"script last":    {&structs.Task{Command: []string{"sh"}, Args: []string{"-e"}, Script: "echo a; false; echo b", WantsResult: true}, "exit 1", "a"},
			"script itself":  {&structs.Task{Script: "#!/bin/sh\necho $1", Args: []string{"a"}, WantsResult: true}, "exit 0", "a"},
			"script, no #!":  {&structs.Task{Script: "echo a"}, "a script that starts with #!", ""},
			"no interpreter": {&structs.Task{Script: "#!/no/such/shell\n"}, "its interpreter was not found", ""},
			"not on PATH":    {&structs.Task{Command: []string{"no-such-program"}}, "exit 64: not found in the task's PATH", ""},
			"own PATH":       {&structs.Task{Command: []string{"sh"}, Env: []string{"PATH=/nowhere"}}, "exit 64: not found in the task's PATH", ""},
			"no such file":   {&structs.Task{Command: []string{"/no/such"}}, "exit 64: not found", ""},
			"a folder":       {&structs.Task{Command: []string{"/usr"}}, "exit 64: permission denied", ""},
			"NUL":            {&structs.Task{Command: []string{"echo", "a\x00"}}, "holds a NUL byte", ""},
			"entrypoint":     {&structs.Task{Image: "busybox", Args: []string{"a"}}, "driver needs `command`", ""},
			"no task":        {nil, "no exit code; error: the allocation came with no task", ""},
		} {
			end := n.run(c.task)
			contains(t, name, outcome(end), c.outcome)
			equal(t, name+": result", end.Result, c.result)
		}
	})
}

func TestReportDescribesTheRun(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		n.ignoreImages()
		report := n.reportOf(n.place(&structs.Task{Image: "busybox", Command: []string{"true"}}))
		equal(t, "driver", report.Driver, n.config.Drivers[0])
		equal(t, "image ignored", report.ImageIgnored, true)
		if report.StartedAt == 0 || report.End.At < report.StartedAt {
			t.Errorf("started at %d and ended at %d", report.StartedAt, report.End.At)
		}
	})
}

func TestEnvironment(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		env := strings.Split(n.succeed(&structs.Task{Command: []string{"env"}, Env: []string{"A=1=2"}, WantsResult: true}).Result, "\n")
		slices.Sort(env)
		var names []string
		for _, entry := range env {
			name, _, _ := strings.Cut(entry, "=")
			names = append(names, name)
		}
		equal(t, "names", strings.Join(names, " "), "A ARGO_PROGRESS_FILE HOME PATH WEIR_TASK_MARKER")
		equal(t, "own variable", env[0], "A=1=2")
		equal(t, "PATH", env[3], "PATH="+os.Getenv("PATH"))
	})
}

func TestResultIsAllOfStandardOutput(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	equal(t, "result", n.succeed(shell(`yes abcdefghi | head -n 200000; echo last`)).Result, strings.Repeat("abcdefghi\n", 200000)+"last")
	for size, want := range map[int]structs.Flaw{structs.CutResultBytes: 0, limits.ParameterBytes.Max: 0, limits.ParameterBytes.Max + 1: structs.FlawTooLarge} {
		equal(t, fmt.Sprint("the flaw at ", size), n.succeed(shell(`head -c %d /dev/zero; echo`, size)).ResultFlaw(), want)
	}
}

func TestOutputFiles(t *testing.T) {
	testenv.Slow(t)
	eachDriver(t, func(t *testing.T, n *node) {
		most := limits.ParameterBytes.Max
		task := shell(`printf 'a\n\n' >text; ln -s "$PWD/text" link; mkfifo fifo; mkdir folder; ln -s /dev/zero zero; ln -s loop loop
			head -c %d /dev/zero >full; echo >>full; head -c %d /dev/zero >big; exit 1`, most, most+1)
		task.WorkingDir = "new/place"
		end := n.run(withOutputs(task, "text", "link", "full", "fifo", "folder", "zero", "loop", "big", "absent", "full", "full", "full"))
		equal(t, "outcome", outcome(end), "exit 1")
		equal(t, "text", end.Outputs[0], structs.OutputValue{Name: "text", Value: "a\n"})
		equal(t, "link", end.Outputs[1], structs.OutputValue{Name: "link", Value: "a\n"})
		equal(t, "size at the limit", len(end.Outputs[2].Value), most)
		for i, problem := range map[int]string{
			3: "fifo: it is not a regular file", 4: "folder: it is a folder", 5: "not a regular file", 6: "symbolic links",
			7: "parameter-bytes", 8: "absent: no such file", 11: "task-bytes",
		} {
			contains(t, task.Outputs[i].Path, end.Outputs[i].Problem, problem)
			equal(t, problem+" is about size", end.Outputs[i].TooLarge, strings.HasSuffix(problem, "-bytes"))
		}
	})
}

func TestRawExecTasksGetAFreshFolder(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	for _, use := range []string{`true`, `touch a`, `chmod 500 .`, `true`, `rmdir ~`, `true`} {
		id := n.place(shell(`test -z "$(ls -A)" && ls -ld . | grep -q ^drwx && basename ~ && %s`, use))
		end := n.end(id)
		equal(t, use, outcome(end)+" "+end.Result, "exit 0 "+id.String())
		eventually(t, "the folder is given up", func() bool { return !exists(n.config.DataDir + "/tasks/" + id.String()) })
	}
}

func TestRawExecTasksTakeTurnsAtOutputPaths(t *testing.T) {
	t.Parallel()
	n, dir := startNode(t, "raw_exec"), t.TempDir()
	paths := []string{dir + "/a", dir + "/b", dir + "/./a"}
	var ids []structs.AllocationID
	for i := range 12 {
		slices.Reverse(paths[:2])
		ids = append(ids, n.place(withOutputs(shell(`cd %s; mkdir busy && echo %d | tee a >b && rmdir busy && cat a`, dir, i), paths...)))
	}
	for _, id := range ids {
		end := n.end(id)
		equal(t, "outcome", outcome(end), "exit 0")
		for _, output := range end.Outputs {
			equal(t, "output", output, structs.OutputValue{Name: output.Name, Value: end.Result})
		}
	}

	stale := n.succeed(withOutputs(shell(`true`), dir+"/a")).Outputs[0]
	contains(t, "an earlier task's file", stale.Problem, "the task did not write it")
	equal(t, "it is left in place", exists(dir+"/a"), true)
}

func TestRawExecRefusesAnAppendedOutput(t *testing.T) {
	needLinux(t)
	t.Parallel()
	n, path := startNode(t, "raw_exec"), t.TempDir()+"/out"
	writing := func(script string) *structs.Task { return withOutputs(shell(script, path), path) }
	for _, c := range []struct{ script, want string }{
		{`printf 1 >>%s`, "1"},
		{`printf 12 >%s`, "12"},
		{`: >%[1]s; printf 123 >>%[1]s`, "123"},
		{`rm %[1]s; printf 1234 >>%[1]s`, "1234"},
		{`touch %s`, "1234"},
		{`: >%s`, ""},
		{`printf 5 >>%s`, "5"},
	} {
		equal(t, c.script, n.succeed(writing(c.script)).Outputs[0], structs.OutputValue{Name: "out", Value: c.want})
	}
	end := n.run(writing(`printf 6 >>%s`))
	contains(t, "outcome", outcome(end), "the task appended to a file that was there already")
	equal(t, "value", end.Outputs[0].Value, "")
	equal(t, "the file", n.succeed(shell(`cat %s`, path)).Result, "56")
}

func TestRawExecRefusesAFolderWithEarlierFiles(t *testing.T) {
	t.Parallel()
	n, dir := startNode(t, "raw_exec"), t.TempDir()+"/out"
	problem := func(script string) string {
		task := loading(shell(`mkdir -p %[1]s/sub; cd %[1]s; %s`, dir, script), dir+"/in", raw("given"))
		task.Artifacts = []structs.ArtifactOutput{held(n.lastID+1, "out", dir)}
		return n.succeed(task).Artifacts[0].Problem
	}
	equal(t, "a new folder", problem(`echo 1 >sub/a`), "")
	equal(t, "the same files again", problem(`echo 2 >sub/a`), "")
	contains(t, "other files", problem(`echo 3 >b`), "the task did not write "+dir+"/sub/a")
	equal(t, "it is left in place", exists(dir+"/sub/a"), true)
	equal(t, "after removing them", problem(`rm b sub/a; echo 4 >c`), "")
}

func TestRawExecTakesAnOutputRewrittenWithItsOldTime(t *testing.T) {
	t.Parallel()
	n, dir := startNode(t, "raw_exec"), t.TempDir()
	n.succeed(shell(`echo same >%s/source`, dir))
	for range 3 {
		output := n.succeed(withOutputs(shell(`cd %s; cp -p source copy`, dir), dir+"/copy")).Outputs[0]
		equal(t, "output", output, structs.OutputValue{Name: output.Name, Value: "same"})
	}
}

func TestRawExecTaskStopsWhileWaitingForItsTurn(t *testing.T) {
	t.Parallel()
	n, dir := startNode(t, "raw_exec"), t.TempDir()
	n.firstLine(n.place(withOutputs(shell(`echo ready; exec sleep 600`), dir+"/b")))
	waiter := n.place(withOutputs(shell(`touch %s/ran`, dir), dir+"/a", dir+"/b"))
	n.succeed(shell(`true`))
	n.stop(waiter)
	equal(t, "outcome", outcome(n.end(waiter)), "no exit code")
	n.succeed(withOutputs(shell(`test ! -e %s/ran`, dir), dir+"/a"))
}
