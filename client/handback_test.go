package client_test

import (
	"context"
	"fmt"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

// blame sums up what an end says of whose doing it was.
func blame(end *structs.TaskEnd) string {
	return fmt.Sprintf("never started: %t, interrupted: %t", end.NeverStarted, end.Interrupted)
}

const (
	declined    = "never started: true, interrupted: true"
	interrupted = "never started: false, interrupted: true"
	ownEnd      = "never started: false, interrupted: false"
)

func TestAStopSaysWhetherTheTaskHadStarted(t *testing.T) {
	t.Parallel()
	n, path := startNode(t, "raw_exec"), t.TempDir()+"/out"
	equal(t, "an order that comes as a stop", blame(n.end(n.order(structs.Allocation{Task: shell("true"), Stop: true}))), declined)
	equal(t, "a restored one", blame(n.end(n.order(structs.Allocation{Task: shell("true"), Stop: true, Restored: true}))), ownEnd)
	equal(t, "a missing command", blame(n.run(&structs.Task{Command: []string{"no-such-command"}})), ownEnd)

	holder := n.place(withOutputs(shell("echo up; exec sleep 1000"), path))
	n.firstLine(holder)
	stopped, aborted := n.place(writing(path)), n.place(writing(path))
	n.awaitMessage(stopped, "waiting for its turn")
	n.awaitMessage(aborted, "waiting for its turn")
	n.stop(stopped)
	equal(t, "a task that is stopped while it waits", blame(n.end(stopped)), declined)
	must(t, n.client.Shutdown(t.Context()))
	equal(t, "one that waits at a shutdown", blame(n.end(aborted)), declined)
	equal(t, "one that runs at a shutdown", blame(n.end(holder)), interrupted)
}

func TestALeavingNodeGivesBackTheOrdersThatItHasNotRead(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.KeepTasks = true
	w := n.throughNetwork()
	path, open := gate(t)
	kept := n.start().order(structs.Allocation{Namespace: "default", Task: shell(`echo up; read _ <%s`, path)})
	n.firstLine(kept)
	var unread, ofOldServer structs.AllocationID
	w.set(leave, func(_ context.Context, call func() error) error {
		unread, ofOldServer = n.order(structs.Allocation{Namespace: "default", Task: shell("true")}), n.place(shell("true"))
		return call()
	})
	must(t, n.client.Shutdown(t.Context()))
	equal(t, "the unread order", blame(n.end(unread)), declined)

	w.set(leave, nil)
	n.start()
	open()
	equal(t, "the running task", outcome(n.end(kept)), "exit 0")
	equal(t, "an order of the first release", outcome(n.end(ofOldServer)), "exit 0")
}
