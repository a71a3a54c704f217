package server_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func startWatching(t *testing.T) *servertest.Cluster {
	config := servertest.Config(t)
	config.DisconnectAfter, config.LostAfter = 10*time.Second, 5*time.Minute
	return servertest.Start(t, config)
}

func TestSilenceDisconnectsThenEndsLeasesThenLoses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := startWatching(t)
		beat := msg.HeartbeatRequest{Node: servertest.Node, Registered: c.Register().Registered}
		c.Submit(servertest.FanOut("name: plain", 1))
		c.Submit(servertest.FanOut("name: short, annotations: {weir/lease: 20s}", 1))
		c.Submit(servertest.FanOut("name: long, annotations: {weir/lease: 10m}", 1))
		live := c.Live()
		for range 100 {
			<-time.After(9 * time.Second)
			if !servertest.Call(c, transport.NodeHeartbeat, beat).Current {
				t.Fatal("a node that is heard has been disconnected")
			}
		}

		heard := time.Now()
		for _, next := range []struct {
			after  time.Duration
			status structs.NodeStatus
			tasks  int
		}{
			{10 * time.Second, structs.NodeDisconnected, 3},
			{live[1].LapsesAfter(), structs.NodeDisconnected, 2},
			{5 * time.Minute, structs.NodeLost, 1},
			{live[2].LapsesAfter(), structs.NodeLost, 0},
		} {
			for _, late := range []time.Duration{-time.Millisecond, 2 * time.Second} {
				<-time.After(time.Until(heard.Add(next.after + late)))
				if node := c.View().Node(servertest.Node); (node.Status == next.status && node.Tasks == next.tasks) != (late > 0) {
					t.Fatalf("after %v the node is %s with %d tasks", time.Since(heard), node.Status, node.Tasks)
				}
			}
		}
		if servertest.Call(c, transport.NodeHeartbeat, beat).Current {
			t.Error("a lost node's leases were renewed")
		}
	})
}

func TestANodeSpeaksOnlyForItself(t *testing.T) {
	c := servertest.New(t)
	other := transport.AsNode("other", c.Methods())
	user := transport.WithOrigin(t.Context(), transport.Origin{User: &transport.User{}})
	for name, err := range map[string]error{
		"register":  errorOf(t.Context(), other, transport.NodeRegister, msg.RegisterRequest{Node: structs.Node{ID: servertest.Node, Name: "one"}}),
		"heartbeat": errorOf(t.Context(), other, transport.NodeHeartbeat, msg.HeartbeatRequest{Node: servertest.Node}),
		"leave":     errorOf(t.Context(), other, transport.NodeLeave, msg.LeaveRequest{Node: servertest.Node}),
		"feed":      errorOf(t.Context(), other, transport.NodeFeed, msg.FeedRequest{Node: servertest.Node}),
		"report":    errorOf(t.Context(), other, transport.NodeReport, msg.ReportRequest{Node: servertest.Node}),
		"backup":    errorOf(t.Context(), other, transport.OperatorBackup, msg.QueryOptions{}),
		"list":      errorOf(t.Context(), other, transport.SecretList, msg.ListRequest{Namespace: "*"}),
		"submit":    errorOf(t.Context(), other, transport.WorkflowSubmit, servertest.File(servertest.FanOut("name: w", 1))),
		"logs":      errorOf(t.Context(), other, transport.ServerLogs, msg.LogsRequest{Node: servertest.Node}),
		"user feed": errorOf(user, c.Methods(), transport.NodeFeed, msg.FeedRequest{Node: servertest.Node}),
	} {
		if msg.CodeOf(err) != msg.CodeForbidden {
			t.Errorf("%s gave %v", name, err)
		}
	}
}

func errorOf[Request, Reply any](ctx context.Context, peer transport.Caller, method transport.Method[Request, Reply], request Request) error {
	_, err := method.Call(ctx, peer, &request)
	return err
}

func expectError(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}
