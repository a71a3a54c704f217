package argo_test

import (
	"cmp"
	"encoding/json"
	"net/http"
	"os"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirflow/weir/agent/argo"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	taskSpec = `{"entrypoint": "t", "templates": [{"name": "t", "container": {"command": ["true"]}}]}`
	// anyBody suits every route.
	anyBody = `{"workflow": {"metadata": {"generateName": "w-"}, "spec": ` + taskSpec + `}, "template": {"metadata": {"name": "w"}, "spec": ` + taskSpec + `},
		"cronWorkflow": {"metadata": {"name": "w"}, "spec": {"schedules": ["@yearly"], "workflowSpec": ` + taskSpec + `}},
		"resourceKind": "wftmpl", "resourceName": "w", "type": 1, "key": "w", "limit": 1}`
)

func TestEveryRouteNeedsItsRights(t *testing.T) {
	s := newSite(t)
	s.Submit(servertest.FanOut("name: w", 1))
	s.Finish("w", s.Fail)
	uid := s.Get(servertest.Ref("w")).Header.UID
	s.Collect()
	s.expect(http.StatusOK, "POST /api/v1/workflow-templates/default", anyBody)
	secret := func(line, body, by string) string {
		var token api.Token
		if _, reply := s.open(line, body, "Authorization", by); json.NewDecoder(reply).Decode(&token) != nil || token.Secret == "" {
			t.Fatalf("%s made no token", line)
		}
		return "Bearer " + token.Secret
	}
	operator := secret("POST /v1/acl/bootstrap", "", "")
	reader := secret("POST /v1/acl/tokens", `{"name": "reader", "rights": {"default": "read"}}`, operator)
	stranger := secret("POST /v1/acl/tokens", `{"name": "stranger", "rights": {"other": "admin"}}`, operator)

	variables := strings.NewReplacer("{namespace}", "default", "{uid}", uid, "{where}", "workflows", "{direction}", "outputs")
	ofNoNamespace := regexp.MustCompile(`^GET /api/v1/(version|info|userinfo|cluster-)|tracking|cluster-.*/lint`)
	for _, pattern := range argo.Patterns() {
		if pattern == "/" {
			continue
		}
		line := regexp.MustCompile(`{\w+}`).ReplaceAllString(variables.Replace(pattern), "w") + "?type=1&namespace=default&listOptions.labelSelector=a"
		status := func(headers ...string) int {
			got, _ := s.open(line, anyBody, headers...)
			return got
		}
		if got := status(); got != http.StatusUnauthorized {
			t.Errorf("%s without a token: %d", line, got)
		}
		if got := status("Authorization", operator, "Origin", "https://page.example"); got != http.StatusForbidden {
			t.Errorf("%s from a web page: %d", line, got)
		}
		want := http.StatusForbidden
		if strings.Contains(pattern, "{uid}") {
			want = http.StatusNotFound
		} else if ofNoNamespace.MatchString(pattern) {
			want = 0
		}
		if got := status("Authorization", stranger); got != cmp.Or(want, got) {
			t.Errorf("%s as a stranger: %d", line, got)
		}
		reads := strings.HasPrefix(pattern, "GET") || strings.HasSuffix(pattern, "/lint") || strings.HasSuffix(pattern, "/event")
		if got := status("Cookie", "authorization="+reader); got == http.StatusUnauthorized || (got == http.StatusForbidden) == reads {
			t.Errorf("%s as a reader: %d", line, got)
		}
	}
}

func TestEveryRouteIsDocumented(t *testing.T) {
	page, err := os.ReadFile("../../docs/start/coming-from-argo.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, pattern := range argo.Patterns() {
		_, path, _ := strings.Cut(pattern, " ")
		for part := range strings.SplitSeq(path, "/") {
			if !strings.HasPrefix(part, "{") && !strings.Contains(string(page), part) {
				t.Errorf("the page lacks %s of %s", part, pattern)
			}
		}
	}
}

func TestRefusalsSayWhy(t *testing.T) {
	s := newSite(t)
	s.Submit(servertest.FanOut("name: w", 1))
	for _, test := range []struct {
		status           int
		line, body, text string
	}{
		{501, "GET /api/v1/sensors/default", "", `"code":12,"message":"Weir has no sensors`},
		{501, "POST /api/v1/events/default/", "{}", "WorkflowEventBindings"},
		{501, "PATCH /api/v1/workflows/default/w", "", "does not serve PATCH"},
		{501, "GET /artifact-files/default/workflows/w/n/outputs/a/index.html", "", "only whole"},
		{501, "GET /api/v1/workflows/default/w/log?logOptions.previous=true", "", "never restarts"},
		{404, "GET /api/v1/workflows/default/", "", `"code":5`},
		{404, "PUT /api/v1/workflows/default//stop", "", "not found"},
		{404, "GET /api/v1/workflows/default/w?uid=another", "", "not found"},
		{404, "GET /artifacts/default/w/w/none", "", "no artifact"},
		{400, "PUT /api/v1/workflows/default/w/retry", "", `"code":3`},
		{400, "PUT /api/v1/workflows/default/w/retry", `{"parameters": ["a"]}`, "NAME=VALUE"},
		{400, "PUT /api/v1/workflows/default/w/stop", `{"nodeFieldSelector": 1}`, "unexpected number in"},
		{400, "PUT /api/v1/workflows/default/w/set", `{"outputParameters": "a=b"}`, "JSON object"},
		{400, "POST /api/v1/workflows/default", "kind: Workflow", "not a JSON object"},
		{400, "POST /api/v1/workflows/default", "{}", "has no workflow"},
		{400, "POST /api/v1/workflows/default", `{"workflow": {"kind": "Secret"}}`, "takes a Workflow"},
		{400, "POST /api/v1/workflows/default", `{"workflow": {"metadata": {"namespace": "other"}}}`, "was sent to"},
		{400, "POST /api/v1/workflows/default/submit", `{"resourceKind": "pod"}`, "not from"},
		{400, "POST /api/v1/workflow-templates/default", `{"template": {"items": []}}`, "unknown field"},
		{400, "GET /api/v1/workflows/default?listOptions.limit=1.5", "", "whole number"},
		{400, "GET /api/v1/workflows/default?listOptions.continue=x", "", "cursor"},
		{400, "GET /api/v1/workflows/default?createdAfter=today", "", "a time like"},
		{400, "GET /api/v1/workflow-events/default?listOptions.labelSelector=a%20in%20b", "", "selector"},
		{400, "GET /api/v1/workflows/default/w/log?grep=(", "", "regular expression"},
		{400, "POST /api/v1/sync/default", `{"key": "k", "cmName": "c"}`, "greater than zero"},
		{400, "POST /api/v1/sync/default", `{"key": "../k", "cmName": "c", "limit": 1}`, "valid key"},
		{400, "POST /api/v1/sync/weir-system", `{"key": "k", "cmName": "settings", "limit": 1}`, "cannot be a semaphore"},
		{409, "POST /api/v1/workflows/default", `{"serverDryRun": true, "workflow": {"metadata": {"name": "w"}, "spec": ` + taskSpec + `}}`, `"code":6`},
	} {
		s.expect(test.status, test.line, test.body, test.text)
	}
}

func TestAnUpdateOfAStaleVersionIsRefused(t *testing.T) {
	s := newSite(t)
	const base = "/api/v1/workflow-templates/default"
	body := func(version, label string) string {
		return `{"template": {"metadata": {"name": "t", "resourceVersion": "` + version + `", "labels": {"by": "` + label + `"}}, "spec": ` + taskSpec + `}}`
	}
	s.expect(http.StatusNotFound, "PUT "+base+"/t", body("", "a"))
	s.expect(http.StatusOK, "POST "+base, body("", "a"))
	read := get[api.Object](s, base+"/t").Metadata.ResourceVersion
	s.expect(http.StatusOK, "PUT "+base+"/", body(read, "b"))
	s.expect(http.StatusConflict, "PUT "+base+"/t", body(read, "c"), `"code":6`, "has changed")
	s.expect(http.StatusBadRequest, "PUT "+base+"/other", body("", "c"), "was sent as")
	s.expect(http.StatusOK, "GET "+base+"?listOptions.labelSelector=by%3Db&namePattern=t", "", `"name":"t"`)
	s.expect(http.StatusOK, "GET "+base+"?listOptions.labelSelector=by%3Dc", "", `"items":[]`)
}

func TestAWriteWhoseAnswerWasLostHappensOnce(t *testing.T) {
	s := newSite(t)
	var lost atomic.Bool
	s.after.Store(new(func(method string, _ any, err error) error {
		if method == string(transport.WorkflowSubmit) && !lost.Swap(true) {
			return msg.OutcomeUnknown(os.ErrClosed)
		}
		return err
	}))
	s.expect(http.StatusOK, "POST /api/v1/workflows/default", anyBody, `"phase":"Running"`)
	if items := get[list](s, "/api/v1/workflows/").Items; len(items) != 1 || !lost.Load() {
		t.Errorf("there are %d workflows", len(items))
	}
}

func TestADryRunKeepsAGivenNameAndMakesNone(t *testing.T) {
	s := newSite(t)
	s.expect(http.StatusOK, "POST /api/v1/workflow-templates/default", anyBody)
	for _, name := range []string{"", "given"} {
		names := `"name": "` + name + `", "generateName": "w-"`
		for path, body := range map[string]string{
			"":        `{"createOptions": {"dryRun": ["All"]}, "workflow": {"metadata": {` + names + `}, "spec": ` + taskSpec + `}}`,
			"/submit": `{"resourceKind": "wftmpl", "resourceName": "w", "submitOptions": {"dryRun": true, ` + names + `}}`,
		} {
			var w api.Workflow
			reply := s.expect(http.StatusOK, "POST /api/v1/workflows/default"+path, body)
			if err := json.Unmarshal([]byte(reply), &w); err != nil || w.Metadata.Name != name {
				t.Errorf("%s: got the name %q (%v), want %q", body, w.Metadata.Name, err, name)
			}
		}
	}
}

func TestWarningsComeAsACondition(t *testing.T) {
	s := newSite(t)
	body := `{"workflow": {"metadata": {"name": "w"}, "spec": {"dnsPolicy": "None", ` + taskSpec[1:] + `}}`
	s.expect(http.StatusOK, "POST /api/v1/workflows/default", body, `"type":"SpecWarning"`, "dnsPolicy")
}

func TestSpecsFitArgosSchema(t *testing.T) {
	s := newSite(t)
	servertest.Call(s.Cluster, transport.ObjectApply, msg.ApplyRequest{FileRequest: servertest.File(`
kind: CronWorkflow
metadata: {name: c}
spec:
  schedule: "@yearly"
  workflowSpec:
    entrypoint: main
    synchronization: {mutex: {name: m}}
    templates:
      - name: main
        memoize: {key: k, cache: {configMap: {name: cache}}}
        steps: [[{name: a, withItems: [{container: {}, schedule: 12345678901234567890}], inline: {script: {command: [sh], source: "a"}}}]]
`)})
	s.expect(http.StatusOK, "GET /api/v1/cron-workflows/default/c", "", `"schedules":["@yearly"]`, `"synchronization":{"mutexes":[{"name":"m"}]}`,
		`"maxAge":""`, `"image":"","source":"a"`, `{"container":{},"schedule":12345678901234567890}`)
}
