package client_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func TestTasksDieFirst(t *testing.T) {
	own, err := os.ReadFile("/proc/self/oom_score_adj")
	must(t, err)
	eachDriver(t, func(t *testing.T, n *node) {
		got := n.succeed(shell(`cat /proc/self/oom_score_adj /proc/$PPID/oom_score_adj`)).Result
		equal(t, "the scores of a task's child and of the supervisor", got+"\n", "1000\n"+string(own))
	})
}

func TestASickDiskIsReportedUntilItIsWell(t *testing.T) {
	testenv.Slow(t)
	if !testenv.InOwnMounts(t) {
		return
	}
	for cause, sicken := range map[string]func(smallDisk) (heal func()){
		"free, and needs 204Ki": func(d smallDisk) func() {
			d.fill()
			return func() { must(d, os.Remove(d.config.DataDir+"/filler")) }
		},
		"0 inodes free": func(d smallDisk) func() {
			dir := d.config.DataDir + "/many"
			for err := os.MkdirAll(dir, 0o700); err == nil; {
				_, err = os.MkdirTemp(dir, "")
			}
			return func() { must(d, os.RemoveAll(dir)) }
		},
	} {
		t.Run(cause[:6], func(t *testing.T) {
			t.Parallel()
			w := watch(newNode(t, "exec"))
			w.expected = noSpace
			testenv.MountDisk(t, w.config.DataDir, "4m")
			must(t, syscall.Mount("", w.config.DataDir, "", syscall.MS_REMOUNT, "nr_inodes=200"))
			printed := w.start().place(shell(`echo kept`))
			w.end(printed)
			heal := sicken(smallDisk{w.node})
			equal(t, "part", w.awaitProblem(cause).Part, structs.PartDisk)

			// The next agent starts all the same, knows of the problem from the first, and cleans up.
			must(t, w.client.Shutdown(t.Context()))
			sicken(smallDisk{w.node}) // The shutdown has freed a little.
			w.start().change(func() { equal(t, "problems at registration", len(w.registered[len(w.registered)-1].Node.Problems), 1) })
			w.clean(structs.Cleanup{Allocations: []structs.AllocationID{printed}})
			equal(t, "the log is left", exists(fmt.Sprint(w.config.DataDir, "/logs/", printed)), false)

			heal()
			w.awaitRecovery()
			w.succeed(shell(`echo again`))
		})
	}
}
