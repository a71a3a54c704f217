package http

import (
	"net/http"
	"net/url"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/msg"
)

func TestLintStoresNothing(t *testing.T) {
	s := newSite(t)
	if got := decode[api.LintResult](t, s.do("POST /v1/lint", servertest.FanOut("name: p", 1)), http.StatusOK); got.Warnings == nil {
		t.Error("the warnings are no list")
	}
	expectError(t, s.do("GET /v1/workflow/p", ""), http.StatusNotFound, msg.CodeNotFound, "")
	refusal := decode[api.Error](t, s.do("POST /v1/lint?file=f.yaml", "metadata: {name: p}\nspec: {entrypoint: none}"), http.StatusBadRequest)
	if len(refusal.Faults) == 0 || refusal.Faults[0].File != "f.yaml" || refusal.Faults[0].Line != 2 {
		t.Errorf("the refusal is %+v", refusal)
	}
}

func TestAListFindsPartOfANameAndShowsSuspension(t *testing.T) {
	s := newSite(t)
	s.Submit(servertest.FanOut("name: a-nightly-b", 1))
	decode[api.Workflow](t, s.do("POST /v1/workflow/a-nightly-b/suspend", ""), http.StatusOK)
	if got := decode[[]api.WorkflowSummary](t, s.do("GET /v1/workflows?contains=night", ""), http.StatusOK); len(got) != 1 || !got[0].Suspended {
		t.Errorf("the list is %+v", got)
	}
}

func TestALockListsItsWholeQueue(t *testing.T) {
	s := emptySite(t)
	decode[api.Lock](t, s.do("PUT /v1/lock/pool", `{"limit": 1}`), http.StatusOK)
	s.Submit(servertest.Locking("name: p", 30))
	for target, waiters := range map[string]int{"pool": 29, "Database/pool?limit=5": 5, "default/Database/pool?namespace=other": 29} {
		lock := decode[api.Lock](t, s.do("GET /v1/lock/"+target, ""), http.StatusOK)
		if lock.Waiting != 29 || len(lock.Waiters) != waiters || s.detail(t, lock.Waiters[3].Seq).Wait.Place != 4 {
			t.Errorf("%s is %+v", target, lock)
		}
	}
	expectError(t, s.do("GET /v1/lock/ool", ""), http.StatusNotFound, msg.CodeNotFound, "ool")
}

func TestTheListOfServersWaitsWhileItIsUnchanged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		tag := s.do("GET /v1/servers", "").Header().Get("ETag")
		s.Submit(servertest.FanOut("name: p", 1))
		for given, want := range map[string]time.Duration{tag: 3 * time.Second, "other": 0} {
			start := time.Now()
			got := s.do("GET /v1/servers?wait=3s&unchanged="+url.QueryEscape(given), "")
			if len(decode[[]api.Server](t, got, http.StatusOK)) != 1 || got.Header().Get("ETag") != tag || time.Since(start) != want {
				t.Errorf("with %s, the tag is %s after %s", given, got.Header().Get("ETag"), time.Since(start))
			}
		}
	})
	leader := api.Server{Name: "a", Role: api.RoleLeader, Healthy: true}
	if etagOf([]api.Server{leader}) == etagOf([]api.Server{{Name: "a", Role: api.RoleVoter, Healthy: true}}) {
		t.Error("a change of leader keeps the tag")
	}
}
