package http

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs/msg"
)

func TestAnArchivedWorkflowReadsAsItDidBefore(t *testing.T) {
	s := newSite(t)
	header, _ := s.Finish("w", s.End)
	before := map[string]string{}
	for _, part := range []string{"/steps", "/steps?fold=2", "/step/2", "/graph", "/allocations", "/artifacts"} {
		before[part] = s.do("GET /v1/workflow/w"+part, "").Body.String()
	}
	s.Collect()

	for _, key := range []string{"w", header.UID} {
		for part, want := range before {
			if got := s.do("GET /v1/archive/"+key+part, ""); got.Code != http.StatusOK || got.Body.String() != want {
				t.Errorf("%s%s gave %s, want %s", key, part, got.Body, want)
			}
		}
		why := decode[api.Why](t, s.do("GET /v1/archive/"+key+"/why", ""), http.StatusOK)
		if why.Phase != api.Succeeded || fmt.Sprint(why.Notes) != "[it is in the archive]" {
			t.Errorf("got %+v", why)
		}
	}
}

func TestOutsideTheArchiveARefusalPointsToIt(t *testing.T) {
	s := newSite(t)
	header, _ := s.Finish("w", s.End)
	s.Collect()
	for _, part := range []string{"", "/why", "/steps", "/step/2", "/graph", "/artifacts"} {
		got := s.do("GET /v1/workflow/w"+part, "")
		expectError(t, got, http.StatusNotFound, msg.CodeNotFound, "it is in the archive, at /v1/archive/"+header.UID)
		if indexOf(got) == "" {
			t.Errorf("%s has no index to wait on", part)
		}
	}
	for _, line := range []string{"DELETE /v1/workflow/w", "POST /v1/workflow/w/stop", "POST /v1/workflow/w/resume"} {
		expectError(t, s.do(line, ""), http.StatusNotFound, msg.CodeNotFound, "is in the archive, with the UID "+header.UID)
	}
	decode[api.Workflow](t, s.do("GET /v1/archive/w", ""), http.StatusOK)
	if got := s.do("GET /v1/workflow/w?namespace=other", ""); strings.Contains(got.Body.String(), "archive") {
		t.Errorf("another namespace learns %s", got.Body)
	}
}

func TestBothListsTakeEveryFilter(t *testing.T) { synctest.Test(t, testFilters) }

func testFilters(t *testing.T) {
	s := emptySite(t)
	const body = "{entrypoint: t, templates: [{name: t, suspend: {}}]}"
	for _, kind := range []string{"WorkflowTemplate", "ClusterWorkflowTemplate"} {
		decode[api.ApplyResult](t, s.do("POST /v1/apply", fmt.Sprintf("kind: %s\nmetadata: {name: etl}\nspec: %s", kind, body)), http.StatusOK)
	}
	decode[api.ApplyResult](t, s.do("POST /v1/apply",
		"kind: CronWorkflow\nmetadata: {name: nightly}\nspec: {schedules: ['0 0 1 6 *'], workflowSpec: {workflowTemplateRef: {name: etl}}}"), http.StatusOK)
	// One workflow is created each minute, and then one is stopped each minute.
	minute := func(n int) string { return fmt.Sprintf("2000-01-01T00:%02d:00Z", n) }
	uid := s.Submit("metadata: {name: own, labels: {team: a, workflows.argoproj.io/workflow-template: stale}}\nspec: {workflowTemplateRef: {name: etl}}").UID
	time.Sleep(time.Minute)
	s.Submit("metadata: {name: own-shared}\nspec: {workflowTemplateRef: {name: etl, clusterScope: true}}")
	time.Sleep(time.Minute)
	s.Submit("metadata: {name: plain}\nspec: " + body)
	time.Sleep(time.Minute)
	decode[api.Workflow](t, s.do("POST /api/v1/workflows/default/submit", `{"resourceKind": "cronwf", "resourceName": "nightly", "submitOptions": {"name": "fired"}}`), http.StatusOK)
	for _, name := range []string{"fired", "plain", "own-shared", "own"} {
		time.Sleep(time.Minute)
		s.do("POST /v1/workflow/"+name+"/stop", "")
	}

	for _, list := range []string{"/v1/workflows?", "/v1/archive?"} {
		for query, want := range map[string]string{
			"name=own":                                              "own",
			"prefix=own":                                            "own-shared own",
			"uid=" + uid:                                            "own",
			"template=etl":                                          "fired own",
			"template=etl&selector=":                                "fired own",
			"template=etl&selector=team%3Da":                        "own",
			"template=etl&phase=Succeeded":                          "",
			"template=stale":                                        "",
			"template=cluster-template/etl":                         "own-shared",
			"template=cron/nightly":                                 "fired",
			"since=" + minute(1) + "&until=" + minute(3):            "plain own-shared",
			"finishedSince=" + minute(6):                            "own-shared own",
			"finishedUntil=" + minute(6):                            "fired plain",
			"until=1970-01-01T00:00:00Z":                            "",
			"since=9999-01-01T00:00:00Z":                            "",
			"since=1066-10-14T00:00:00Z&until=9999-01-01T00:00:00Z": "fired plain own-shared own",
		} {
			found := decode[[]api.WorkflowSummary](t, s.do("GET "+list+query, ""), http.StatusOK)
			if got := strings.Join(lists.Map(found, func(w api.WorkflowSummary) string { return w.Name }), " "); got != want {
				t.Errorf("%s%s gave %q, want %q", list, query, got, want)
			}
		}
		for query, fault := range map[string]string{
			"template=job/x": "cron/NAME", "template=a,b": "cron/NAME", "template=cron/": "cron/NAME",
			"finishedSince=today": "?finishedSince= must be a time", "since=" + minute(2) + "&until=" + minute(1): "before it begins",
		} {
			expectError(t, s.do("GET "+list+query, ""), http.StatusBadRequest, msg.CodeInvalid, fault)
		}
		s.Collect()
	}
}
