package server_test

import (
	"testing"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

var brokenDisk = []structs.NodeProblem{{Part: structs.PartDisk, Cause: "it is broken"}}

func reportHealth(c *servertest.Cluster, health msg.NodeHealth) {
	servertest.Call(c, transport.NodeReport, msg.ReportRequest{Node: servertest.Node, Health: &health})
}

func TestOnlyAChangeOfHealthIsWritten(t *testing.T) {
	c := servertest.New(t)
	beat := msg.HeartbeatRequest{Node: servertest.Node, Registered: c.Register().Registered, Problems: brokenDisk}
	if reply := servertest.Call(c, transport.NodeHeartbeat, beat); !reply.Current || !reply.WantsHealth || !c.View().Node(servertest.Node).TakesWork() {
		t.Errorf("a heartbeat with a new problem got %+v, and left %+v", reply, c.View().Node(servertest.Node))
	}
	reportHealth(c, msg.NodeHealth{Problems: brokenDisk})
	sick := c.View().Node(servertest.Node)
	reportHealth(c, msg.NodeHealth{Problems: brokenDisk})
	if reply := servertest.Call(c, transport.NodeHeartbeat, beat); !reply.Current || reply.WantsHealth || sick.TakesWork() {
		t.Errorf("a heartbeat with the stored problem got %+v, and the node is %+v", reply, sick)
	}
	if c.View().Node(servertest.Node) != sick {
		t.Error("the node's row was written again")
	}
}

func TestAnUnsentOrderIsHandedBackOnlyUnderItsRegistration(t *testing.T) {
	c := servertest.New(t)
	old := c.Register().Registered
	c.Submit(servertest.FanOut("name: w", 1))
	unsent := []structs.AllocationID{c.Live()[0].ID}
	current := c.Register().Registered
	reportHealth(c, msg.NodeHealth{Problems: brokenDisk, Unsent: unsent, Registered: old})
	if len(c.Live()) != 1 {
		t.Fatal("a task was handed back, though the node may have read its order again")
	}
	reportHealth(c, msg.NodeHealth{Problems: brokenDisk, Unsent: unsent, Registered: current})
	if len(c.Live()) != 0 {
		t.Error("the task stays on its node")
	}
}
