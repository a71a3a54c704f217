package client_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func (n *node) awaitLogs(want string) {
	n.Helper()
	eventually(n, "the node keeps the logs "+want, func() bool { return entries(n, n.config.DataDir+"/logs") == want })
}

func TestOldestLogsAreCollected(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for name, keep := range map[string]client.Retention{"count": {Count: 2}, "size": {Bytes: 250_000}} {
		t.Run(name, func(t *testing.T) {
			n := newNode(t, "raw_exec")
			n.config.Retention = keep
			task := shell(`yes %s | head -n 100`, strings.Repeat("a", 1000))
			n.start().firstLine(n.place(shell(`echo running; exec sleep 600`)))
			for range 4 {
				n.succeed(task)
			}
			n.awaitLogs("1 4 5")
			equal(t, "lines of one that is kept", len(n.lines(4)), 100)

			must(t, n.client.Shutdown(t.Context()))
			n.config.Retention = client.Retention{Count: 2}
			n.start().awaitLogs("1 5") // the one that printed first ended last
			for _, request := range []msg.LogsRequest{{Allocation: 2}, {Allocation: 3, Tail: 1}, {Allocation: 4, Offset: 1026}} {
				reply := n.logs(request)
				contains(t, "a collected log", reply.Away, "this log is gone: its node has removed it")
				equal(t, "ended", reply.Ended, true)
				equal(t, "lines", len(reply.Lines), 0)
			}
			n.change(func() { n.forge(n.index, &structs.Allocation{ID: 2, Task: task}) })
			n.until("the order is given", func() bool { return len(n.forged) == 0 })
			n.succeed(shell(`true`))
			contains(t, "ordered again", n.logs(msg.LogsRequest{Allocation: 2}).Away, "this log is gone")
			equal(t, "logs", entries(t, n.config.DataDir+"/logs"), "1 5")
		})
	}
}

func TestAgeSparesOnlyRunningAndUnreportedLogs(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.Retention.Age = time.Second
	n.start().firstLine(n.place(shell(`echo running; exec sleep 600`)))
	n.change(func() { n.refuse = unavailable })
	unreported := n.place(shell(`echo unreported`))
	n.lines(unreported)
	n.detach()

	// One of which neither the node nor the servers have a record, and the youngest.
	must(t, os.MkdirAll(n.config.DataDir+"/logs/77", 0o700))
	n.start().awaitLogs("1 2")
	n.change(func() { n.refuse = nil })
	n.end(unreported)
	n.awaitLogs("1")

	n.config.Retention.Count = -1
	_, err := client.Start(n.config)
	contains(t, "error", fmt.Sprint(err), "cannot be negative")
}
