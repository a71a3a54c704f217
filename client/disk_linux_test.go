package client_test

import (
	"errors"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

const noSpace = "no space left on device"

// smallDisk is a node whose data folder is a file system of a few megabytes.
type smallDisk struct{ *node }

func onSmallDisk(t *testing.T, driver string) smallDisk {
	n := newNode(t, driver)
	n.expected = noSpace
	testenv.MountDisk(t, n.config.DataDir, "4m")
	return smallDisk{n.start()}
}

func (d smallDisk) fill() {
	d.Helper()
	if err := os.WriteFile(d.config.DataDir+"/filler", make([]byte, 4<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		d.Fatalf("filling the disk: %v", err)
	}
}

// free gives the disk room again, after which the node must work as before.
func (d smallDisk) free() {
	d.Helper()
	must(d, os.Remove(d.config.DataDir+"/filler"))
	id := d.place(&structs.Task{Script: "#!/bin/sh\necho again"})
	equal(d, "once there is room", outcome(d.end(id))+" "+strings.Join(d.lines(id), " "), "exit 0 again")
	must(d, d.client.Health())
}

// endUnrecorded leaves the supervisor alone with a result that the disk has no room for. check starts an agent to report it.
func (d smallDisk) endUnrecorded(t *testing.T) (supervisor int, check func()) {
	supervisor = pids(t, d.succeed(shell(`echo $PPID`)).Result)[0]
	d.fill()
	d.change(func() { d.refuse = unavailable })
	// A link takes no room, and the output is more than the journal has reserved.
	const size = 1 << 20
	path := hostFolder(t) + "/large"
	must(t, os.WriteFile(path, make([]byte, size), 0o644))
	id := d.place(withOutputs(shell(`ln -s %s out`, path), "out"))
	d.lines(id)
	d.detach()
	return supervisor, func() {
		d.change(func() { d.refuse = nil })
		end := d.start().end(id)
		equal(t, "outcome", outcome(end), "exit 0; error: "+noSpace+" on the node, while recording the task's end")
		equal(t, "output", len(end.Outputs[0].Value), size)
	}
}

func TestFullDiskFailsTheTaskAndNotTheNode(t *testing.T) {
	testenv.Slow(t)
	if !testenv.InOwnMounts(t) {
		return
	}
	for name, test := range map[string]func(*testing.T, smallDisk){
		"the intent": func(t *testing.T, d smallDisk) {
			d.fill()
			for range 3 {
				end := d.run(shell(`true`))
				contains(t, "outcome", outcome(end), "no exit code; error: "+noSpace+" on the node, while recording the task's start")
				equal(t, "it never started", end.NeverStarted, true)
			}
		},
		"the script": func(t *testing.T, d smallDisk) {
			d.fill()
			end := d.run(&structs.Task{Script: "#!/bin/sh\ntrue"})
			contains(t, "outcome", outcome(end), "no exit code; error: "+noSpace+" on the node, while preparing the task's files")
			equal(t, "it never started", end.NeverStarted, true)
		},
		"the log": func(t *testing.T, d smallDisk) {
			d.succeed(shell(`true`)) // after which the journal has room
			d.fill()
			for _, script := range []string{`echo brief`, `printf unfinished`, `echo long; exec sleep 600`} {
				contains(t, script, outcome(d.run(shell("%s", script))), "error: "+noSpace+" on the node, while writing the task's log")
			}
		},
		"the task's own file": func(t *testing.T, d smallDisk) {
			d.succeed(shell(`true`))
			d.fill()
			equal(t, "outcome", outcome(d.run(shell(`echo a 2>&- >~/a || exit 9`))), "exit 9: "+noSpace+" on the node, while running the task")
		},
		"the end, until the next agent": func(t *testing.T, d smallDisk) {
			_, check := d.endUnrecorded(t)
			check()
		},
		"the end, until there is room": func(t *testing.T, d smallDisk) {
			supervisor, check := d.endUnrecorded(t)
			must(t, os.Truncate(d.config.DataDir+"/filler", 0))
			awaitDeath(t, "the supervisor", supervisor)
			check()
		},
		"a new supervisor": func(t *testing.T, d smallDisk) {
			id := d.place(shell(`echo $PPID; exec sleep 600`))
			supervisor := pids(t, d.firstLine(id))[0]
			d.fill()
			must(t, syscall.Kill(supervisor, syscall.SIGKILL))
			contains(t, "the abandoned task", outcome(d.end(id)), "the node's supervisor died")
			contains(t, "the next", outcome(d.run(shell(`true`))), "no exit code; error: "+noSpace)
		},
	} {
		for _, driver := range []string{"raw_exec", "exec"} {
			t.Run(strings.ReplaceAll(name, "'", "")+"/"+driver, func(t *testing.T) {
				d := onSmallDisk(t, driver)
				test(t, d)
				d.free()
			})
		}
	}
}
