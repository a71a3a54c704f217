package workload

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

// smallPage makes most filtered lists take several pages.
const smallPage = 7

var allKinds = append(slices.Clone(kinds), bulky, handing)

func kindOf(workflow api.WorkflowSummary) workflowKind {
	return allKinds[slices.IndexFunc(allKinds, func(k workflowKind) bool { return k.name == workflow.Labels["kind"] })]
}

// AuditHistory follows Audit or AuditLedger under short retention. It checks where each workflow is kept, that filters find it,
// and its values, artifacts and logs. It kills and restarts the clients, and ends the test if a promise was broken or went untested.
func (w *Workload) AuditHistory() {
	w.t.Helper()
	workflows := w.workflows()
	archived := w.auditRetention(workflows)
	for _, m := range w.cluster.Servers {
		w.auditFilters(m, false)
		w.auditFilters(m, true)
	}
	for _, workflow := range workflows {
		switch workflow.Labels["kind"] {
		case bulky.name:
			w.auditBallast(workflow)
		case handing.name:
			w.auditArtifacts(workflow)
		}
	}
	logs := w.auditLogs(workflows)
	if w.t.Failed() {
		w.t.FailNow()
	}
	w.t.Logf("%s has its history: %d workflows, of which the archive has %d; the logs of %v", w.name, len(workflows), archived, logs)
}

// awaitRetention waits until the short TTLs are over, and the list is within the servers' -retention-count.
func (w *Workload) awaitRetention() {
	w.t.Helper()
	w.cluster.AdvanceClocks()
	w.cluster.Await("retention has archived what it should", func(ctx context.Context) error {
		listed, err := list(ctx, w.cluster.API, api.WorkflowListOptions{})
		byTTL := map[time.Duration]int{}
		for _, workflow := range listed {
			byTTL[kindOf(workflow).ttl]++
		}
		if byTTL[shortTTL] > 0 || byTTL[0] > testcluster.RetentionCount {
			return fmt.Errorf("the list has these numbers of workflows, by TTL: %v", byTTL)
		}
		return err
	})
}

// auditRetention requires that both the count and the short TTL have archived workflows, and none of the long TTL. It returns how many are archived.
func (w *Workload) auditRetention(workflows []stored) (archived int) {
	w.t.Helper()
	byTTL := map[time.Duration]int{}
	for _, workflow := range workflows {
		if workflow.archived {
			byTTL[kindOf(workflow.WorkflowSummary).ttl]++
		}
	}
	if byTTL[0] == 0 || byTTL[shortTTL] == 0 || byTTL[longTTL] > 0 {
		w.t.Errorf("the archive has these numbers of workflows, by TTL: %v", byTTL)
	}
	return byTTL[0] + byTTL[shortTTL]
}

// auditFilters requires that each filter, which reads the indexes on one server's own disk, agrees with the leader's plain list.
func (w *Workload) auditFilters(m *testcluster.Member, archived bool) {
	w.t.Helper()
	type summary = api.WorkflowSummary
	all := w.mustList(w.cluster.API, api.WorkflowListOptions{Archived: archived})
	if len(all) == 0 {
		w.t.Fatalf("there is nothing to filter; archived: %t", archived)
	}
	one, prefix := all[len(all)/2], w.name+"-fan-"
	for _, filter := range []struct {
		options api.WorkflowListOptions
		matches func(summary) bool
	}{
		{api.WorkflowListOptions{}, func(summary) bool { return true }},
		{api.WorkflowListOptions{Phases: []api.Phase{api.Failed}}, func(s summary) bool { return s.Phase == api.Failed }},
		{api.WorkflowListOptions{Selector: "kind=" + one.Labels["kind"]}, func(s summary) bool { return s.Labels["kind"] == one.Labels["kind"] }},
		{api.WorkflowListOptions{Name: one.Name}, func(s summary) bool { return s.Name == one.Name }},
		{api.WorkflowListOptions{UID: one.UID}, func(s summary) bool { return s.UID == one.UID }},
		{api.WorkflowListOptions{Prefix: prefix}, func(s summary) bool { return strings.HasPrefix(s.Name, prefix) }},
		{api.WorkflowListOptions{Contains: "1-"}, func(s summary) bool { return strings.Contains(s.Name, "1-") }},
		{api.WorkflowListOptions{Created: api.Period{Until: one.CreatedAt}}, func(s summary) bool { return s.CreatedAt.Before(one.CreatedAt) }},
		{
			api.WorkflowListOptions{Phases: []api.Phase{api.Succeeded}, Finished: api.Period{Since: one.FinishedAt}},
			func(s summary) bool { return s.Phase == api.Succeeded && !s.FinishedAt.Before(one.FinishedAt) },
		},
	} {
		options := filter.options
		options.Archived, options.Stale, options.Limit = archived, true, smallPage
		got, want := w.mustList(m.API, options), slices.DeleteFunc(slices.Clone(all), func(s summary) bool { return !filter.matches(s) })
		if !slices.EqualFunc(got, want, func(a, b summary) bool { return a.UID == b.UID }) {
			w.t.Errorf("%s lists %d workflows, which are not the %d that match %+v", m, len(got), len(want), options)
		}
	}
}

// auditBallast requires that a workflow still has its parameter, in the spec and in the step that took it.
func (w *Workload) auditBallast(workflow stored) {
	w.t.Helper()
	var whole *api.Workflow
	w.cluster.Await("a workflow is read", func(ctx context.Context) (err error) {
		whole, _, err = w.cluster.API.Workflow(ctx, workflow.Name, api.WorkflowOptions{Archived: workflow.archived})
		return err
	})
	ballast, inputs := ballastOf(workflow.submission(), bulky.ballast), whole.Status.Nodes[workflow.Name].Inputs
	if !strings.Contains(string(whole.Spec), ballast) || inputs == nil || !slices.Equal(inputs.Parameters, []api.Parameter{{Name: "ballast", Value: ballast}}) {
		w.t.Errorf("%s has lost its parameter", workflow.Name)
	}
}
