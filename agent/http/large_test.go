package http

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// measure makes a request, and returns the size of the largest message that the servers have sent for it.
// With whole, they answer as those of the first release do.
func (s *site) measure(whole bool, request func()) (largest int) {
	var mu sync.Mutex
	note := func(message any) {
		mu.Lock()
		defer mu.Unlock()
		largest = max(largest, memory.SizeOf(message))
	}
	s.config.Servers = interceptor(func(ctx context.Context, method string, request, reply any) error {
		if r, ok := request.(*msg.WorkflowRequest); ok && whole {
			r.UnlessLarge = false
		}
		if r, ok := request.(msg.Streamer); ok {
			exchange := r.Streamed().Exchange
			r.Streamed().Exchange = func(part msg.Part) (msg.Part, error) {
				note(part)
				return exchange(part)
			}
		}
		defer note(reply)
		return s.Methods().Call(ctx, method, request, reply)
	})
	request()
	return largest
}

func TestLargeOutputsComeInParts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.Submit(fmt.Sprintf(`
metadata: {name: outputs}
spec:
  entrypoint: main
  arguments: {parameters: [{name: shared, value: %s}]}
  templates:
    - name: main
      steps:
        - - {name: each, template: set, withSequence: {count: "40"}, arguments: {parameters: [{name: i, value: "{{item}}"}]}}
        - - {name: wait, template: wait}
    - name: set
      inputs: {parameters: [{name: i}]}
      steps: [[{name: never, template: wait, when: "false"}]]
      outputs: {parameters: [{name: o, globalName: "g{{inputs.parameters.i}}", value: "{{inputs.parameters.i}} {{workflow.parameters.shared}}"}]}
    - {name: wait, suspend: {}}
`, strings.Repeat("v", 100_000)))
		synctest.Wait()
		for _, target := range []string{
			"/v1/workflow/outputs", "/v1/workflow/outputs?nodes=false", "/v1/workflow/outputs?nodes=false&spec=false", "/api/v1/workflows/default/outputs",
			"/api/v1/workflows/default/outputs?fields=status.outputs", "/api/v1/workflows/default/outputs?fields=-spec",
		} {
			var want, got api.Workflow
			s.measure(true, func() { want = decode[api.Workflow](t, s.do("GET "+target, ""), http.StatusOK) })
			largest := s.measure(false, func() { got = decode[api.Workflow](t, s.do("GET "+target, ""), http.StatusOK) })
			if diff := cmp.Diff(want, got); diff != "" || len(got.Status.Outputs.Parameters) != 40 || largest > 2*limits.StreamPartBytes {
				t.Errorf("%s takes a message of %d bytes: %.2000s", target, largest, diff)
			}
		}
		answers := func(action string, want int) {
			limittest.Lower(t, &limits.PageBytes, 1_000_000+100_000*want)
			if w := decode[api.Workflow](t, s.do("POST /v1/workflow/outputs/"+action, `{}`), http.StatusOK); len(w.Status.Outputs.Parameters) != want {
				t.Errorf("%s answers with %d outputs, want %d", action, len(w.Status.Outputs.Parameters), want)
			}
		}
		answers("suspend", 40)
		answers("resume", 0) // This ends the workflow, so it comes last.
	})
}

func TestLogsAndAllocationsDoNotReadAllStepsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.hasLogs()
		const tasks = 2501 // One comes after the loop.
		s.Submit(servertest.FanOut("name: wide", tasks-1))
		s.Finish("wide", s.End)
		largest := s.measure(false, func() {
			listed := map[string]bool{}
			for _, a := range decode[[]view.NomadAllocation](t, s.do("GET /v1/job/wide/allocations", ""), http.StatusOK) {
				listed[a.ID] = true
			}
			if len(listed) != tasks {
				t.Errorf("%d allocations are listed", len(listed))
			}
			if lines := strings.Count(s.do("GET /v1/workflow/wide/logs", "").Body.String(), `"allocation `); lines != tasks {
				t.Errorf("the log has %d lines for %d tasks", lines, tasks)
			}
		})
		if largest > 2*limits.StreamPartBytes {
			t.Errorf("a message has %d bytes", largest)
		}
	})
}
