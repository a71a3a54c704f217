package http

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/msg"
)

func fileOf(documents ...string) string { return strings.Join(documents, "\n---\n") }

func configMapOf(fields string) string {
	return "{kind: ConfigMap, metadata: {name: c}, " + fields + "}"
}

// workflowOf has one template, with further fields and an environment.
func workflowOf(fields, env string) string {
	return fmt.Sprintf(`{metadata: {generateName: w-}, spec: {entrypoint: m, templates: [{name: m, container: {command: ["true"], %s}, %s}]}}`, env, fields)
}

func (s *site) workflows(t *testing.T) int {
	return len(decode[[]api.WorkflowSummary](t, s.do("GET /v1/workflows", ""), http.StatusOK))
}

func TestASubmissionIsRefusedWhereStoredValuesDiffer(t *testing.T) {
	const (
		limited = "synchronization: {semaphores: [{configMapKeyRef: {name: c, key: limit}}]}"
		cache   = "{kind: ConfigMap, metadata: {name: c, labels: {workflows.argoproj.io/configmap-type: Cache}}, %s}"
		secret  = "{kind: Secret, metadata: {name: c}, %s}"
	)
	plain, locks := workflowOf("", ""), workflowOf(limited, "")
	one, two := configMapOf(`data: {limit: "1", size: "5"}`), configMapOf(`data: {limit: "2", size: "5"}`)
	for name, c := range map[string]struct{ stored, given, workflow, differsIn string }{
		"the same":            {one, one, plain, ""},
		"a number":            {one, two, plain, "limit"},
		"a limit":             {one, two, locks, ""},
		"a limit, v3":         {one, two, workflowOf("synchronization: {semaphore: {configMapKeyRef: {name: c, key: limit}}}", ""), ""},
		"a limit with a tag":  {one, two, workflowOf(strings.Replace(limited, "key: limit", `key: "l{{workflow.name}}"`, 1), ""), ""},
		"a template's limit":  {one, fileOf(two, strings.Replace(locks, "metadata: {generateName: w-}", "kind: WorkflowTemplate, metadata: {name: t}", 1)), plain, ""},
		"another's limit":     {one, two, workflowOf(strings.Replace(limited, "[{", "[{namespace: other, ", 1), ""), "limit"},
		"a limit and a value": {one, configMapOf(`data: {limit: "2", size: "6"}`), locks, "size"},
		"a limit that is read": {
			one, two, workflowOf(limited, "env: [{name: N, valueFrom: {configMapKeyRef: {name: c, key: limit}}}]"), "limit",
		},
		"a limit beside what is read": {
			one, two, workflowOf(limited, "env: [{name: N, valueFrom: {configMapKeyRef: {name: c, key: size}}}]"), "",
		},
		"a limit in envFrom":     {one, two, workflowOf(limited, "envFrom: [{configMapRef: {name: c}}]"), "limit"},
		"a limit in a volume":    {one, two, workflowOf(limited+", volumes: [{name: v, configMap: {name: c}}]", ""), "limit"},
		"a limit not stored":     {configMapOf(`data: {size: "5"}`), one, locks, "limit"},
		"a limit only stored":    {one, configMapOf(`data: {size: "5"}`), locks, ""},
		"keys on either side":    {configMapOf(`data: {a: ""}`), configMapOf(`data: {b: ""}`), plain, "a, b"},
		"binary data":            {configMapOf("binaryData: {b: YQ==}"), configMapOf("binaryData: {b: Yg==}"), plain, "b"},
		"a label":                {one, strings.Replace(one, "name: c", "name: c, labels: {team: a}", 1), plain, ""},
		"a label of Argo's":      {configMapOf(""), fmt.Sprintf(cache, ""), plain, "workflows.argoproj.io/configmap-type"},
		"a cache that has grown": {fmt.Sprintf(cache, "data: {k: new, l: new}"), fmt.Sprintf(cache, "data: {k: old}"), workflowOf("memoize: {key: k, cache: {configMap: {name: c}}}", ""), ""},
		"a Secret":               {fmt.Sprintf(secret, "stringData: {p: hidden1}"), fmt.Sprintf(secret, "stringData: {p: hidden2}"), plain, "p"},
		"a Secret's other key":   {fmt.Sprintf(secret, "stringData: {p: hidden, q: hidden}"), fmt.Sprintf(secret, "stringData: {p: hidden}"), plain, "q"},
		"a Secret respelt":       {fmt.Sprintf(secret, "stringData: {p: a}"), fmt.Sprintf(secret, "data: {p: YQ==}"), plain, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			decode[api.ApplyResult](t, s.do("POST /v1/apply", c.stored), http.StatusOK)
			file := fileOf("{kind: ConfigMap, metadata: {name: new}}", c.given, c.workflow)
			decode[api.LintResult](t, s.do("POST /v1/lint", file), http.StatusOK)
			if c.differsIn != "" {
				for _, route := range []string{"POST /v1/lint?submit", "POST /v1/workflows"} {
					refusal := s.do(route, file)
					expectError(t, refusal, http.StatusConflict, msg.CodeConflict, "default/c differs from the file's in "+c.differsIn+". ")
					if body := refusal.Body.String(); !strings.Contains(body, "--apply") || strings.Contains(body, "hidden") {
						t.Errorf("%s says %s", route, body)
					}
				}
				if s.workflows(t) != 1 || s.do("GET /v1/configmap/new", "").Code != http.StatusNotFound {
					t.Error("the refusal left something behind")
				}
				decode[api.Workflow](t, s.do("POST /v1/workflows?apply", file), http.StatusOK)
			}
			decode[api.LintResult](t, s.do("POST /v1/lint?submit", file), http.StatusOK)
			decode[api.Workflow](t, s.do("POST /v1/workflows", file), http.StatusOK)
		})
	}
}

func TestApplyKeepsWhatItsFileDidNotChange(t *testing.T) {
	s := newSite(t)
	apply := func(file, change, limit string, notes int) {
		t.Helper()
		result := decode[api.ApplyResult](t, s.do("POST /v1/apply", file), http.StatusOK)
		stored := decode[api.ConfigMap](t, s.do("GET /v1/configmap/c", ""), http.StatusOK)
		if result.Objects[0].Change != change || len(result.Warnings) != notes || stored.Data["limit"] != limit {
			t.Errorf("%s gives %+v, and leaves %v", file, result, stored.Data)
		}
	}
	set := func(limit string) {
		decode[api.Lock](t, s.do("PUT /v1/lock/limit", `{"limit": `+limit+`}`), http.StatusOK)
	}
	apply(configMapOf(`data: {limit: "2"}`), api.ChangeCreated, "2", 0)
	set("5")
	set("0")
	apply(configMapOf(`data: {limit: "2"}`), api.ChangeUnchanged, "0", 1)
	apply(configMapOf(`data: {limit: "2", more: x}`), api.ChangeUpdated, "0", 1)
	apply(configMapOf(`data: {limit: "3"}`), api.ChangeUpdated, "3", 0)
	set("4")
	apply(configMapOf(`data: {limit: "4"}`), api.ChangeUnchanged, "4", 0)
	apply(configMapOf(`data: {limit: "3"}`), api.ChangeUpdated, "3", 0)

	const cache = "{kind: ConfigMap, metadata: {name: c, labels: {workflows.argoproj.io/configmap-type: Cache}}, %s}"
	apply(fmt.Sprintf(cache, "data: {limit: remembered}"), api.ChangeUpdated, "remembered", 0)
	apply(fmt.Sprintf(cache, ""), api.ChangeUnchanged, "remembered", 0)
}

func TestApplySkipsWorkflowsUnread(t *testing.T) {
	s := newSite(t)
	const unfit = "{metadata: {name: x}, spec: {arguments: {parameters: [{name: needed}]}}}"
	result := decode[api.ApplyResult](t, s.do("POST /v1/apply", fileOf(configMapOf(""), unfit)), http.StatusOK)
	if len(result.Objects) != 1 || len(result.Warnings) != 1 || result.Warnings[0].Line != 3 || s.workflows(t) != 1 {
		t.Errorf("got %+v", result)
	}
	expectError(t, s.do("POST /v1/apply", unfit), http.StatusBadRequest, msg.CodeInvalid, "nothing to apply")
}

func TestAWorkflowRunsUnderTheDefaultsOfItsFile(t *testing.T) {
	s := newSite(t)
	for _, c := range [][3]string{{"", "data: {workflowDefaults: 'spec: {priority: 7}'}", "7"}, {"?apply", "data: {workflowDefaults: 'spec: {priority: 8}'}", "8"}, {"?apply", "", "0"}} {
		file := fileOf("{kind: ConfigMap, metadata: {name: settings, namespace: weir-system}, "+c[1]+"}", workflowOf("", ""))
		decode[api.Workflow](t, s.do("POST /v1/workflows"+c[0], file), http.StatusOK)
		if newest := decode[[]api.WorkflowSummary](t, s.do("GET /v1/workflows", ""), http.StatusOK)[0]; fmt.Sprint(newest.Priority) != c[2] {
			t.Errorf("with %q the priority is %d", c[1], newest.Priority)
		}
	}
	faulty := fileOf("{kind: ConfigMap, metadata: {name: settings, namespace: weir-system}, data: {workflowDefaults: 'spec: {argumnts: {}}'}}",
		workflowOf("", `args: ["{{workflow.parameters.site}}"]`))
	expectError(t, s.do("POST /v1/workflows?apply", faulty), http.StatusBadRequest, msg.CodeInvalid, "workflowDefaults, line 1")
}
