package argo_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

type list struct {
	Metadata struct {
		ResourceVersion, Continue string
		RemainingItemCount        *int
	}
	Items []api.Workflow
}

func (l list) names() string {
	var names []string
	for _, w := range l.Items {
		names = append(names, w.Metadata.Name)
	}
	return strings.Join(names, " ")
}

func (s *site) stop(names ...string) {
	for _, name := range names {
		servertest.Call(s.Cluster, transport.WorkflowStop, servertest.Object(name))
	}
}

func waiting(metadata string) string {
	return "metadata: {" + metadata + "}\nspec: {entrypoint: t, templates: [{name: t, suspend: {}}]}\n"
}

func TestListsHaveArgosOrderFiltersAndPages(t *testing.T) {
	s := newSite(t)
	for _, name := range []string{"late", "early", "old", "running-1", "running-2"} {
		s.Submit(waiting("name: " + name))
	}
	s.Submit(waiting("name: away, namespace: other"))
	s.stop("old")
	s.Collect()
	s.stop("early", "late")

	const base, field = "/api/v1/workflows/", "?listOptions.fieldSelector="
	for target, want := range map[string]string{
		"default": "running-2 running-1 late early old",
		"":        "away running-2 running-1 late early old",
		"default?listOptions.limit=2&listOptions.continue=1":                                                      "running-1 old", // As in Argo, a page is picked by age.
		"default?listOptions.limit=1e%2B06&createdAfter=2001-01-01T00:00:00Z&finishedBefore=2201-01-01T00:00:00Z": "late early old",
		field + "metadata.namespace==other":                                                                       "away",
		field + "metadata.namespace!=default":                                                                     "away",
		"default" + field + "metadata.namespace=other":                                                            "",
		"default" + field + "metadata.name=running":                                                               "",
		"default" + field + "metadata.name=old,metadata.name=late":                                                "",
		"default" + field + "metadata.name=run&nameFilter=Prefix":                                                 "running-2 running-1",
		"default" + field + "metadata.name=ar&nameFilter=Contains":                                                "early",
		"default" + field + "spec.startedAt<2001-01-01T00:00:00Z":                                                 "",
		"other" + field + "spec.startedAt>2001-01-01T00:00:00Z":                                                   "away",
		"default?listOptions.labelSelector=workflows.argoproj.io/workflow-archiving-status":                       "old",
	} {
		if got := get[list](s, base+target).names(); got != want {
			t.Errorf("%s gave %q, want %q", target, got, want)
		}
	}

	// A workflow that goes between two pages takes no other with it.
	first := get[list](s, base+"default?listOptions.limit=2&listOptions.fieldSelector=ext.showRemainingItemCount=true")
	s.Delete("running-2")
	rest := get[list](s, base+"default?listOptions.continue="+url.QueryEscape(first.Metadata.Continue))
	if *first.Metadata.RemainingItemCount != 3 || rest.names() != "late early old" || rest.Metadata.Continue != "" {
		t.Errorf("after %+v came %q", first.Metadata, rest.names())
	}
}

func TestTheArchiveIsListedWithItsNodesAndLabels(t *testing.T) {
	s := newSite(t)
	s.Submit(waiting("name: old, labels: {tier: gold}"))
	s.Submit(waiting("name: running, labels: {tier: silver, fresh: x}"))
	s.stop("old")
	s.Collect()
	if got := get[list](s, "/api/v1/archived-workflows"); got.names() != "old" || got.Items[0].Status.Nodes["old"].Type != "Suspend" {
		t.Errorf("got %+v", got)
	}
	s.expect(http.StatusOK, "GET /api/v1/archived-workflows-label-keys", "", `{"items":["tier","workflows.argoproj.io/completed",`)
	s.expect(http.StatusOK, "GET /api/v1/archived-workflows-label-values?listOptions.labelSelector=tier", "", `{"items":["gold"]}`)
	s.expect(http.StatusOK, "GET /api/v1/archived-workflows-label-values?listOptions.labelSelector=fresh", "", `{"items":[]}`)
	for selector, want := range map[string]string{"completed!=true": "running", "phase notin (Running)": "old", "completed": "running old", "phase=Other": ""} {
		if got := get[list](s, "/api/v1/workflows/default?listOptions.labelSelector="+url.QueryEscape("workflows.argoproj.io/"+selector)).names(); got != want {
			t.Errorf("%s gave %q, want %q", selector, got, want)
		}
	}
}

func TestAListWithoutALimitIsWholeHoweverHeavy(t *testing.T) {
	testenv.Slow(t)
	s := newSite(t)
	for i := range 5 {
		s.Submit(fmt.Sprintf("metadata: {name: w%d}\nspec: {entrypoint: t, templates: [{name: t, script: {command: [sh], source: %s}}]}", i, strings.Repeat("x", 5<<20)))
	}
	page := servertest.Call(s.Cluster, transport.WorkflowSearch, msg.SearchRequest{ListRequest: msg.ListRequest{Namespace: "default"}, Depth: msg.DepthSpec})
	if got := get[list](s, "/api/v1/workflows/default"); len(page.Items) != 3 || got.names() != "w4 w3 w2 w1 w0" || got.Metadata.Continue != "" {
		t.Errorf("pages of %d gave %q", len(page.Items), got.names())
	}
}

func TestFieldsKeepOrDropPaths(t *testing.T) {
	s := newSite(t)
	s.Submit(waiting("name: w"))
	s.expect(http.StatusOK, "GET /api/v1/workflows/default?fields=items.metadata.name,items.status.phase", "",
		`{"items":[{"metadata":{"name":"w"},"spec":{},"status":{"phase":"Running"}}],"metadata":{"resourceVersion":"`)
	s.expect(http.StatusOK, "GET /api/v1/workflows/default/w?fields=status.nodes.w.type", "", `{"metadata":{},"spec":{},"status":{"nodes":{"w":{"type":"Suspend"}}}}`)
	if w := get[api.Workflow](s, "/api/v1/workflows/default/w?fields=-status.nodes,metadata.labels"); w.Status.Nodes != nil || w.Metadata.Labels != nil || w.Metadata.UID == "" {
		t.Errorf("dropping gave %+v", w)
	}
}
