package http

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// The holders of tokens, from the least trusted in the namespace "default" to the most.
const (
	nobody    = "nobody"
	stranger  = "stranger"
	reader    = "reader"
	submitter = "submitter"
	admin     = "admin"
	operator  = "operator"
	// watcher reads every namespace, so it ranks as a reader but for the metrics.
	watcher = "watcher"
	// scraper reads the metrics, and nothing else.
	scraper = "scraper"
)

var ranks = []string{nobody, stranger, reader, submitter, admin, operator}

// leastHolder is the least trusted caller that each kind of access admits.
var leastHolder = map[Access]string{
	NeedsNothing: nobody, NeedsAnyRead: stranger, NeedsRead: reader, NeedsSubmit: submitter, NeedsAdmin: admin, NeedsOperator: operator, NeedsMetrics: scraper,
	NeedsReadAll: watcher,
}

// bodies are those that a route must get before it looks at rights.
var bodies = map[string]string{
	"POST /v1/workflows": servertest.FanOut("generateName: w-", 1),
	"POST /v1/jobs":      servertest.Job("job", 1),
	"POST /v1/apply":     servertest.ConfigMap("w", "2"),
	"POST /v1/lint":      servertest.FanOut("name: w", 1),
	"PUT /v1/lock/w":     `{"limit": 1}`,
}

// guardedSite has a token for each holder.
type guardedSite struct {
	*site
	secrets map[string]string
}

func newGuardedSite(t *testing.T) guardedSite {
	s := guardedSite{newSite(t), map[string]string{}}
	s.hasLogs()
	s.secrets[operator] = decode[api.Token](t, s.do("POST /v1/acl/bootstrap", ""), http.StatusOK).Secret
	for name, rights := range map[string]string{
		stranger: `"other": "admin"`, reader: `"default": "read"`, submitter: `"default": "submit"`, admin: `"default": "admin"`, watcher: `"*": "read"`,
		scraper: `"*": "metrics"`,
	} {
		made := s.as(operator, "POST /v1/acl/tokens", fmt.Sprintf(`{"name": %q, "rights": {%s}}`, name, rights))
		s.secrets[name] = decode[api.Token](t, made, http.StatusOK).Secret
	}
	return s
}

func (s guardedSite) as(holder, line, body string) *httptest.ResponseRecorder {
	return s.do(line, body, "Authorization", "Bearer "+s.secrets[holder])
}

// A route's Needs only describes it, and the rules in package rpc decide. This calls every route with every token, to see that the two agree.
// The golden file of routes has each Needs too, so the two cannot be loosened together unnoticed.
func TestEveryRouteHasARule(t *testing.T) {
	s := newGuardedSite(t)
	s.secrets["forger"] = strings.Repeat("A", 26)
	for _, r := range routes() {
		line := r.line("w")
		needed := leastHolder[r.Needs]
		if needed == "" {
			t.Errorf("%s has no rule", line)
			continue
		}
		for _, holder := range append([]string{"forger", watcher, scraper}, ranks...) {
			rank := max(0, slices.Index(ranks, strings.Replace(holder, watcher, reader, 1)))
			allowed := rank >= slices.Index(ranks, needed)
			if needed == scraper {
				allowed = holder == scraper || holder == watcher || holder == operator
			}
			if needed == watcher {
				allowed = holder == watcher || holder == operator
			}
			want := http.StatusForbidden
			if rank == 0 && holder != scraper {
				want = http.StatusUnauthorized
			}
			for _, query := range []string{"?seconds=1", "?seconds=1&stale"} {
				got := s.as(holder, line+query, bodies[line])
				refused := got.Code == http.StatusUnauthorized || got.Code == http.StatusForbidden
				if allowed && refused || !allowed && got.Code != want {
					t.Errorf("%s%s as %s: %d %.200s", line, query, holder, got.Code, got.Body)
				}
			}
		}
	}
}

func TestATokenForMetricsReadsNothingElse(t *testing.T) {
	s := newGuardedSite(t)
	paths := []string{
		"/api/v1/version", "/api/v1/info", "/api/v1/userinfo", "/api/v1/workflows/", "/api/v1/workflow-events/", "/api/v1/stream/events/",
		"/api/v1/cluster-workflow-templates", "/api/v1/archived-workflows", "/api/v1/archived-workflows-label-keys",
	}
	for _, list := range []string{"workflows", "archive", "locks", "configmaps", "secrets", "templates", "crons", "claims", "keyed-artifacts", "allocations"} {
		paths = append(paths, "/v1/"+list+"?namespace=*")
	}
	for _, path := range paths {
		if got := s.as(scraper, "GET "+path, ""); got.Code != http.StatusForbidden {
			t.Errorf("%s: %d %.200s", path, got.Code, got.Body)
		}
	}
}

func secretFile(metadata string) string {
	return "kind: Secret\nmetadata: {" + metadata + "}\nstringData: {password: hunter2}\n"
}

func TestListsOfAllNamespacesHoldOnlyWhatMayBeRead(t *testing.T) {
	s := newGuardedSite(t)
	for _, name := range []string{"old", "new"} {
		s.End(s.Live()...)
		s.End(s.Live()...)
		s.Collect()
		for _, namespace := range []string{"default", "other"} {
			decode[api.Lock](t, s.as(operator, "PUT /v1/lock/pool?namespace="+namespace, `{"limit": 1}`), http.StatusOK)
			file := secretFile("name: s") + "---\n" + servertest.ConfigMap("c", "1") + "---" + servertest.Locking("name: "+name, 1)
			decode[api.Workflow](t, s.as(operator, "POST /v1/workflows?namespace="+namespace, file), http.StatusOK)
		}
	}
	for _, list := range []string{"workflows", "archive", "locks", "configmaps", "secrets", "allocations"} {
		for holder, want := range map[string][2]bool{reader: {true, false}, stranger: {false, true}, watcher: {true, true}} {
			got := s.as(holder, "GET /v1/"+list+"?namespace=*", "").Body.String()
			if [2]bool{strings.Contains(got, `"default`), strings.Contains(got, `"other`)} != want {
				t.Errorf("%s as %s: %s", list, holder, got)
			}
		}
	}
}

func TestARequestCannotReachIntoAnotherNamespace(t *testing.T) {
	s := newGuardedSite(t)
	for _, request := range [][2]string{
		{"POST /v1/workflows", servertest.FanOut("name: x, namespace: other", 1)},
		{"POST /v1/workflows", secretFile("name: x, namespace: other") + "---" + servertest.FanOut("name: x", 1)},
		{"POST /v1/apply?createOnly", secretFile("name: x, namespace: other")},
		{"POST /v1/apply", "kind: ConfigMap\nmetadata: {name: x, namespace: other}\n"},
		{"PUT /v1/lock/other/Database/pool", `{"limit": 0}`},
		{"DELETE /v1/lock/other/Database/pool", ""},
	} {
		expectError(t, s.as(admin, request[0], request[1]), http.StatusForbidden, msg.CodeForbidden, "in namespace other")
	}
	for _, file := range []string{
		"kind: ClusterWorkflowTemplate\nmetadata: {name: x}\nspec: {templates: [{name: t, container: {command: [a]}}]}\n",
		"kind: ConfigMap\nmetadata: {name: settings, namespace: weir-system}\n",
	} {
		expectError(t, s.as(admin, "POST /v1/apply?createOnly", file), http.StatusForbidden, msg.CodeForbidden, "every namespace")
	}
	decode[api.Workflow](t, s.as(stranger, "POST /v1/workflows", servertest.FanOut("name: x, namespace: other", 1)), http.StatusOK)
	decode[api.ApplyResult](t, s.as(submitter, "POST /v1/apply?createOnly", secretFile("name: x")), http.StatusOK)

	// No route names an allocation, but an agent could.
	a := s.Live()[0]
	for holder, lines := range map[string]int{reader: 1, stranger: 0} {
		ctx := transport.WithOrigin(t.Context(), transport.Origin{User: &transport.User{Token: s.secrets[holder]}})
		reply, err := transport.AllocationLogs.Call(ctx, s.Methods(), &msg.StepLogsRequest{
			Namespace: map[string]string{reader: "default", stranger: "other"}[holder], Workflow: a.Workflow, Step: a.Step,
			Part: msg.LogsRequest{Node: a.Node, Allocation: a.ID},
		})
		if err != nil || len(reply.Lines) != lines {
			t.Errorf("the %s got %+v, %v", holder, reply, err)
		}
	}
}

func TestNoReadShowsASecret(t *testing.T) {
	s := newGuardedSite(t)
	s.Delete("w")
	s.End(s.Live()...)
	file := secretFile("name: w") + `---
metadata: {name: w}
spec:
  entrypoint: main
  templates:
    - name: main
      container: {command: [echo, $(P)], env: [{name: P, valueFrom: {secretKeyRef: {name: w, key: password}}}]}
`
	all := s.as(submitter, "POST /v1/workflows", file).Body.String()
	if live := s.Live(); len(live) != 1 || !slices.Contains(live[0].Task.Env, "P=hunter2") {
		t.Fatalf("the task lacks its secret: %+v, %s", live, all)
	}
	for _, r := range routes() {
		if r.Method == http.MethodGet && strings.HasPrefix(r.Path, "/v1/") && r.Path != "/v1/operator/snapshot" {
			all += s.as(operator, r.line("w"), "").Body.String()
		}
	}
	for _, secret := range []string{"hunter2", "aHVudGVyMg", s.secrets[reader], structs.HashSecret(s.secrets[reader])} {
		if strings.Contains(all, secret) || !strings.Contains(all, `"keys":["password"]`) {
			t.Errorf("%s shows, or the Secret's keys do not, in %s", secret, all)
		}
	}
}

func TestRevocationAndExpiryReachAParkedQuery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newGuardedSite(t)
		s.secrets["brief"] = decode[api.Token](t, s.as(operator, "POST /v1/acl/tokens", `{"name": "brief", "rights": {"*": "read"}, "ttl": "1m"}`), http.StatusOK).Secret
		index := indexOf(s.as("brief", "GET /v1/configmap/w", ""))
		go func() {
			<-time.After(2 * time.Minute)
			s.as(operator, "DELETE /v1/acl/token/reader", "")
			s.as(operator, "POST /v1/apply", servertest.ConfigMap("w", "news"))
		}()
		revoked := make(chan *httptest.ResponseRecorder)
		go func() { revoked <- s.as(reader, "GET /v1/configmap/w?index="+index, "") }()
		expectError(t, s.as("brief", "GET /v1/configmap/w?index="+index, ""), http.StatusUnauthorized, msg.CodeUnauthorized, "expired")
		expectError(t, <-revoked, http.StatusUnauthorized, msg.CodeUnauthorized, "revoked")
	})
}

func TestTokensAreChecked(t *testing.T) {
	s := newGuardedSite(t)
	for body, text := range map[string]string{
		`{"rights": {"*": "read"}}`:                              "needs a name",
		`{"name": "a"}`:                                          "needs read, submit or admin",
		`{"name": "a", "rights": {"*": "write"}}`:                "not a right",
		`{"name": "a", "rights": {"a": "metrics"}}`:              "given on *",
		`{"name": "a", "rights": {"A B": "read"}}`:               "namespace",
		`{"name": "a", "rights": {"*": "read"}, "ttl": "soon"}`:  "duration",
		`{"name": "a", "rights": {"*": "read"}, "secret": "pw"}`: "random",
	} {
		expectError(t, s.as(operator, "POST /v1/acl/tokens", body), http.StatusBadRequest, msg.CodeInvalid, text)
	}
	expectError(t, s.as(operator, "POST /v1/acl/tokens", `{"name": "reader", "rights": {"*": "read"}}`), http.StatusConflict, msg.CodeAlreadyExists, "reader")
	expectError(t, s.as(operator, "DELETE /v1/acl/token/bootstrap", ""), http.StatusConflict, msg.CodeConflict, "last token")
	expectError(t, s.do("POST /v1/acl/bootstrap", ""), http.StatusConflict, msg.CodeConflict, "already")
}

func TestAnAgentThatNeedsTokensServesNobodyBeforeTheFirst(t *testing.T) {
	s := newSite(t)
	s.config.NeedsToken = true
	expectError(t, s.do("GET /v1/workflows", ""), http.StatusUnauthorized, msg.CodeUnauthorized, "acl bootstrap")
}

func TestOnASecuredClusterBootstrapNeedsTheServerOrItsKey(t *testing.T) {
	dir := t.TempDir()
	config, err := servertest.Config(t), certs.Init(dir, certs.Order{Validity: time.Hour})
	if err == nil {
		config.Keys, err = certs.Load(filepath.Join(dir, certs.ServerDir), true)
	}
	if err != nil {
		t.Fatal(err)
	}
	c := servertest.Start(t, config)
	s := &site{c, Config{Servers: c.Methods(), Logger: config.Logger}}
	expectError(t, s.do("POST /v1/acl/bootstrap", ""), http.StatusForbidden, msg.CodeForbidden, "on a server")

	own := httptest.NewServer(newHandler(s.config))
	defer own.Close()
	client, _ := api.New(api.Config{Addresses: []string{own.URL}})
	if proxied, err := client.Do(t.Context(), http.MethodPost, "/v1/acl/bootstrap", http.Header{"X-Forwarded-For": {"192.0.2.1"}}, nil); err != nil ||
		proxied.Body.Close() != nil || proxied.StatusCode != http.StatusForbidden {
		t.Fatalf("through a proxy: %v, %v", proxied, err)
	}
	lost, err := client.BootstrapToken(t.Context(), api.BootstrapOptions{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := client.BootstrapToken(t.Context(), api.BootstrapOptions{GossipKey: []byte("guess")}); api.CodeOf(err) != api.CodeForbidden {
		t.Errorf("another key gave %v", err)
	}
	found, err := client.BootstrapToken(t.Context(), api.BootstrapOptions{GossipKey: config.Keys.Gossip})
	if err != nil {
		t.Fatal(err)
	}
	for secret, want := range map[string]int{lost.Secret: http.StatusUnauthorized, found.Secret: http.StatusOK} {
		if got := s.do("GET /v1/acl/self", "", "Authorization", "Bearer "+secret); got.Code != want {
			t.Errorf("got %d %s, want %d", got.Code, got.Body, want)
		}
	}
}
