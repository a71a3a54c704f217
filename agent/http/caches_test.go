package http

import (
	"fmt"
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/structs/limits"
)

// seedCache applies one entry of a third of a page to a cache, which must then have so many entries.
func (s *site) seedCache(t *testing.T, name, key string, entries int) (text string) {
	text = "{" + key + strings.Repeat(" ", limits.ConfigMapBytes.Max/3-16) + "}"
	file := fmt.Sprintf(`{"kind": "ConfigMap", "metadata": {"name": %q, "labels": {"workflows.argoproj.io/configmap-type": "Cache"}}, "data": {%q: %q}}`, name, key, text)
	decode[api.ApplyResult](t, s.do("POST /v1/apply", file), http.StatusOK)
	if got := decode[api.ConfigMap](t, s.do("GET /v1/configmap/"+name, ""), http.StatusOK).Status; got == nil || got.Entries != entries {
		t.Fatalf("after the entry %s, the cache is %+v", key, got)
	}
	return text
}

func TestALargeCacheIsReadInPagesThatCanBeAppliedAgain(t *testing.T) {
	s := newSite(t)
	want, got := map[string]string{}, map[string]string{}
	for i, key := range []string{"a", "a-b", "ab", "b"} {
		want[key] = s.seedCache(t, "cache", key, i+1)
	}
	after := ""
	for _, next := range []string{"ab", ""} {
		reply := s.do("GET /v1/configmap/cache?after="+after, "")
		if applied := decode[api.ApplyResult](t, s.do("POST /v1/apply", reply.Body.String()), http.StatusOK); applied.Objects[0].Change != "unchanged" {
			t.Errorf("applying the page after %q gave %+v", after, applied)
		}
		page := decode[api.ConfigMap](t, reply, http.StatusOK)
		maps.Copy(got, page.Data)
		after = page.Status.Next
		if after != next {
			t.Fatalf("the next page is after %q, want %q", after, next)
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("the pages have %d entries, or other texts", len(got))
	}
}

func TestTheEntriesOfCachesCountTowardsAPageOfConfigMaps(t *testing.T) {
	limittest.Lower(t, &limits.PageBytes, limits.ConfigMapBytes.Max*3/4)
	s := newSite(t)
	for _, name := range []string{"x0", "x1", "x2"} {
		s.seedCache(t, name, "k", 1)
	}
	reply := s.do("GET /v1/configmaps", "")
	next := reply.Header().Get("X-Weir-Next")
	first := decode[[]api.ConfigMap](t, reply, http.StatusOK)
	rest := decode[[]api.ConfigMap](t, s.do("GET /v1/configmaps?after="+next, ""), http.StatusOK)
	if last := first[len(first)-1]; last.Metadata.Name != "x1" || last.Data["k"] == "" || len(rest) != 1 {
		t.Errorf("the first page ends with %s, and the second has %d", last.Metadata.Name, len(rest))
	}
}
