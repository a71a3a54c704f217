package http

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/frozen"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// site is the API over a server that has the workflow "w", of three tasks, and the ConfigMap "w".
type site struct {
	*servertest.Cluster
	config Config
}

func newSite(t *testing.T) *site {
	c := servertest.New(t)
	c.Submit(servertest.ConfigMap("w", "<1>") + "---" + servertest.FanOut("name: w", 3))
	return &site{c, Config{Servers: c.Methods(), Health: c.Health, Logger: hclog.NewNullLogger()}}
}

// do sends "METHOD /path". headers are names and values in turn.
func (s *site) do(line, body string, headers ...string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequestWithContext(s.T.Context(), method, "http://127.0.0.1:2746"+target, strings.NewReader(body))
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	if host := request.Header.Get("Host"); host != "" {
		request.Host = host
	}
	return s.send(request)
}

func (s *site) send(request *http.Request) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	newHandler(s.config).ServeHTTP(recorder, request)
	return recorder
}

func decode[T any](t *testing.T, r *httptest.ResponseRecorder, status int) (body T) {
	t.Helper()
	if err := json.Unmarshal(r.Body.Bytes(), &body); err != nil || r.Code != status || r.Header().Get("Content-Type") != "application/json" {
		t.Fatalf("got %d %s, want %d: %v", r.Code, r.Body, status, err)
	}
	return body
}

func expectError(t *testing.T, r *httptest.ResponseRecorder, status int, code msg.Code, text string) {
	t.Helper()
	if got := decode[api.Error](t, r, status); got.Code != string(code) || !strings.Contains(got.Message, text) {
		t.Errorf("got %+v, want %s with %q", got, code, text)
	}
}

func indexOf(r *httptest.ResponseRecorder) string {
	return strings.Join(r.Header()["X-Weir-Index"], "")
}

func routes() (all []Route) {
	for _, section := range Sections {
		all = append(all, section.Routes...)
	}
	return all
}

func (r Route) line(name string) string {
	seq := "2"
	if name == "{name}" {
		seq = "{seq}"
	}
	return r.Method + " " + strings.NewReplacer("{name}", name, "{seq}", seq, "{name...}", name).Replace(r.Path)
}

// neededInTheManual is how the manual's tables of routes word each kind of access.
var neededInTheManual = map[Access]string{
	NeedsNothing: "nothing", NeedsAnyRead: "any", NeedsRead: "read", NeedsSubmit: "submit", NeedsAdmin: "admin",
	NeedsOperator: "admin on `*`", NeedsMetrics: "metrics on `*`", NeedsReadAll: "read on `*`",
}

// `make generate` adds a row for a new route, below that of the route declared before it. The row may then be reworded freely.
func TestGeneratedRowOfEveryRoute(t *testing.T) {
	const path = "../../docs/reference/http-api.md"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	lines, at := strings.Split(string(page), "\n"), -1
	for _, r := range routes() {
		name := "`" + r.line("{name}") + "`"
		found := slices.IndexFunc(lines, func(line string) bool {
			first, _, _ := strings.Cut(line, " | ")
			return strings.HasPrefix(first, "| ") && strings.Contains(first, name)
		})
		switch {
		case found >= 0:
			at = found
		case frozen.Generating():
			at++
			text := strings.TrimSuffix(strings.TrimSpace(r.Summary+". "+r.Details), ".")
			lines = slices.Insert(lines, at, fmt.Sprintf("| %s | %s | %s |", name, neededInTheManual[r.Needs], text))
		default:
			t.Errorf("%s has no row for %s: run `make generate`", path, name)
		}
	}
	if frozen.Generating() {
		if err := os.WriteFile(path, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

func TestWebPagesAreKeptOut(t *testing.T) {
	s := newSite(t)
	for _, r := range routes() {
		for _, headers := range [][]string{
			{"Origin", "https://page.example"},
			{"Origin", "http://127.0.0.1:8080"},
			{"Origin", "null"},
			{"Sec-Fetch-Site", "cross-site"},
			{"Sec-Fetch-Site", "same-site"},
			{"Host", "page.example:2746"},
			{"Host", "127.0.0.1.page.example:2746", "Origin", "http://127.0.0.1.page.example:2746", "Sec-Fetch-Site", "same-origin"},
		} {
			expectError(t, s.do(r.line("w"), servertest.FanOut("name: page", 1), headers...), http.StatusForbidden, msg.CodeForbidden, "")
		}
	}
	for _, headers := range [][]string{
		{"Host", "localhost"}, {"Host", "[::1]:2746"}, {"Sec-Fetch-Site", "none"}, {"Origin", "http://127.0.0.1:2746", "Sec-Fetch-Site", "same-origin"},
	} {
		if list := decode[[]api.WorkflowSummary](t, s.do("GET /v1/workflows", "", headers...), http.StatusOK); len(list) != 1 || list[0].Phase != api.Running {
			t.Errorf("with %v: %+v", headers, list)
		}
	}
}

// hasLogs connects a node on which each task has written one line, its allocation's ID.
func (s *site) hasLogs() {
	var node transport.Mux
	transport.ClientLogs.Handle(&node, func(_ context.Context, r *msg.LogsRequest) (*msg.LogsReply, error) {
		return &msg.LogsReply{Lines: []msg.LogLine{{At: 1, Text: fmt.Sprint("allocation ", r.Allocation)}}, Ended: true}, nil
	})
	s.Nodes().Connect(servertest.Node, &node)
}

func TestEveryReadOfStateBlocks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.hasLogs()
		for _, r := range routes() {
			if r.Method != http.MethodGet || r.Stateless {
				continue
			}
			for _, name := range []string{"w", "absent", structs.Latest} {
				first, start := s.do(r.line(name), ""), time.Now()
				second := s.do(r.line(name)+"?wait=3s&index="+indexOf(first), "")
				if took := time.Since(start); took != 3*time.Second || indexOf(first) == "" || indexOf(second) != indexOf(first) || second.Body.String() != first.Body.String() {
					t.Errorf("%s at index %q: %d %s after %v", r.line(name), indexOf(first), second.Code, second.Body, took)
				}
				start = time.Now()
				s.do(r.line(name)+"?wait=0s&stale&index="+indexOf(first), "")
				if time.Since(start) != 0 {
					t.Errorf("%s blocks with no wait", r.line(name))
				}
			}
		}
	})
}

func TestRefusals(t *testing.T) {
	s := newSite(t)
	for line, text := range map[string]string{
		"GET /v1/workflows?after=zzz":             "cursor",
		"GET /v1/workflow/w/steps?after=AQ":       "cursor",
		"GET /v1/configmaps?after=zzzzzzzz":       "cursor",
		"GET /v1/nodes?after=zzz":                 "cursor",
		"GET /v1/allocations?after=zzz":           "cursor",
		"GET /v1/workflows?index=-1":              "?index=",
		"GET /v1/workflows?wait=5":                "?wait=",
		"GET /v1/workflows?wait=-1s":              "?wait=",
		"GET /v1/workflows?limit=ten":             "?limit=",
		"GET /v1/workflows?stale=perhaps":         "?stale=",
		"GET /v1/workflows?prefix=%zz":            "query",
		"GET /v1/workflow/w?namespace=*":          "namespace",
		"GET /v1/workflow/w/steps?fold=-1":        "?fold=",
		"GET /v1/workflow/w/logs?tail=all":        "?tail=",
		"DELETE /v1/workflow/w?namespace=Default": "namespace",
		"POST /v1/apply?createOnly=maybe":         "?createOnly=",
	} {
		expectError(t, s.do(line, ""), http.StatusBadRequest, msg.CodeInvalid, text)
	}
	for _, line := range []string{
		"GET /v1", "GET /v1/workflow/", "GET /v1/workflow//steps", "GET /v1/workflow/x", "GET /v1/workflow/w?namespace=other", "GET /v1/workflow/x/steps",
		"GET /v1/workflow/x/logs", "GET /v1/workflow/w/logs?step=x", "POST /v1/workflow/x/stop", "GET /v1/configmap/x", "DELETE /v1/configmap/x",
	} {
		expectError(t, s.do(line, ""), http.StatusNotFound, msg.CodeNotFound, "")
	}
	wrongMethod := s.do("PUT /v1/workflows", "")
	expectError(t, wrongMethod, http.StatusMethodNotAllowed, msg.CodeInvalid, "PUT")
	if wrongMethod.Header().Get("Allow") != "GET, HEAD, POST" {
		t.Errorf("the headers are %v", wrongMethod.Header())
	}
	expectError(t, s.do("POST /v1/workflows", servertest.FanOut("name: w", 1)), http.StatusConflict, msg.CodeAlreadyExists, "w")

	bad := decode[api.Error](t, s.do("POST /v1/workflows?file=my.yaml", servertest.FanOut("name: x", 1)+"  paralelism: 1\n  onExit: none\n"), http.StatusBadRequest)
	if len(bad.Faults) != 2 || bad.Faults[0].File != "my.yaml" || bad.Faults[0].Line != 12 || strings.Count(bad.Message, "my.yaml:") != 2 {
		t.Errorf("got %+v", bad)
	}
}

func TestHeadAnswersAsGetDoes(t *testing.T) {
	s := newSite(t)
	s.hasLogs()
	for _, r := range routes() {
		if r.Method != http.MethodGet {
			continue
		}
		for _, name := range []string{"w", "absent"} {
			get, head := s.do(r.line(name), ""), s.do("HEAD"+strings.TrimPrefix(r.line(name), "GET")+"?follow", "")
			if head.Code != get.Code || indexOf(head) != indexOf(get) {
				t.Errorf("%s gives %d %v, and HEAD %d %v", r.line(name), get.Code, get.Header(), head.Code, head.Header())
			}
		}
	}
	if r := s.do("HEAD /v1/workflow/w/stop", ""); r.Code != http.StatusMethodNotAllowed {
		t.Errorf("HEAD on an action gives %d", r.Code)
	}
}

func TestReadsAndWritesMissAnObjectInTheSameWords(t *testing.T) {
	s := newSite(t)
	for path, want := range map[string]string{
		"/v1/workflow/x":                   "workflow x not found in namespace default",
		"/v1/workflow/@latest?namespace=a": "workflow @latest not found in namespace a",
		"/v1/configmap/x":                  "ConfigMap x not found in namespace default",
	} {
		for _, method := range []string{"GET ", "DELETE "} {
			expectError(t, s.do(method+path, ""), http.StatusNotFound, msg.CodeNotFound, want)
		}
	}
}

type failing struct{ err error }

func (f failing) Call(context.Context, string, any, any) error { return f.err }

func TestFailuresOfTheServers(t *testing.T) {
	s := newSite(t)
	for code, status := range map[msg.Code]int{
		msg.CodeOverloaded: 429, msg.CodeUnavailable: 503, msg.CodeOutcomeUnknown: 504, msg.CodeInternal: 500,
	} {
		s.config.Servers = failing{msg.Errorf(code, "the cause")}
		r := s.do("POST /v1/workflow/w/stop", "")
		expectError(t, r, status, code, "the cause")
		if (r.Header().Get("Retry-After") != "") != (code == msg.CodeOverloaded) {
			t.Errorf("%s has the headers %v", code, r.Header())
		}
	}
	s.config.Health = func() error { panic("a bug") }
	expectError(t, s.do("GET /v1/health", ""), http.StatusInternalServerError, msg.CodeInternal, "a bug")
	s.config.Health = func() error { return errors.New("the reason") }
	expectError(t, s.do("GET /v1/health", ""), http.StatusServiceUnavailable, msg.CodeUnavailable, "the reason")
	decode[struct{}](t, s.do("GET /v1/health/live", ""), http.StatusOK)
}

func TestShapes(t *testing.T) {
	s := newSite(t)
	for _, path := range []string{"/v1/workflows", "/v1/configmaps", "/v1/allocations", "/v1/workflow/w/allocations"} {
		if body := s.do("GET "+path+"?namespace=empty", "").Body.String(); body != "[]\n" {
			t.Errorf("%s: %q", path, body)
		}
	}
	if w := decode[api.Workflow](t, s.do("GET /v1/workflow/w", ""), http.StatusOK); len(w.Status.Nodes) == 0 || len(w.Spec) == 0 {
		t.Errorf("whole: %+v", w)
	}
	if w := decode[api.Workflow](t, s.do("GET /v1/workflow/w?nodes=false&spec=false", ""), http.StatusOK); w.Status.Nodes != nil || w.Spec != nil {
		t.Errorf("bare: %+v", w)
	}
	outline := decode[[]api.Step](t, s.do("GET /v1/workflow/w/steps?fold=2", ""), http.StatusOK)
	if loop := outline[2]; loop.Type != "TaskGroup" || !loop.Counts.Folded || outline[0].Counts.Folded {
		t.Errorf("the outline is %+v", outline)
	}
	first := s.do("GET /v1/workflow/w/allocations?limit=2", "")
	last := s.do("GET /v1/workflow/w/allocations?after="+first.Header().Get("X-Weir-Next"), "")
	if len(decode[[]api.Allocation](t, last, http.StatusOK)) != 1 || last.Header().Values("X-Weir-Next") != nil {
		t.Errorf("the last page is %s, with %v", last.Body, last.Header())
	}
	if m := decode[api.ConfigMap](t, s.do("GET /v1/configmap/w", ""), http.StatusOK); m.Data["key"] != "<1>" || m.Kind != "ConfigMap" {
		t.Errorf("got %+v", m)
	}
	for _, test := range [][2]string{{"?createOnly", api.ChangeDiffers}, {"", api.ChangeUpdated}, {"", api.ChangeUnchanged}} {
		if got := decode[api.ApplyResult](t, s.do("POST /v1/apply"+test[0], servertest.ConfigMap("w", "2")), http.StatusOK); got.Objects[0].Change != test[1] {
			t.Errorf("got %+v, want %s", got, test[1])
		}
	}
	if body := s.do("GET /v1/operator/check", "").Body.String(); !strings.Contains(body, `"workflows":1`) || !strings.Contains(body, `"breaches":[]`) {
		t.Errorf("got %s", body)
	}
}

func TestIdempotencyKey(t *testing.T) {
	s := newSite(t)
	submit := func(key string) string {
		r := s.do("POST /v1/workflows", servertest.FanOut("generateName: x-", 1), "Idempotency-Key", key)
		return decode[api.Workflow](t, r, http.StatusOK).Metadata.Name
	}
	if first, repeat, other := submit("a"), submit("a"), submit("b"); first != repeat || first == other {
		t.Errorf("made %s, %s and %s", first, repeat, other)
	}
}

func TestFailureInMidStreamIsTheLastLine(t *testing.T) {
	s := newSite(t)
	first := s.Live()[0].ID
	var node transport.Mux
	transport.ClientLogs.Handle(&node, func(_ context.Context, r *msg.LogsRequest) (*msg.LogsReply, error) {
		if r.Allocation != first {
			return nil, msg.Errorf(msg.CodeInvalid, "gone")
		}
		return &msg.LogsReply{Lines: []msg.LogLine{{At: 1e9, Stderr: true, Text: "a > b"}}}, nil
	})
	s.Nodes().Connect(servertest.Node, &node)

	const want = `{"time":"1970-01-01T00:00:01Z","step":"w[0].each(0:0)","displayName":"each(0:0)","stream":"stderr","text":"a > b"}
{"error":{"code":"invalid","message":"gone"}}
`
	if got := s.do("GET /v1/workflow/w/logs", "").Body.String(); got != want {
		t.Errorf("got %s", got)
	}
}

func TestLogsOfANodeThatIsAwayAreNamed(t *testing.T) {
	s := newSite(t)
	servertest.Call(s.Cluster, transport.NodeLeave, msg.LeaveRequest{Node: servertest.Node})
	got := s.do("GET /v1/workflow/w/logs", "").Body.String()
	if strings.Count(got, `"stream":"weir","text":"the node one, which keeps this log, is away (left)"`) != 3 || strings.Contains(got, "error") {
		t.Errorf("got %s", got)
	}
}

func TestHostsOfAnExposedAgent(t *testing.T) {
	s := newSite(t)
	s.config.Exposed, s.config.Hosts = true, []string{"weir.example"}
	for host, want := range map[string]int{"192.0.2.1:2746": 200, "WEIR.example": 200, "page.example": 403} {
		if got := s.do("GET /v1/workflows", "", "Host", host); got.Code != want {
			t.Errorf("%s: %d %s", host, got.Code, got.Body)
		}
	}
}
