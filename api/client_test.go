package api_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/testenv"
)

// agent answers requests with its handlers in turn, and with the last from then on.
type agent struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func newAgent(t *testing.T, handlers ...http.HandlerFunc) *agent {
	a := &agent{}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		a.requests = append(a.requests, r)
		handler := handlers[min(len(a.requests), len(handlers))-1]
		a.mu.Unlock()
		_, _ = io.Copy(io.Discard, r.Body) // Only then does the server notice a hang-up.
		handler(w, r)
	}))
	t.Cleanup(a.Close)
	return a
}

// seen returns one aspect of each request so far.
func (a *agent) seen(aspect func(*http.Request) string) (all []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, r := range a.requests {
		all = append(all, aspect(r))
	}
	return all
}

func key(r *http.Request) string    { return r.Header.Get("Idempotency-Key") }
func target(r *http.Request) string { return r.Method + " " + r.RequestURI }

func reply(status int, body string, headers ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		for pair := range slices.Chunk(headers, 2) {
			w.Header().Set(pair[0], pair[1])
		}
		w.WriteHeader(status)
		fmt.Fprint(w, body)
	}
}

func refuse(status int, code string, headers ...string) http.HandlerFunc {
	return reply(status, fmt.Sprintf(`{"code": %q, "message": "no"}`, code), headers...)
}

var (
	workflow    = reply(200, `{"metadata": {"name": "w"}}`)
	unavailable = refuse(503, api.CodeUnavailable)
	unknown     = refuse(504, api.CodeOutcomeUnknown)
	overloaded  = refuse(429, api.CodeOverloaded)
)

func hangUp(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

func closedAddress(t *testing.T) string {
	a := newAgent(t, workflow)
	a.Close()
	return a.URL
}

func newClient(t *testing.T, config api.Config, addresses ...string) *api.Client {
	t.Helper()
	config.Addresses = addresses
	c, err := api.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestAWriteKeepsOneKeyThroughItsRetries(t *testing.T) {
	a := newAgent(t, unavailable, unknown, overloaded, hangUp, workflow)
	c := newClient(t, api.Config{RetryFor: time.Minute}, a.URL)
	for _, options := range []api.WriteOptions{{}, {}, {IdempotencyKey: "mine"}} {
		if w, err := c.Submit(t.Context(), []byte("{}"), api.SubmitOptions{WriteOptions: options}); err != nil || w.Metadata.Name != "w" {
			t.Fatalf("got %v, %v", w, err)
		}
	}
	keys := a.seen(key)
	first, second := keys[0], keys[len(keys)-2]
	equal(t, []string{first, first, first, first, first, second, "mine"}, keys)
	if first == "" || first == second {
		t.Errorf("two calls have the keys %q and %q", first, second)
	}
}

func TestErrorsSayWhetherAnythingWasDone(t *testing.T) {
	type verdict struct {
		Unavailable, Unknown bool
		Code                 string
	}
	cases := map[string]struct {
		// agents answer one try each; nil is an address where nothing listens.
		agents      []http.HandlerFunc
		read, write verdict
	}{
		"nobody listens":     {[]http.HandlerFunc{nil}, verdict{Unavailable: true}, verdict{Unavailable: true}},
		"refused":            {[]http.HandlerFunc{refuse(409, "conflict"), workflow}, verdict{Code: "conflict"}, verdict{Code: "conflict"}},
		"no leader":          {[]http.HandlerFunc{unavailable, nil}, verdict{true, false, "unavailable"}, verdict{true, false, "unavailable"}},
		"overloaded":         {[]http.HandlerFunc{overloaded}, verdict{Code: "overloaded"}, verdict{Code: "overloaded"}},
		"cut off":            {[]http.HandlerFunc{hangUp, nil}, verdict{Unavailable: true}, verdict{Unknown: true}},
		"half an answer":     {[]http.HandlerFunc{reply(200, `{"meta`)}, verdict{Unavailable: true}, verdict{Unknown: true}},
		"doubt outlasts 503": {[]http.HandlerFunc{unknown, unavailable}, verdict{true, false, "unavailable"}, verdict{Unknown: true}},
		"a proxy's 502":      {[]http.HandlerFunc{reply(502, "<html>")}, verdict{Unavailable: true}, verdict{false, true, "outcome_unknown"}},
		"a redirect":         {[]http.HandlerFunc{reply(302, "", "Location", "/")}, verdict{Code: "internal"}, verdict{Code: "internal"}},
	}
	for name, c := range cases {
		t.Run(name, func(t *testing.T) {
			var addresses []string
			for _, handler := range c.agents {
				if handler == nil {
					addresses = append(addresses, closedAddress(t))
				} else {
					addresses = append(addresses, newAgent(t, handler).URL)
				}
			}
			judge := func(err error) verdict {
				return verdict{errors.Is(err, api.ErrUnavailable), errors.Is(err, api.ErrOutcomeUnknown), api.CodeOf(err)}
			}
			client := newClient(t, api.Config{RetryFor: -1}, addresses...)
			_, _, err := client.Workflow(t.Context(), "w", api.WorkflowOptions{})
			equal(t, c.read, judge(err))
			_, err = client.Stop(t.Context(), "w", api.StopOptions{})
			equal(t, c.write, judge(err))
		})
	}
}

func TestRetryAfterBeyondTheBudgetEndsTheCall(t *testing.T) {
	a := newAgent(t, refuse(429, api.CodeOverloaded, "Retry-After", "3600"), workflow)
	_, err := newClient(t, api.Config{}, a.URL).Stop(t.Context(), "w", api.StopOptions{})
	equal(t, api.CodeOverloaded, api.CodeOf(err))
	equal(t, 1, len(a.seen(key)))
}

func TestCancellingASentWriteLeavesItsOutcomeUnknown(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	a := newAgent(t, func(_ http.ResponseWriter, r *http.Request) {
		cancel()
		<-r.Context().Done()
	})
	c := newClient(t, api.Config{}, a.URL)
	if _, err := c.Stop(ctx, "w", api.StopOptions{}); !errors.Is(err, context.Canceled) || !errors.Is(err, api.ErrOutcomeUnknown) {
		t.Errorf("a sent write gives %v", err)
	}
	if _, err := c.Stop(ctx, "w", api.StopOptions{}); !errors.Is(err, context.Canceled) || errors.Is(err, api.ErrOutcomeUnknown) {
		t.Errorf("an unsent write gives %v", err)
	}
}

func TestFailoverStaysWithTheAgentThatServed(t *testing.T) {
	bad, good := newAgent(t, unavailable), newAgent(t, workflow)
	c := newClient(t, api.Config{}, closedAddress(t), bad.URL, good.Listener.Addr().String())
	for range 2 {
		if _, _, err := c.Workflow(t.Context(), "w", api.WorkflowOptions{Query: api.Query{Index: 7}}); err != nil {
			t.Fatal(err)
		}
	}
	equal(t, 1, len(bad.seen(target)))
	// A repeated read does not block.
	equal(t, []string{"GET /v1/workflow/w?namespace=default", "GET /v1/workflow/w?index=7&namespace=default"}, good.seen(target))
}

func TestMetaComesWithNotFound(t *testing.T) {
	a := newAgent(t, refuse(404, api.CodeNotFound, "X-Weir-Index", "42", "X-Weir-KnownLeader", "true", "X-Weir-LastContact", "15"))
	c := newClient(t, api.Config{Token: "secret"}, a.URL).InNamespace("team")
	w, meta, err := c.Workflow(t.Context(), "../a b", api.WorkflowOptions{Query: api.Query{Index: 41, Wait: time.Second, Stale: true}, OmitNodes: true})
	if w != nil || api.CodeOf(err) != api.CodeNotFound {
		t.Errorf("got %v, %v", w, err)
	}
	equal(t, api.Meta{Index: 42, KnownLeader: true, LastContact: 15 * time.Millisecond}, meta)
	equal(t, []string{"GET /v1/workflow/%2E%2E%2Fa%20b?index=41&namespace=team&nodes=false&stale=true&wait=1s"}, a.seen(target))
	equal(t, []string{"Bearer secret"}, a.seen(func(r *http.Request) string { return r.Header.Get("Authorization") }))
}

func TestAllFollowsTheCursor(t *testing.T) {
	a := newAgent(t, reply(200, `[{"name": "a"}, {"name": "b"}]`, "X-Weir-Next", "b"), reply(200, `[{"name": "c"}]`))
	c := newClient(t, api.Config{}, a.URL)
	var names []string
	for w, err := range api.All(func(page api.Page) ([]api.WorkflowSummary, api.Meta, error) {
		return c.Workflows(t.Context(), api.WorkflowListOptions{Page: page, Phases: []api.Phase{api.Failed, api.Errored}})
	}) {
		if err != nil {
			t.Fatal(err)
		}
		names = append(names, w.Name)
	}
	equal(t, []string{"a", "b", "c"}, names)
	equal(t, "GET /v1/workflows?after=b&namespace=default&phase=Failed%2CError", a.seen(target)[1])
}

func TestLogsEndWithTheStreamsFate(t *testing.T) {
	const lines = `{"text": "a"}` + "\n" + `{"text": "b"}` + "\n"
	cutOff := func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, lines)
		_ = http.NewResponseController(w).Flush()
		hangUp(w, r)
	}
	for name, c := range map[string]struct {
		handler http.HandlerFunc
		ending  func(error) bool
	}{
		"whole":   {reply(200, lines), func(err error) bool { return err == nil }},
		"failed":  {reply(200, lines+`{"error": {"code": "not_found"}}`), func(err error) bool { return api.CodeOf(err) == api.CodeNotFound }},
		"cut off": {cutOff, func(err error) bool { return errors.Is(err, api.ErrUnavailable) }},
	} {
		var text string
		var last error
		for line, err := range newClient(t, api.Config{}, newAgent(t, c.handler).URL).Logs(t.Context(), "w", api.LogOptions{Follow: true}) {
			text, last = text+line.Text, err
		}
		if text != "ab" || !c.ending(last) {
			t.Errorf("%s: got %q, %v", name, text, last)
		}
	}
}

func TestNewRefusesWhatIsNoAddress(t *testing.T) {
	for _, address := range []string{"", "ftp://127.0.0.1", "http://", "127.0.0.1:port", "http://127.0.0.1?x=1"} {
		if _, err := api.New(api.Config{Addresses: []string{address}}); err == nil {
			t.Errorf("accepted %q", address)
		}
	}
}

func TestAFrozenAgentIsLeftForAnother(t *testing.T) {
	testenv.Slow(t)
	frozen := newAgent(t, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	sound := newAgent(t, workflow)
	client, err := api.New(api.Config{Addresses: []string{frozen.URL, sound.URL}})
	if err == nil {
		_, err = client.Stop(t.Context(), "w", api.StopOptions{})
	}
	if asked := frozen.seen(target); err != nil || len(asked) != 2 || asked[1] != "HEAD /v1/health/live" || sound.seen(key)[0] != frozen.seen(key)[0] {
		t.Errorf("got %v, and the frozen agent was asked %v", err, asked)
	}
}
