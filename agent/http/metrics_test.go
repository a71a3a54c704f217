package http

import (
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/metrics/metricstest"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestRequestsAreCountedByRoute(t *testing.T) {
	s := newSite(t)
	s.config.Metrics = metrics.New(metrics.Config{Server: s.Metrics()})
	for _, line := range []string{
		"GET /v1/workflow/w", "GET /v1/workflow/a", "GET /v1/workflow/b", "GET /v1/operator/snapshot",
		"GET /made-up", "GET /v1//unclean", "BREW /v1/workflows",
	} {
		s.do(line, "")
	}
	got := metricstest.Parse(t, s.do("GET /metrics", "").Body.String())
	got.Expect(t, metricstest.Samples{
		`weir_http_requests_total{code="200",method="GET",route="/v1/workflow/{name}"}`:   1,
		`weir_http_requests_total{code="404",method="GET",route="/v1/workflow/{name}"}`:   2,
		`weir_http_requests_total{code="200",method="GET",route="/v1/operator/snapshot"}`: 1,
		`weir_http_requests_total{code="404",method="GET",route="other"}`:                 2,
		`weir_http_requests_total{code="405",method="other",route="/v1/workflows"}`:       1,
		`weir_workflows{namespace="default",phase="Running"}`:                             1,
	})
	if n := got.Count("weir_http_requests_total"); n != 5 {
		t.Errorf("%d series of requests", n)
	}
}

func TestMetricsAndProfilesNeedRightsOnEveryNamespace(t *testing.T) {
	s := newSite(t)
	secret := func(name string) string { return name + strings.Repeat("-", 26) }
	servertest.Call(s.Cluster, transport.TokenBootstrap, msg.BootstrapRequest{Secret: secret("admin")})
	for name, rights := range map[string]structs.Rights{
		"reader": {structs.AllNamespaces: structs.RightRead}, "submitter": {structs.AllNamespaces: structs.RightSubmit}, "team": {"default": structs.RightAdmin},
	} {
		servertest.Call(s.Cluster, transport.TokenCreate, msg.TokenRequest{Name: name, Rights: rights, Secret: secret(name)})
	}
	for token, want := range map[string]struct{ metrics, profiles int }{
		"": {401, 401}, secret("unknown"): {401, 401}, secret("team"): {403, 403},
		secret("reader"): {200, 403}, secret("submitter"): {200, 403}, secret("admin"): {200, 200},
	} {
		for path, status := range map[string]int{"/metrics": want.metrics, "/debug/pprof/": want.profiles, "/debug/pprof/heap": want.profiles} {
			if got := s.do("GET "+path, "", "Authorization", "Bearer "+token).Code; got != status {
				t.Errorf("%s with the token %q: got %d, want %d", path, token, got, status)
			}
		}
	}
}

func TestAClientWithoutServersIsScrapedOnlyWhereNoTokenIsUsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// These are never started, so no server ever answers.
		servers := transport.NewServers(transport.ServersConfig{Logger: hclog.NewNullLogger()})
		s := &site{Cluster: &servertest.Cluster{T: t}, config: Config{
			Servers: servers, Metrics: metrics.New(metrics.Config{Health: servers.Health}), Logger: hclog.NewNullLogger(),
		}}
		metricstest.Parse(t, s.do("GET /metrics", "").Body.String()).Expect(t, metricstest.Samples{"weir_healthy": 0})

		expectError(t, s.do("GET /debug/pprof/heap", ""), http.StatusServiceUnavailable, msg.CodeUnavailable, "")
		expectError(t, s.do("GET /metrics", "", "Authorization", "Bearer any"), http.StatusServiceUnavailable, msg.CodeUnavailable, "no token can be checked")
		expectError(t, s.doAs(otherUser(t), "GET /metrics", "", ""), http.StatusServiceUnavailable, msg.CodeUnavailable, "no token can be checked")
		s.config.NeedsToken = true
		expectError(t, s.do("GET /metrics", ""), http.StatusServiceUnavailable, msg.CodeUnavailable, "no token can be checked")
	})
}
