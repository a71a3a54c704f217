package client_test

import "testing"

func TestRunningTasksAreCountedAcrossARestart(t *testing.T) {
	n := startNode(t, "raw_exec")
	expect := func(what string, want int) {
		t.Helper()
		eventually(t, what, func() bool { return n.client.Running() == want })
	}
	path, open := gate(t)
	first, second := n.place(shell(`cat %s`, path)), n.place(shell(`exec sleep 600`))
	expect("both run", 2)

	n.detach()
	n.start()
	expect("the next agent has found both", 2)
	open()
	n.end(first)
	expect("one has ended", 1)
	n.stop(second)
	expect("the other is stopped", 0)
}
