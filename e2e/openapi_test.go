package e2e

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/getkin/kin-openapi/openapi3filter"
	"github.com/getkin/kin-openapi/routers"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

const tourObjects = `
{kind: ConfigMap, metadata: {name: w, labels: {a: b}}, data: {a: b}, binaryData: {c: AAE=}}
---
{kind: Secret, metadata: {name: w}, stringData: {a: b}}
---
{kind: PersistentVolumeClaim, metadata: {name: w}, spec: {accessModes: [ReadWriteOnce]}}
---
{kind: WorkflowTemplate, metadata: {name: w}, spec: {entrypoint: main, templates: [{name: main, container: {command: ["true"]}}]}}
---
{kind: ClusterWorkflowTemplate, metadata: {name: w}, spec: {entrypoint: main, templates: [{name: main, container: {command: ["true"]}}]}}
---
{kind: CronWorkflow, metadata: {name: w}, spec: {schedules: ["0 0 29 2 *"], workflowSpec: {workflowTemplateRef: {name: w}}}}
`

// tourWorkflow saves an artifact, and then has a running task that holds a lock, a waiter for it and a suspend step.
const tourWorkflow = `
metadata: {name: w, labels: {a: b}}
spec:
  entrypoint: main
  arguments: {parameters: [{name: p, value: "1"}]}
  templates:
    - name: main
      steps:
        - [{name: save, template: save}, {name: borrow, templateRef: {name: w, template: main}}]
        - [{name: hold, template: hold, withItems: [1, 2]}, {name: ask, template: ask}]
    - name: save
      retryStrategy: {limit: 1}
      memoize: {key: k, cache: {configMap: {name: cache}}}
      container: {command: [sh, -c, "echo saved | tee $DIR/out"]}
      outputs: {artifacts: [{name: out, path: $DIR/out, s3: {key: w}}], parameters: [{name: o, value: v, globalName: g}]}
    - {name: hold, synchronization: {mutexes: [{name: m}]}, container: {command: [sleep, "600"]}}
    - {name: ask, suspend: {}}
`

const tourJob = `job "w" {
  type = "batch"
  group "g" {
    task "t" {
      driver = "raw_exec"
      config { command = "true" }
    }
  }
}`

func TestALiveAgentKeepsToItsOpenAPIDocument(t *testing.T) {
	t.Parallel()
	c := newContract(t, harness.Dev(t, "-name", "w"))
	c.ok("POST /v1/apply?file=objects.yaml&createOnly=true", tourObjects)
	c.ok("POST /v1/workflows?failFastStrategy=Wait", strings.ReplaceAll(tourWorkflow, "$DIR", c.Dir))
	c.AwaitSteps("w", 3, func(s api.Step) bool {
		return s.WaitsFor == "lock" || s.WaitsFor == "person" || s.Template == "hold" && s.WaitsFor == "task"
	})
	c.ok("PUT /v1/lock/{name}", `{"limit": 2}`)
	c.all("GET /v1/health", "GET /v1/health/live", "GET /v1/status/leader", "GET /v1/openapi.json",
		"GET /v1/workflows?phase=Running&prefix=w&selector=a", "GET /v1/workflow/{name}", "GET /v1/workflow/{name}?nodes=false&spec=false&index=1&wait=1s&stale=true",
		"GET /v1/workflow/{name}/steps?limit=2", "GET /v1/workflow/{name}/steps?fold=1", "GET /v1/workflow/{name}/allocations", "GET /v1/workflow/{name}/why",
		"GET /v1/workflow/{name}/logs?step=save&tail=5", "GET /v1/job/{name}/allocations", "GET /v1/allocations", "GET /v1/locks", "GET /v1/lock/{name}?limit=5", "DELETE /v1/lock/{name}")
	c.all("GET /v1/workflow/{name}/graph?open=2&close=99", "GET /v1/workflow/{name}/step/{seq}", "GET /v1/workflow/{name}/steps?parent=2&phase=Running")
	c.all("GET /v1/workflows?contains=w", "GET /v1/servers?unchanged=other&wait=1s")
	c.ok("POST /v1/lint?file=objects.yaml", tourObjects)
	var saved []api.StoredArtifact
	if err := json.Unmarshal(c.ok("GET /v1/workflow/{name}/artifacts", ""), &saved); err != nil || len(saved) == 0 {
		t.Fatalf("the artifacts are %v: %v", saved, err)
	}
	c.all(fmt.Sprintf("GET /v1/workflow/{name}/artifact?seq=%d&artifact=out", saved[0].Seq))

	c.ok("POST /v1/workflow/{name}/set", `{"nodeFieldSelector": "displayName=ask", "message": "seen"}`)
	c.all("POST /v1/workflow/{name}/suspend", "POST /v1/workflow/{name}/resume", "POST /v1/workflow/{name}/stop")
	c.Run(1, "wait", "w")
	c.ok("POST /v1/workflow/{name}/retry", `{"parameters": [{"name": "p", "value": "2"}]}`)
	c.all("POST /v1/workflow/{name}/terminate")
	c.Run(1, "wait", "w")
	c.expect(http.StatusConflict, "POST /v1/workflow/{name}/stop", "")
	c.ok("POST /v1/workflow/{name}/resubmit", `{"memoized": true}`)
	c.all("PUT /v1/system/gc", "GET /v1/archive", "GET /v1/archive/{name}", "GET /v1/archive/{name}/steps", "GET /v1/archive/{name}/artifacts",
		"GET /v1/archive/{name}/graph", "GET /v1/archive/{name}/step/{seq}", "GET /v1/archive/{name}/why", "GET /v1/archive/{name}/allocations", "GET /v1/archive/{name}/logs?grep=saved",
		"GET /v1/archive?name=w&template=cron/w&since=2001-01-01T00:00:00Z&finishedUntil=2201-01-01T00:00:00Z")
	c.all(fmt.Sprintf("GET /v1/archive/{name}/artifact?seq=%d&artifact=out", saved[0].Seq),
		"POST /v1/archive/{name}/resubmit", "POST /v1/archive/{name}/retry", "POST /v1/workflow/{name}/terminate")
	c.Run(1, "wait", "w")
	c.all("PUT /v1/system/gc", "DELETE /v1/archive/{name}")
	c.expect(http.StatusNotFound, "GET /v1/workflow/{name}", "")
	c.expect(http.StatusBadRequest, "POST /v1/workflows", "spec: {entrypoint: none}")
	c.all("GET /v1/keyed-artifacts", "DELETE /v1/keyed-artifact/{name}")
	c.ok("POST /v1/jobs", tourJob)
	c.all("DELETE /v1/workflow/{name}", "POST /v1/cron/{name}/suspend", "POST /v1/cron/{name}/resume")
	for _, kind := range []string{"configmap", "secret", "claim", "cron", "template", "cluster-template"} {
		c.all("GET /v1/"+kind+"s", "GET /v1/"+kind+"/{name}", "DELETE /v1/"+kind+"/{name}")
	}

	c.ok("PUT /v1/node/{name}/drain", `{"deadline": "1h"}`)
	c.all("GET /v1/claim-locations", "GET /v1/node/{name}/disk", "GET /v1/nodes", "DELETE /v1/node/{name}/drain", "GET /v1/servers", "GET /v1/operator/raft/peers", "GET /v1/operator/check",
		"POST /v1/operator/scheduler/pause", "GET /v1/operator/scheduler")
	c.ok("POST /v1/operator/raft/transfer", `{"to": "w"}`)
	// The node has no oci driver. images_linux_test.go calls these routes on one that has.
	c.expect(http.StatusConflict, "GET /v1/node/{name}/images", "")
	// The only node and the only server cannot go.
	c.expect(http.StatusConflict, "DELETE /v1/node/{name}", "")
	c.expect(http.StatusConflict, "DELETE /v1/operator/raft/peer/{name}", "")
	c.ok("PUT /v1/operator/snapshot", string(c.ok("GET /v1/operator/snapshot", "")))
	c.all("POST /v1/operator/scheduler/resume")

	const secret = "a-secret-of-26-characters-or-more"
	c.ok("POST /v1/acl/bootstrap", `{"secret": "`+secret+`"}`)
	c.expect(http.StatusUnauthorized, "GET /v1/workflows", "")
	c.token, c.Shell = secret, c.With("WEIR_TOKEN="+secret)
	c.ok("POST /v1/acl/tokens", `{"name": "w", "rights": {"*": "read"}, "ttl": "1h"}`)
	c.all("GET /v1/acl/tokens", "GET /v1/acl/self", "DELETE /v1/acl/token/{name}")

	// The tour may leave out a new route, but must not lose one that it covers. Routes are never removed, so the count only rises.
	const touredRoutes = 85
	if len(c.called) < touredRoutes {
		t.Errorf("the tour calls %d routes, but must call at least %d", len(c.called), touredRoutes)
	}
	// A route that it leaves out is called here without a body. Whatever that answers must be described too.
	for path, item := range c.document.Paths.Map() {
		for method, op := range item.Operations() {
			if !c.called[op] {
				t.Logf("the tour leaves out %s %s", method, path)
				c.expect(anyStatus, method+" "+path, "")
			}
		}
	}
}

// contract calls an agent, and holds both the requests and the replies to the document that it serves.
type contract struct {
	*harness.Agent
	t        *testing.T
	document *openapi3.T
	token    string
	called   map[*openapi3.Operation]bool
}

func newContract(t *testing.T, a *harness.Agent) *contract {
	document, err := openapi3.NewLoader().LoadFromData([]byte(a.Run(0, "operator", "api", "/v1/openapi.json").Stdout))
	if err != nil {
		t.Fatal(err)
	}
	// The document leaves room for later versions' fields, but this version may send none that it lacks.
	for _, schema := range document.Components.Schemas {
		schema.Value.WithoutAdditionalProperties()
	}
	return &contract{Agent: a, t: t, document: document, called: map[*openapi3.Operation]bool{}}
}

func (c *contract) all(lines ...string) {
	c.t.Helper()
	for _, line := range lines {
		c.ok(line, "")
	}
}

func (c *contract) ok(line, body string) []byte {
	c.t.Helper()
	return c.expect(http.StatusOK, line, body)
}

// anyStatus expects any status below 500 that the document has for the route.
const anyStatus = 0

// expect sends "METHOD /path?query", in which {name} is w and {seq} is 2.
func (c *contract) expect(status int, line, body string) []byte {
	c.t.Helper()
	must := func(err error) {
		c.t.Helper()
		if err != nil {
			c.t.Fatalf("%s: %.2000v", line, err)
		}
	}
	method, target, _ := strings.Cut(line, " ")
	path, _, _ := strings.Cut(target, "?")
	item := c.document.Paths.Value(path)
	op := item.GetOperation(method)
	c.called[op] = true

	request, err := http.NewRequestWithContext(c.t.Context(), method, "http://"+c.Address+strings.NewReplacer("{name}", "w", "{seq}", "2").Replace(target), strings.NewReader(body))
	must(err)
	request.Close = true
	request.Header.Set("Content-Type", "application/json")
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	input := &openapi3filter.RequestValidationInput{
		Request: request, PathParams: map[string]string{"name": "w", "seq": "2"},
		Route: &routers.Route{Spec: c.document, Path: path, PathItem: item, Method: method, Operation: op},
		Options: &openapi3filter.Options{
			AuthenticationFunc: openapi3filter.NoopAuthenticationFunc, SkipSettingDefaults: true, ExcludeRequestBody: status == anyStatus || body != "" && !json.Valid([]byte(body)),
		},
	}
	must(openapi3filter.ValidateRequest(c.t.Context(), input))

	response, err := http.DefaultClient.Do(request)
	must(err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	must(err)
	if status == anyStatus && response.StatusCode < http.StatusInternalServerError {
		status = response.StatusCode
	}
	if response.StatusCode != status {
		c.t.Fatalf("%s: got %s %.2000s, want %d", line, response.Status, reply, status)
	}
	media := response.Header.Get("Content-Type")
	must(openapi3filter.ValidateResponse(c.t.Context(), &openapi3filter.ResponseValidationInput{
		RequestValidationInput: input, Status: status, Header: response.Header, Body: io.NopCloser(bytes.NewReader(reply)),
		Options: &openapi3filter.Options{IncludeResponseStatus: true, ExcludeResponseBody: media != "application/json"},
	}))
	must(checkRest(op.Responses.Status(status).Value, response.Header, reply))
	return reply
}

// checkRest checks what the validator cannot: that no header of Weir's goes unmentioned, and bodies that are not plain JSON.
func checkRest(described *openapi3.Response, header http.Header, body []byte) error {
	unmentioned := header.Clone()
	for name := range described.Headers {
		unmentioned.Del(name)
	}
	for name := range unmentioned {
		if strings.HasPrefix(name, "X-Weir-") || strings.HasPrefix(name, "X-Nomad-") {
			return fmt.Errorf("the header %s is not described", name)
		}
	}
	media := header.Get("Content-Type")
	if described.Content.Get(media) == nil || len(body) == 0 {
		return fmt.Errorf("%d bytes of %s are not described", len(body), media)
	}
	if media != "application/x-ndjson" {
		return nil
	}
	for line := range bytes.Lines(body) {
		var value map[string]any
		if err := json.Unmarshal(line, &value); err != nil {
			return err
		}
		if err := described.Content.Get(media).Schema.Value.VisitJSON(value); err != nil {
			return err
		}
	}
	return nil
}
