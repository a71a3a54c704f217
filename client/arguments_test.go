package client_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/structs"
)

func TestLongArguments(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) { testLongArguments(t, n, "") })
}

func TestLongArgumentsUnderDocker(t *testing.T) {
	testLongArguments(t, startDockerNode(t, "docker").node, dockertest.Image)
}

func testLongArguments(t *testing.T, n *node, image string) {
	const most = structs.LongArgumentBytes - 1
	// measuring prints the length of each argument, after "@" if it came in a file.
	measuring := func(sizes ...int) *structs.Task {
		task := shell("%s", `for a; do case $a in @*) echo @$(($(wc -c <"${a#@}")));; *) echo ${#a};; esac; done`)
		task.Image, task.Command = image, append(task.Command, "sh", strings.Repeat("c", sizes[0]))
		for _, size := range sizes[1:] {
			task.Args = append(task.Args, strings.Repeat("a", size))
		}
		return task
	}
	id := n.place(with(measuring(most+1, most, 3<<20), initial("first", measuring(most+2))))
	equal(t, "log", strings.Join(n.lines(id), "|"), fmt.Sprintf("[first] @%d|@%d|%d|@%d", most+2, most+1, most, 3<<20))
	contains(t, "note", fmt.Sprint(n.reportOf(id).Notes), "passed as @")

	if n.config.Drivers[0] != "raw_exec" {
		named := &structs.Task{Image: image, Command: []string{"echo", "a"}, Args: []string{strings.Repeat("a", most+1)}, WantsResult: true}
		equal(t, "the file's name", n.succeed(named).Result, "a @/tmp/argo_arg_1.txt")
		covered := mounting(measuring(most+1), structs.Volume{}, "/tmp", "")
		covered.VolumeMounts[0].ReadOnly = true
		equal(t, "with a read-only /tmp", n.succeed(covered).Result, fmt.Sprint("@", most+1))
	}

	contains(t, "too many", outcome(n.run(measuring(slices.Repeat([]int{most}, 64)...))), "exit 64: its arguments and variables together are more than the system takes")
	task := measuring(1)
	task.Env = []string{"BIG=" + strings.Repeat("a", most-len("BIG="))}
	n.succeed(task)
	if runtime.GOOS == "linux" {
		task = measuring(1)
		task.Env = []string{"BIG=" + strings.Repeat("a", most+1-len("BIG="))}
		contains(t, "a long variable", outcome(n.run(task)), "exit 64: the variable BIG has 131072 bytes")
	}
}
