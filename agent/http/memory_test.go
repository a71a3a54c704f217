package http

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// withLarge adds the workflow "large", which comes in parts, and gives the agent a budget of 1 MiB that any such read overdraws.
func (s *site) withLarge() *site {
	const tasks = 1200
	s.config.Memory = memory.NewBudget(8 << 20)
	s.hasLogs()
	s.Submit(servertest.Sharing("large", tasks, 1000))
	s.AwaitSteps("large", tasks+6)
	return s
}

func TestAWorkflowIsTheSameInPartsAndWhole(t *testing.T) {
	s := newSite(t).withLarge()
	var parts int
	var inParts bool
	s.config.Servers = interceptor(func(ctx context.Context, method string, request, reply any) error {
		// A server of the first release knows neither option.
		r := request.(*msg.WorkflowRequest)
		exchange := r.Exchange
		r.InParts, r.UnlessLarge = r.InParts && inParts, r.UnlessLarge && inParts
		r.Exchange = func(part msg.Part) (msg.Part, error) {
			parts++
			return exchange(part)
		}
		return s.Methods().Call(ctx, method, request, reply)
	})
	whole := s.do("GET /v1/workflow/large", "")
	inParts = true
	streamed := s.do("GET /v1/workflow/large", "")
	w := decode[api.Workflow](t, streamed, http.StatusOK)
	if diff := cmp.Diff(decode[api.Workflow](t, whole, http.StatusOK), w); diff != "" || indexOf(whole) != indexOf(streamed) {
		t.Errorf("at the indexes %s and %s: %.2000s", indexOf(whole), indexOf(streamed), diff)
	}
	if parts < 3 || len(w.Status.Nodes) < 1200 || w.Status.Synchronization == nil || s.config.Memory.Usage().Held != 0 {
		t.Errorf("%d nodes came in %d parts, and %+v is left", len(w.Status.Nodes), parts, s.config.Memory.Usage())
	}
}

func TestAWorkflowThatBreaksOffIsAnError(t *testing.T) {
	s := newSite(t).withLarge()
	// After the cut, the call may fail, begin again on another server, or find the workflow gone.
	for what, after := range map[string]func(context.Context, *msg.WorkflowRequest, any) error{
		"fails": func(context.Context, *msg.WorkflowRequest, any) error {
			return msg.Errorf(msg.CodeUnavailable, "no leader")
		},
		"begins again": func(ctx context.Context, r *msg.WorkflowRequest, reply any) error {
			return s.Methods().Call(ctx, "Workflow.Get", r, reply)
		},
		"finds nothing": func(context.Context, *msg.WorkflowRequest, any) error { return nil },
	} {
		s.config.Servers = interceptor(func(ctx context.Context, method string, request, reply any) error {
			r := request.(*msg.WorkflowRequest)
			if !r.InParts {
				return s.Methods().Call(ctx, method, r, reply)
			}
			first := *r
			first.Exchange = func(part msg.Part) (msg.Part, error) {
				if part.Offset == 2 {
					return part, io.ErrClosedPipe
				}
				return r.Exchange(part)
			}
			if err := s.Methods().Call(ctx, method, &first, reply); !errors.Is(err, io.ErrClosedPipe) {
				t.Errorf("the first try gave %v", err)
			}
			return after(ctx, r, reply)
		})
		agent := httptest.NewServer(newHandler(s.config))
		t.Cleanup(agent.Close)
		client, _ := api.New(api.Config{Addresses: []string{agent.URL}})
		document, _, err := client.OpenWorkflow(t.Context(), "large", api.WorkflowOptions{})
		if err != nil || document.Metadata.Name != "large" {
			t.Fatalf("got %+v, %v", document, err)
		}
		if _, err := io.Copy(io.Discard, document); !errors.Is(err, api.ErrUnavailable) {
			t.Errorf("if the call %s, the reader gets %v", what, err)
		}
		document.Close()
	}
}

func TestAPageEndsAtItsBytes(t *testing.T) {
	s := newSite(t)
	for i := range 5 {
		s.do("POST /v1/apply?namespace=big", servertest.ConfigMap(fmt.Sprint("m", i), strings.Repeat("x", 10_000)))
	}
	for bytes, want := range map[int]string{1: "[1 1 1 1 1]", 29_999: "[2 2 1]", 32_000: "[3 2]"} {
		limittest.Lower(t, &limits.PageBytes, bytes)
		var lengths []int
		for after := ""; after != "" || lengths == nil; {
			r := s.do("GET /v1/configmaps?namespace=big&after="+after, "")
			lengths, after = append(lengths, len(decode[[]api.ConfigMap](t, r, http.StatusOK))), r.Header().Get("X-Weir-Next")
		}
		if fmt.Sprint(lengths) != want {
			t.Errorf("within %d bytes the pages have %v items, want %s", bytes, lengths, want)
		}
	}
}

// aliased is a small file that stands for n values.
func aliased(n int) string {
	return fmt.Sprintf("status: {a: &a [%s], b: [%s]}\n", strings.Repeat("0,", 100), strings.Repeat("*a,", n/100)) + servertest.FanOut("name: x", 1)
}

func TestOnlyLargeRequestsWaitForMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t).withLarge()
		ctx, other := s.config.Memory.Open(t.Context(), "", nil)
		if err := other.Need(ctx, math.MaxInt32); err != nil {
			t.Fatal(err)
		}
		large := map[string]string{
			"GET /v1/workflow/large": "", "GET /v1/workflow/large/steps": "", "GET /v1/workflow/large/steps?fold=10000": "", "GET /v1/workflow/large/logs": "",
			"GET /api/v1/workflows/default": "", "GET /api/v1/workflows/default/large": "", "GET /v1/operator/check": "",
			"POST /v1/lint": servertest.Sharing("x", 1, 100_000), "POST /v1/lint?file=aliased": aliased(20_000),
		}
		for line, body := range large {
			began, r := time.Now(), s.do(line, body)
			if r.Code != http.StatusTooManyRequests || r.Header().Get("Retry-After") == "" || time.Since(began) != limits.MemoryWait {
				t.Errorf("%s got %d %.200s after %v", line, r.Code, r.Body, time.Since(began))
			}
		}
		decode[api.Workflow](t, s.do("GET /v1/workflow/w", ""), http.StatusOK)
		decode[api.Workflow](t, s.do("GET /v1/workflow/large?nodes=false", ""), http.StatusOK)
		decode[api.Workflow](t, s.do("POST /v1/workflows", servertest.FanOut("name: small", 1)), http.StatusOK)

		other.Release()
		for line, body := range large {
			if r := s.do(line, body); r.Code != http.StatusOK || s.config.Memory.Usage().Held != 0 {
				t.Errorf("%s got %d %.200s, and leaves %+v", line, r.Code, r.Body, s.config.Memory.Usage())
			}
		}
		for _, file := range []string{servertest.Sharing("x", 1, 1<<20), aliased(100_000)} {
			expectError(t, s.do("POST /v1/lint", file), http.StatusRequestEntityTooLarge, msg.CodeTooLarge, "the agent may use only 8 MiB")
		}
	})
}

func TestAStalledReaderGivesWay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t).withLarge()
		p := s.listen(t)
		for _, target := range []string{"/v1/workflow/large", "/api/v1/workflow-events/default?listOptions.fieldSelector=metadata.name=large"} {
			stalled := p.dial(get(target))
			if strings.Contains(target, "events") {
				_, _ = stalled.Read(make([]byte, 1000)) // A watch sends its header first.
				synctest.Wait()
			}
			next := p.dial(get("/v1/workflow/large"))
			stalled.lasts("the stalled reply of "+target, limits.SlowReaderTimeout)
			decode[api.Workflow](t, next.reply(), http.StatusOK)
		}
		p.dial(get("/v1/workflow/large")).lasts("a stalled reply for which nobody waits", limits.StreamTimeout)
	})
}

func TestAWaitingRequestHoldsNoMemory(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t).withLarge()
		p := s.listen(t)
		for _, target := range []string{
			"/v1/workflow/large?index=1000000", "/v1/workflow/large/logs?follow", "/api/v1/workflow-events/default",
			"/api/v1/workflow-events/default?listOptions.fieldSelector=metadata.name=large",
		} {
			c := p.dial(get(target))
			p.writers.Go(func() { _, _ = io.Copy(io.Discard, c) })
			time.Sleep(time.Second)
			if u := s.config.Memory.Usage(); u.Held != 0 {
				t.Errorf("%s holds %d bytes", target, u.Held)
			}
		}
	})
}

func BenchmarkReads(b *testing.B) {
	c := servertest.New(b)
	for name, tasks := range map[string]int{"small": 3, "medium": 600, "large": 20_000} {
		c.Submit(servertest.Sharing(name, tasks, 10))
		c.AwaitSteps(name, tasks+6)
	}
	handler := newHandler(Config{Servers: c.Methods(), Memory: memory.NewBudget(math.MaxInt), Logger: hclog.NewNullLogger()})
	for name, target := range map[string]string{
		"header": "small?nodes=false&spec=false", "small": "small", "medium": "medium", "large": "large", "steps": "medium/steps",
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				reply := &httptest.ResponseRecorder{}
				handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "http://localhost/v1/workflow/"+target, nil))
				if reply.Code != http.StatusOK {
					b.Fatal(reply.Code)
				}
			}
		})
	}
}
