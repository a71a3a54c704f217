package client_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func tailOf(end *structs.TaskEnd) (text string) {
	if end.LogTail == nil {
		return "none"
	}
	for _, line := range end.LogTail.Lines {
		text += line.Text + "|"
	}
	return text
}

func TestOnlyAFailureReportsTheEndOfItsLog(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	equal(t, "a success", tailOf(n.run(shell("echo fine"))), "none")
	equal(t, "a silent failure", tailOf(n.run(shell("exit 1"))), "none")
	equal(t, "a missing output", tailOf(n.run(withOutputs(shell("echo forgot"), "out"))), "forgot|")

	end := n.run(withToken(shell(`echo "<$TOKEN>"; printf last; exit 3`)))
	equal(t, "a failure", tailOf(end), "<***>|last|")
	equal(t, "it is cut", end.LogTail.Cut, false)

	end = n.run(shell("seq 5000; exit 1"))
	equal(t, "a long log's end", strings.HasSuffix(tailOf(end), "|4999|5000|"), true)
	equal(t, "it is cut", end.LogTail.Cut, true)
	equal(t, "its lines", len(end.LogTail.Lines), limits.LogTailBytes.Max/(structs.TailLineBytes+4))

	stopped := n.place(shell("trap 'exit 0' TERM; echo obeying; while :; do sleep 0.1; done"))
	n.firstLine(stopped)
	n.stop(stopped)
	contains(t, "a task that exits 0 on a stop", tailOf(n.end(stopped)), "obeying|")
}

func TestAnUnfinishedLineShowsMaskedAndIsStoredWhole(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	first, openFirst := gate(t)
	second, openSecond := gate(t)
	id := n.place(withToken(shell(`printf '10%%%%\r20%%%% %s'; read x < %s; printf '%s 30%%%%'; read x < %s; echo ' done'`, token[:9], first, token[9:], second)))
	request := msg.LogsRequest{Allocation: id, Wait: timeout, Unfinished: true}
	expect := func(want string) {
		t.Helper()
		reply := n.logs(request)
		if len(reply.Lines) > 0 || len(reply.Unfinished) != 1 || reply.Unfinished[0].Text != want {
			t.Fatalf("got %+v, want only the unfinished line %q", reply, want)
		}
		request.Seen = reply.UnfinishedVersion()
	}
	expect("10%\r20% ")
	equal(t, "lines for a reader who does not ask", len(n.logs(msg.LogsRequest{Allocation: id}).Unfinished), 0)
	openFirst()
	expect("10%\r20% *** 30%")
	openSecond()
	equal(t, "the log", strings.Join(n.lines(id), "|"), "10%\r20% *** 30% done")
	equal(t, "unfinished lines at the end", len(n.logs(request).Unfinished), 0)
}
