package argo_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
)

func TestALargeWorkflowIsWholeOnEveryRoute(t *testing.T) {
	const tasks = 1200
	s := newSite(t)
	s.Submit(servertest.Sharing("large", tasks, 300))
	s.AwaitSteps("large", tasks+6)
	want := get[api.Workflow](s, "/v1/workflow/large").Status
	if len(want.Nodes) < tasks {
		t.Fatalf("it has %d nodes", len(want.Nodes))
	}
	events := s.watch("default?listOptions.fieldSelector=metadata.name=large")
	for route, got := range map[string]api.WorkflowStatus{
		"get":             get[api.Workflow](s, "/api/v1/workflows/default/large").Status,
		"get with fields": get[api.Workflow](s, "/api/v1/workflows/default/large?fields=-spec").Status,
		"list":            get[struct{ Items []api.Workflow }](s, "/api/v1/workflows/default").Items[0].Status,
		"watch":           events.next().Object.Status,
		"watch of a list": s.watch("default").next().Object.Status,
	} {
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %.1000s", route, diff)
		}
	}
	one := get[api.Workflow](s, "/api/v1/workflows/default/large?fields=status.nodes.large.phase").Status
	if diff := cmp.Diff(api.WorkflowStatus{Nodes: map[string]api.NodeStatus{"large": {Phase: api.Running}}}, one); diff != "" {
		t.Error(diff)
	}
	s.Delete("large")
	events.until("DELETED large Running")
}
