package rpc_test

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func refused[Request, Reply any](c *servertest.Cluster, method transport.Method[Request, Reply], request Request, code msg.Code, text string) {
	c.T.Helper()
	_, err := method.Call(c.T.Context(), c.Methods(), &request)
	if err == nil || msg.CodeOf(err) != code || !strings.Contains(err.Error(), text) {
		c.T.Errorf("%s: got %v (%s), want %s with %q", method, err, msg.CodeOf(err), code, text)
	}
}

func index(c *servertest.Cluster) structs.Index {
	return servertest.Call(c, transport.OperatorCheck, msg.QueryOptions{}).Index
}

func names(c *servertest.Cluster, request msg.WorkflowsRequest) (names []string, next string) {
	page := servertest.Call(c, transport.WorkflowList, request)
	for _, w := range page.Items {
		names = append(names, w.Header.Name)
	}
	return names, page.Next
}

func TestBadFilesStoreNothing(t *testing.T) {
	c := servertest.New(t)
	before := index(c)
	workflow, settings := servertest.FanOut("name: a", 1), servertest.ConfigMap("settings", "1")
	for text, want := range map[string]string{
		"":                          "test.yaml",
		settings:                    "exactly one Workflow, and the file has 0",
		workflow + "---" + workflow: "exactly one Workflow, and the file has 2",
		settings + "---\n" + settings + "---" + workflow:                                      "settings",
		settings + "---" + strings.Replace(workflow, "template: task}", "template: tusk}", 1): "test.yaml:12:",
		servertest.FanOut("name: a, namespace: '*'", 1):                                       "namespace",
	} {
		refused(c, transport.WorkflowSubmit, servertest.File(text), msg.CodeInvalid, want)
	}
	refused(c, transport.ObjectApply, msg.ApplyRequest{FileRequest: servertest.File(workflow)}, msg.CodeInvalid, "nothing to apply")

	var many strings.Builder
	for i := range limits.FileObjects.Max + 1 {
		many.WriteString(servertest.ConfigMap(fmt.Sprint("map-", i), "") + "---\n")
	}
	refused(c, transport.ObjectApply, msg.ApplyRequest{FileRequest: servertest.File(many.String())}, msg.CodeTooLarge, "file-objects")

	request := servertest.File(workflow)
	request.Namespace = "*"
	refused(c, transport.WorkflowSubmit, request, msg.CodeInvalid, "not a valid namespace")
	request.Namespace, request.RequestID = "default", strings.Repeat("x", limits.RequestIDBytes.Max+1)
	refused(c, transport.WorkflowSubmit, request, msg.CodeInvalid, "request-id-bytes")
	if after := index(c); after != before {
		t.Errorf("the state went from %d to %d", before, after)
	}
}

func TestSubmissionBringsItsConfigMaps(t *testing.T) {
	c := servertest.New(t)
	file := func(value string) msg.FileRequest {
		return servertest.File(servertest.ConfigMap("settings", value) + "---" + servertest.FanOut("generateName: a-, namespace: team", 1))
	}
	if reply := servertest.Call(c, transport.WorkflowSubmit, file("first")); len(reply.Warnings) != 0 || reply.Workflow.Header.Namespace != "team" || reply.Workflow.Spec == nil {
		t.Errorf("got %+v", reply)
	}
	for _, dryRun := range []bool{true, false} {
		request := file("second")
		request.DryRun = dryRun
		refused(c, transport.WorkflowSubmit, request, msg.CodeConflict, "team/settings")
	}
	stored := servertest.Call(c, transport.ConfigMapGet, msg.ConfigMapRequest{NameRequest: msg.NameRequest{Namespace: "team", Name: "settings"}}).ConfigMap
	if stored == nil || stored.Data["key"] != "first" {
		t.Errorf("stored: %+v", stored)
	}
}

func TestRequestIDsTakeEffectOnce(t *testing.T) {
	c := servertest.New(t)
	submission := servertest.File(servertest.FanOut("generateName: a-", 1))
	submission.RequestID = "submit"
	first := servertest.Call(c, transport.WorkflowSubmit, submission).Workflow.Header
	second := c.Submit(servertest.FanOut("name: b", 1))

	// The repeat must not reach the workflow that has become the latest since.
	deletion := msg.ObjectRequest{RequestID: "delete", Namespace: "default", Name: structs.Latest}
	for range 2 {
		if got := servertest.Call(c, transport.WorkflowDelete, deletion).Workflow.Header; got.UID != second.UID {
			t.Errorf("deleted %s", got.Name)
		}
	}
	refused(c, transport.WorkflowStop, deletion, msg.CodeConflict, "different request")

	c.Delete(first.Name)
	if again := servertest.Call(c, transport.WorkflowSubmit, submission).Workflow.Header; again.UID != first.UID {
		t.Errorf("the repeat made %s", again.Name)
	}
	if left, _ := names(c, msg.WorkflowsRequest{ListRequest: msg.ListRequest{Namespace: "*"}}); len(left) != 0 {
		t.Errorf("left: %v", left)
	}

	// An ID belongs to the namespace that the write changes, whichever the request names.
	submission.Namespace = "other"
	if other := servertest.Call(c, transport.WorkflowSubmit, submission).Workflow.Header; other.Namespace != "other" {
		t.Errorf("another namespace got %+v", other)
	}
	submission.Namespace, submission.Data = "third", []byte(servertest.FanOut("generateName: a-, namespace: default", 1))
	refused(c, transport.WorkflowSubmit, submission, msg.CodeConflict, "different request")
}

func TestListFilters(t *testing.T) {
	c := servertest.New(t)
	c.Submit(servertest.FanOut("name: etl-1, labels: {team: red}", 1))
	c.End(c.Live()...)
	c.End(c.Live()...)
	c.Submit(servertest.FanOut("name: etl-2, labels: {team: blue}", 1))
	c.Submit(servertest.FanOut("name: report", 1))
	c.Submit(servertest.FanOut("name: away, namespace: other", 1))

	for _, test := range []struct {
		msg.WorkflowFilter
		want string
	}{
		{msg.WorkflowFilter{}, "report etl-2 etl-1"},
		{msg.WorkflowFilter{Prefix: "etl"}, "etl-2 etl-1"},
		{msg.WorkflowFilter{Phases: []structs.Phase{"Failed", "Succeeded"}}, "etl-1"},
		{msg.WorkflowFilter{Selector: "team=red"}, "etl-1"},
		{msg.WorkflowFilter{Selector: "team == red"}, "etl-1"},
		{msg.WorkflowFilter{Selector: "team!=red"}, "report etl-2"},
		{msg.WorkflowFilter{Selector: "team, team!=red"}, "etl-2"},
		{msg.WorkflowFilter{Selector: "!team"}, "report"},
		{msg.WorkflowFilter{Selector: "team in (red, blue),team notin(blue,green)"}, "etl-1"},
		{msg.WorkflowFilter{Selector: "team notin (red)"}, "report etl-2"},
		{msg.WorkflowFilter{Contains: "t", NotNames: []string{"etl-2"}}, "report etl-1"},
		{msg.WorkflowFilter{Finished: msg.Period{Before: math.MaxInt64}}, "etl-1"},
		{msg.WorkflowFilter{Selector: "team="}, ""},
		{msg.WorkflowFilter{Selector: "workflows.argoproj.io/completed=false"}, "report etl-2"},
	} {
		request := msg.WorkflowsRequest{ListRequest: msg.ListRequest{Namespace: "default"}, WorkflowFilter: test.WorkflowFilter}
		if got, _ := names(c, request); strings.Join(got, " ") != test.want {
			t.Errorf("%+v gave %v, want %s", test.WorkflowFilter, got, test.want)
		}
	}

	all := msg.ListRequest{Namespace: "*"}
	for _, selector := range []string{"team in (red", "team in red", "a in (b c)", "a,,b", "!a=b", "a=b=c"} {
		refused(c, transport.WorkflowList, msg.WorkflowsRequest{ListRequest: all, WorkflowFilter: msg.WorkflowFilter{Selector: selector}}, msg.CodeInvalid, "selector")
	}
	refused(c, transport.WorkflowList, msg.WorkflowsRequest{ListRequest: all, WorkflowFilter: msg.WorkflowFilter{Phases: []structs.Phase{"running"}}}, msg.CodeInvalid, "use Pending")
}

// checkPaging reads a list in pages of every size, which must add up to the whole, with none empty.
func checkPaging[Item comparable](t *testing.T, length int, list func(msg.PageOptions) ([]Item, string)) {
	t.Helper()
	whole, next := list(msg.PageOptions{})
	if len(whole) != length || next != "" {
		t.Fatalf("the list has %d items, want %d; next: %q", len(whole), length, next)
	}
	for limit := 1; limit <= length; limit++ {
		var got []Item
		for options := (msg.PageOptions{Limit: limit}); len(got) <= length; {
			items, next := list(options)
			if len(items) != min(limit, length-len(got)) || len(items) == 0 {
				t.Fatalf("a page of %d after %d items has %d", limit, len(got), len(items))
			}
			got, options.After = append(got, items...), next
			if next == "" {
				break
			}
		}
		if !slices.Equal(got, whole) {
			t.Errorf("pages of %d give %v, want %v", limit, got, whole)
		}
	}
}

func TestPaging(t *testing.T) {
	c := servertest.New(t)
	for _, name := range []string{"a", "b"} {
		for _, namespace := range []string{"default", "other"} {
			c.Submit(servertest.ConfigMap(name, "") + "---" + servertest.FanOut("name: "+name+", namespace: "+namespace, 3))
		}
	}
	for namespace, share := range map[string]int{"default": 1, "*": 2} {
		checkPaging(t, 2*share, func(o msg.PageOptions) ([]string, string) {
			return names(c, msg.WorkflowsRequest{ListRequest: msg.ListRequest{Namespace: namespace, PageOptions: o}})
		})
		checkPaging(t, 2*share, func(o msg.PageOptions) ([]string, string) {
			page := servertest.Call(c, transport.ConfigMapList, msg.ListRequest{Namespace: namespace, PageOptions: o})
			return lists.Map(page.Items, (*msg.ConfigMapDetail).Key), page.Next
		})
		checkPaging(t, 6*share, func(o msg.PageOptions) ([]msg.PlacedStep, string) {
			page := servertest.Call(c, transport.AllocationList, msg.ListRequest{Namespace: namespace, PageOptions: o})
			return page.Items, page.Next
		})
	}
	// The root, a step group, a loop and its three tasks.
	for method, length := range map[transport.Method[msg.StepsRequest, msg.StepsReply]]int{transport.WorkflowSteps: 6, transport.WorkflowAllocations: 3} {
		checkPaging(t, length, func(o msg.PageOptions) ([]*structs.Step, string) {
			page := servertest.Call(c, method, msg.StepsRequest{WorkflowRef: servertest.Ref("a"), PageOptions: o})
			return page.Items, page.Next
		})
	}

	for want, options := range map[string]msg.PageOptions{
		`"?"`: {After: "?"}, `"gA"`: {After: "gA"}, "negative": {Limit: -1}, "page-items": {Limit: limits.PageItems.Max + 1},
	} {
		refused(c, transport.WorkflowSteps, msg.StepsRequest{WorkflowRef: servertest.Ref("a"), PageOptions: options}, msg.CodeInvalid, want)
	}
}

func ids(allocations []*structs.Allocation) []structs.AllocationID {
	var all []structs.AllocationID
	for _, a := range allocations {
		all = append(all, a.ID)
	}
	return all
}

func TestFeedBringsOnlyNewOrders(t *testing.T) {
	c := servertest.New(t)
	var last structs.Index
	feed := func() *msg.FeedReply {
		reply := servertest.Call(c, transport.NodeFeed, msg.FeedRequest{Node: servertest.Node, QueryOptions: msg.QueryOptions{Index: last}})
		last = reply.Index
		return reply
	}
	c.Submit(servertest.FanOut("name: a", 2))
	first := feed().Allocations
	c.Submit(servertest.FanOut("name: b", 1))
	if second := feed().Allocations; len(first) != 2 || len(second) != 1 || len(c.Live()) != 3 {
		t.Fatalf("got %v, then %v", ids(first), ids(second))
	}

	c.Delete("a")
	if stops := feed().Allocations; !slices.Equal(ids(stops), ids(first)) || !stops[0].Stop {
		t.Fatalf("after the deletion: %+v", stops)
	}
	c.End(first...)
	reply := feed()
	for len(reply.Cleanups) == 0 {
		reply = feed()
	}
	if !slices.Equal(reply.Cleanups[0].Allocations, ids(first)) || len(reply.Allocations) != 0 {
		t.Fatalf("after the ends: %+v", reply)
	}
	servertest.Call(c, transport.NodeReport, msg.ReportRequest{Node: servertest.Node, Cleaned: []uint64{reply.Cleanups[0].ID}})
	last = 0
	if len(feed().Cleanups) != 0 {
		t.Error("a confirmed clean-up is still open")
	}
}

func TestRegisterSettlesThePast(t *testing.T) {
	c := servertest.New(t)
	c.Submit(servertest.FanOut("name: a", 3))
	live := c.Live()
	ended, started, unreported := live[0], live[1], live[2]
	c.End(ended)
	c.Begin(started)

	reply := c.Register(ended.ID, unreported.ID)
	if !slices.Equal(reply.Stop, ids(live[:1])) || !slices.Equal(reply.Started, ids(live[1:2])) {
		t.Errorf("of %v: %+v", ids(live), reply)
	}
	refused(c, transport.NodeRegister, msg.RegisterRequest{}, msg.CodeInvalid, "ID")
}

func TestChangesCostWhatChanged(t *testing.T) {
	c := servertest.New(t)
	c.Submit(servertest.FanOut("name: a", 50))
	request := msg.ChangesRequest{WorkflowRef: servertest.Ref("a")}
	all := servertest.Call(c, transport.WorkflowChanges, request)
	task := c.Live()[20]
	c.Begin(task)

	request.Index = all.Index
	changed := servertest.Call(c, transport.WorkflowChanges, request).Items
	if len(all.Items) < 50 || len(changed) > 5 || !slices.ContainsFunc(changed, func(s *structs.Step) bool { return s.Seq == task.Step && s.RanAt != 0 }) {
		t.Errorf("of %d steps, these changed: %+v", len(all.Items), changed)
	}
}
