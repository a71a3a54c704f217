package http

import (
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const contended = `
metadata: {name: p}
spec:
  entrypoint: main
  templates:
    - name: main
      parallelism: 2
      steps: [[{name: each, template: task, withItems: [a, b, c]}]]
    - name: task
      retryStrategy: {limit: 1, backoff: {duration: 10s}}
      synchronization: {semaphores: [{database: {key: pool}}]}
      container: {command: ["true"]}
`

func (s *site) detail(t *testing.T, seq uint64) api.StepDetail {
	t.Helper()
	return decode[api.StepDetail](t, s.do(fmt.Sprint("GET /v1/workflow/p/step/", seq), ""), http.StatusOK)
}

// The clock is synctest's, so the sleeps take no time.
func TestSpansAndWaitsTellWhereTheTimeWent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, start := emptySite(t), time.Now()
		decode[api.Lock](t, s.do("PUT /v1/lock/pool", `{"limit": 1}`), http.StatusOK)
		s.Submit(contended)
		_, boxes := picture(t, s, "/v1/workflow/p/graph")
		a, b, c := boxes["root/each/0"].Step.Seq, boxes["root/each/1"].Step.Seq, boxes["root/each/2"].Step.Seq
		expect := func(step api.Step, want string) {
			t.Helper()
			got := lists.Map(step.Spans, func(s api.Span) string {
				if s.To.IsZero() {
					return fmt.Sprint(s.Kind, " ", s.From.Sub(start), "-")
				}
				return fmt.Sprint(s.Kind, " ", s.From.Sub(start), "-", s.To.Sub(start))
			})
			if strings.Join(got, ", ") != want {
				t.Errorf("%s has %q, want %s", step.Name, got, want)
			}
		}
		after := func(d time.Duration, report func(...*structs.Allocation)) {
			time.Sleep(d)
			report(s.Live()...)
		}
		if w := s.detail(t, b).Wait; w.Reason != "lock" || w.Place != 1 || !strings.Contains(w.Text, "held by each(0:a)") {
			t.Errorf("the second waits for %+v", w)
		}
		expect(s.detail(t, b).Step, "lock 0s-")
		expect(s.detail(t, c).Step, "parallelism 0s-")

		after(time.Second, s.Fail)
		if d := s.detail(t, a); d.Wait.Reason != "backoff" || !d.Wait.Until.Equal(start.Add(11*time.Second)) {
			t.Errorf("the first waits for %+v", d.Wait)
		}
		expect(s.detail(t, a).Step, "running 0s-1s, backoff 1s-")
		after(time.Second, s.End)
		after(time.Second, s.Begin)
		after(10*time.Second, s.End)
		after(time.Second, s.End)

		first := s.detail(t, a)
		expect(first.Step, "running 0s-14s")
		if len(first.Attempts) != 2 || first.Wait != nil || !reflect.DeepEqual(s.detail(t, first.Attempts[0].Seq).Attempts, first.Attempts) {
			t.Fatalf("the first is %+v", first)
		}
		if got := first.Attempts[1].Spans; got[0].Kind != "backoff" || got[1].Kind != "lock" || got[1].To.Sub(got[0].From) != 12*time.Second {
			t.Errorf("the second attempt has %+v", got)
		}
		expect(s.detail(t, c).Attempts[0], "parallelism 0s-1s, lock 1s-2s, starting 2s-3s, running 3s-13s")
	})
}

func TestASuspendStepListsWhatMayStillBeSupplied(t *testing.T) {
	s, long := emptySite(t), strings.Repeat("x", 300)
	s.Submit(`
metadata: {name: p}
spec:
  entrypoint: ask
  templates:
    - name: ask
      suspend: {}
      inputs: {parameters: [{name: go, default: "no", enum: ["yes", "no"], description: "Ship it?"}, {name: long, value: ` + long + `}]}
      outputs: {parameters: [{name: go, valueFrom: {supplied: {}}}, {name: who, valueFrom: {supplied: {}}}]}
`)
	want := []api.Supplied{{Name: "go", Default: new("no"), Enum: []string{"yes", "no"}, Description: "Ship it?"}, {Name: "who"}}
	if d := s.detail(t, 2); !reflect.DeepEqual(d.Supplied, want) || d.Inputs.Parameters[1].Value != long || d.Step.Spans[0].Kind != "person" {
		t.Errorf("the step is %+v", d)
	}
	decode[api.Workflow](t, s.do("POST /v1/workflow/p/set", `{"nodeFieldSelector": "templateName=ask", "outputParameters": [{"name": "who", "value": "me"}]}`), http.StatusOK)
	if d := s.detail(t, 2); !reflect.DeepEqual(d.Supplied, want[:1]) || d.Outputs.Parameters[0].Value != "me" {
		t.Errorf("once one is set, the step is %+v", d)
	}
	expectError(t, s.do("GET /v1/workflow/p/step/1", ""), http.StatusNotFound, msg.CodeNotFound, "no step 1")
	expectError(t, s.do("GET /v1/workflow/p/step/x", ""), http.StatusBadRequest, msg.CodeInvalid, "seq")
}
