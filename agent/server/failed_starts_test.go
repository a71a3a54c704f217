package server_test

import (
	"testing"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestALateReportThatATaskNeverStartedIsRefused(t *testing.T) {
	c := servertest.New(t)
	request := &msg.ReportRequest{Node: servertest.Node, Registered: c.Register().Registered}
	c.Submit(servertest.FanOut("name: w", 1))
	id := c.Live()[0].ID
	request.Reports = []structs.AllocationReport{{ID: id, End: &structs.TaskEnd{Error: "the disk is full", NeverStarted: true}}}
	current := c.Register().Registered
	_, err := transport.NodeReport.Call(t.Context(), c.Methods(), request)
	if msg.CodeOf(err) != msg.CodeUnavailable || c.View().Allocation(servertest.Node, id) == nil {
		t.Fatalf("the report got %v, though a new supervisor may have started the task", err)
	}
	request.Registered = current
	servertest.Call(c, transport.NodeReport, *request)
	if c.View().Allocation(servertest.Node, id) != nil {
		t.Error("the task stays on its node")
	}
}
