package http

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// pipePort is an HTTP port whose connections are pipes, so that in a synctest bubble the real timeouts pass at once.
type pipePort struct {
	t       *testing.T
	dialed  chan net.Conn
	open    context.Context
	close   context.CancelFunc
	writers sync.WaitGroup
}

func (s *site) listen(t *testing.T) *pipePort {
	p := &pipePort{t: t, dialed: make(chan net.Conn)}
	p.open, p.close = context.WithCancel(context.Background())
	server := Serve(p, s.config)
	t.Cleanup(func() {
		_ = server.Close()
		p.writers.Wait()
	})
	return p
}

func (p *pipePort) Accept() (net.Conn, error) {
	select {
	case conn := <-p.dialed:
		return conn, nil
	case <-p.open.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipePort) Close() error { p.close(); return nil }
func (*pipePort) Addr() net.Addr { return &net.TCPAddr{} }

// pipe is a caller's connection. dropped closes when the agent has closed its end.
type pipe struct {
	net.Conn
	t       *testing.T
	dropped chan struct{}
}

type agentEnd struct {
	net.Conn
	drop func()
}

func (e *agentEnd) Close() error { e.drop(); return e.Conn.Close() }

// dial sends a text, and returns once the agent has done all that it can.
func (p *pipePort) dial(text string) pipe {
	near, far := net.Pipe()
	c := pipe{near, p.t, make(chan struct{})}
	p.dialed <- &agentEnd{far, sync.OnceFunc(func() { close(c.dropped) })}
	p.writers.Go(func() { _, _ = io.WriteString(near, text) })
	synctest.Wait()
	return c
}

// reply reads a whole reply.
func (c pipe) reply() *httptest.ResponseRecorder {
	c.t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(c), nil)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	r := httptest.NewRecorder()
	for name := range response.Header {
		r.Header().Set(name, response.Header.Get(name))
	}
	r.WriteHeader(response.StatusCode)
	if _, err := io.Copy(r, response.Body); err != nil {
		c.t.Fatal(err)
	}
	return r
}

// lasts checks how long from now the agent keeps the connection.
func (c pipe) lasts(what string, want time.Duration) {
	c.t.Helper()
	began := time.Now()
	select {
	case <-c.dropped:
	case <-time.After(want + time.Minute):
	}
	// net/http lingers for half a second over a body that it has not read.
	if took := time.Since(began).Truncate(time.Second); took != want {
		c.t.Errorf("%s lasted %v, want %v", what, took, want)
	}
}

func get(target string) string { return "GET " + target + " HTTP/1.1\r\nHost: localhost\r\n\r\n" }

func applying(body string) string {
	return fmt.Sprintf("POST /v1/apply HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s", len(body), body)
}

// nearlyFull returns a quota that has room for only so much.
func nearlyFull(t *testing.T, limit limits.Limit, room int) *transport.Quota {
	quota := transport.NewQuota(limit, "the sum")
	if err := quota.Take(limit.Max - room); err != nil {
		t.Fatal(err)
	}
	return quota
}

func TestSlowAndIdleCallersAreDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.hasLogs()
		p := s.listen(t)
		p.dial("").lasts("silence", limits.HeaderTimeout)
		p.dial("GET /v1/health HTTP/1.1\r\nHost: loc").lasts("half a header", limits.HeaderTimeout)

		slow, began := p.dial(strings.TrimSuffix(applying("kind: x"), "x")), time.Now()
		expectError(t, slow.reply(), http.StatusBadRequest, msg.CodeInvalid, "timeout")
		if time.Since(began) != limits.RequestTimeout {
			t.Errorf("half a body was awaited for %v", time.Since(began))
		}
		slow.lasts("its connection", 0)

		idle := p.dial(get("/v1/health"))
		idle.reply()
		idle.lasts("an idle connection", limits.IdleTimeout)

		for target, want := range map[string]time.Duration{
			"/v1/workflows": limits.ReplyTimeout, "/ui/": limits.ReplyTimeout, "/api/v1/workflows/default": limits.ReplyTimeout,
			"/v1/workflow/w/logs?follow": limits.StreamTimeout, "/api/v1/workflow-events/default": limits.StreamTimeout,
		} {
			p.dial(get(target)).lasts("the unread reply of "+target, want)
		}
	})
}

func TestWaitingIsNotSlowness(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.hasLogs()
		p := s.listen(t)
		parked, began := p.dial(get("/v1/workflows?wait=1h&index=1000000")), time.Now()
		decode[[]api.WorkflowSummary](t, parked.reply(), http.StatusOK)
		if time.Since(began) != limits.MaxQueryWait {
			t.Errorf("the query waited %v", time.Since(began))
		}

		// The stream's last line comes long before its end.
		s.Submit("{metadata: {name: quiet}, spec: {entrypoint: t, templates: [{name: t, suspend: {duration: 21m}}]}}")
		if r := p.dial(get("/v1/workflow/quiet/logs?follow")).reply(); r.Code != http.StatusOK || r.Body.Len() > 0 {
			t.Errorf("the stream gave %d %s", r.Code, r.Body)
		}
	})
}

func TestConnectionLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		s.config.connections = nearlyFull(t, limits.HTTPConnections, 1)
		p := s.listen(t)
		last := p.dial(get("/v1/workflows"))
		decode[[]api.WorkflowSummary](t, last.reply(), http.StatusOK)

		beyond := p.dial(get("/v1/workflows"))
		refusal := beyond.reply()
		expectError(t, refusal, http.StatusTooManyRequests, msg.CodeOverloaded, "http-connections")
		if refusal.Header().Get("Retry-After") == "" {
			t.Errorf("the headers are %v", refusal.Header())
		}
		beyond.lasts("a refused connection", 0)
		decode[struct{ Code int }](t, p.dial(get("/api/v1/workflows/default")).reply(), http.StatusTooManyRequests)
		decode[healthReply](t, p.dial(get("/v1/health/live")).reply(), http.StatusOK)

		synctest.Wait()
		var silent pipe
		for range maxSurplus {
			silent = p.dial("")
		}
		p.dial("").lasts("a connection beyond those", 0)
		silent.lasts("a silent connection beyond the limit", surplusTimeout)

		last.Close()
		synctest.Wait()
		decode[[]api.WorkflowSummary](t, p.dial(get("/v1/workflows")).reply(), http.StatusOK)
		decode[api.Error](t, p.dial(get("/v1/workflows")).reply(), http.StatusTooManyRequests)
	})
}

func TestAtTheLimitAnIdleConnectionGivesWay(t *testing.T) {
	for name, sent := range map[string]string{"silent": "", "slow": "GET /v1/health HTTP/1.1\r\n", "kept alive": get("/v1/health")} {
		synctest.Test(t, func(t *testing.T) {
			s := newSite(t)
			s.config.connections = nearlyFull(t, limits.HTTPConnections, 2)
			p := s.listen(t)
			busy, idle := p.dial(get("/v1/workflows?index=1000000&wait=5s")), p.dial(sent)
			if name == "kept alive" {
				idle.reply()
			}
			time.Sleep(idleGrace)
			decode[[]api.WorkflowSummary](t, p.dial(get("/v1/workflows")).reply(), http.StatusOK)
			idle.lasts("a "+name+" connection", 0)
			decode[[]api.WorkflowSummary](t, busy.reply(), http.StatusOK)
		})
	}
}

func TestHeaderLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newSite(t).listen(t)
		for excess, want := range []int{http.StatusOK, http.StatusRequestHeaderFieldsTooLarge} {
			padding := strings.Repeat("x", limits.HeaderBytes.Max+excess-len(get("/v1/health?")))
			if got := p.dial(get("/v1/health?" + padding)).reply().Code; got != want {
				t.Errorf("%d bytes beyond the limit get %d", excess, got)
			}
		}
	})
}

// padded is a file of so many bytes.
func padded(bytes int) string {
	file := servertest.ConfigMap("big", "") + "#"
	return file + strings.Repeat("x", bytes-len(file))
}

func TestBodiesShareALimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const room = 100_000
		s := newSite(t)
		s.config.bodies = nearlyFull(t, limits.HeldBodyBytes, room)
		p := s.listen(t)
		small, large := padded(wire.SmallBodyBytes), padded(wire.SmallBodyBytes+room)
		// Each request gives back what it took, served or not.
		for range 2 {
			decode[api.ApplyResult](t, p.dial(applying(large)).reply(), http.StatusOK)
			expectError(t, p.dial(applying(large+"x")).reply(), http.StatusTooManyRequests, msg.CodeOverloaded, "held-body-bytes")
		}

		stalled := p.dial(strings.TrimSuffix(applying(large+"!"), "!"))
		expectError(t, s.do("POST /v1/apply", small+"x"), http.StatusTooManyRequests, msg.CodeOverloaded, "held-body-bytes")
		decode[struct{ Code int }](t, s.do("POST /api/v1/workflows/default", small+"x"), http.StatusTooManyRequests)
		decode[api.ApplyResult](t, s.do("POST /v1/apply", small), http.StatusOK)
		stalled.Close()
		synctest.Wait()
		decode[api.ApplyResult](t, s.do("POST /v1/apply", large), http.StatusOK)

		// A stranger's body is not held.
		token := decode[api.Token](t, s.do("POST /v1/acl/bootstrap", ""), http.StatusOK)
		p.dial(strings.TrimSuffix(applying(large+"!"), "!"))
		decode[api.ApplyResult](t, s.do("POST /v1/apply", large, "Authorization", "Bearer "+token.Secret), http.StatusOK)
		expectError(t, s.do("POST /v1/apply", large), http.StatusUnauthorized, msg.CodeUnauthorized, "token")
	})
}

func TestBodyLimit(t *testing.T) {
	s, file := newSite(t), padded(limits.RequestBytes.Max)
	decode[api.ApplyResult](t, s.do("POST /v1/apply", file), http.StatusOK)
	expectError(t, s.do("POST /v1/apply", file+"x"), http.StatusRequestEntityTooLarge, msg.CodeTooLarge, "request-bytes")
	ofUnknownLength := httptest.NewRequest(http.MethodPost, "http://localhost/v1/apply", io.MultiReader(strings.NewReader(file+"x")))
	expectError(t, s.send(ofUnknownLength), http.StatusRequestEntityTooLarge, msg.CodeTooLarge, "request-bytes")
}

func TestARefusedBodyIsHeardOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, body := newSite(t).listen(t), strings.Repeat("x", limits.RequestBytes.Max+1<<20)
		const head = "POST /v1/apply HTTP/1.1\r\nHost: localhost\r\n"
		for _, request := range []string{
			applying(body),
			fmt.Sprintf(head+"Transfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n", len(body), body),
			fmt.Sprintf(head+"Expect: 100-continue\r\nContent-Length: %d\r\n\r\n", len(body)),
		} {
			c := p.dial("")
			if _, err := io.WriteString(c, request); err != nil {
				t.Fatalf("sending %.90q: %v", request, err)
			}
			expectError(t, c.reply(), http.StatusRequestEntityTooLarge, msg.CodeTooLarge, "request-bytes")
		}
	})
}

func TestValuesOfOptionsAreCountedBeforeTheyAreDecoded(t *testing.T) {
	s := newSite(t)
	for excess, want := range []string{"action-parameters", "option-values"} {
		// The object, its key and its list count too.
		body := `{"parameters": [{}` + strings.Repeat(",{}", limits.OptionValues.Max+excess-4) + "]}"
		expectError(t, s.do("POST /v1/workflow/w/retry", body), http.StatusRequestEntityTooLarge, msg.CodeTooLarge, want)
	}
}

// TestLimitsOfRequests sends each request at its limit, where it must be served, and just beyond.
func TestLimitsOfRequests(t *testing.T) {
	s := newSite(t)
	s.Submit("{metadata: {name: paused}, spec: {entrypoint: t, templates: [{name: t, suspend: {}}]}}")
	x := func(n int) string { return strings.Repeat("x", n) }
	numbered := func(n int, format, separator string) string {
		items := make([]string, n)
		for i := range items {
			items[i] = fmt.Sprintf(format, i)
		}
		return strings.Join(items, separator)
	}
	type reply = *httptest.ResponseRecorder
	var admin string
	for _, test := range []struct {
		limit  limits.Limit
		status int
		send   func(n int) reply
	}{
		{limits.PageItems, 400, func(n int) reply { return s.do(fmt.Sprint("GET /v1/workflows?limit=", n), "") }},
		{limits.QuerySteps, 400, func(n int) reply { return s.do("GET /v1/workflow/w/graph?open="+numbered(n, "%d", ","), "") }},
		{limits.RequestIDBytes, 400, func(n int) reply { return s.do("POST /v1/apply", padded(100), "Idempotency-Key", x(n)) }},
		{limits.ConfigMapBytes, 400, func(n int) reply { return s.do("POST /v1/apply", servertest.ConfigMap("full", x(n-len("key")))) }},
		{limits.SecretBytes, 400, func(n int) reply {
			return s.do("POST /v1/apply", "{kind: Secret, metadata: {name: full}, stringData: {k: "+x(n-len("k"))+"}}")
		}},
		{limits.FileObjects, 413, func(n int) reply {
			return s.do("POST /v1/apply", numbered(n, "{kind: ConfigMap, metadata: {name: m%d}}", "\n---\n"))
		}},
		{limits.ActionTextBytes, 413, func(n int) reply {
			return s.do("POST /v1/workflow/paused/set", `{"nodeFieldSelector": "templateName=t", "message": "`+x(n)+`"}`)
		}},
		{limits.ActionTextBytes, 413, func(n int) reply {
			return s.do("POST /v1/workflow/paused/set", `{"nodeFieldSelector": "name!=`+x(n-len("name!="))+`", "message": "m"}`)
		}},
		{limits.ActionParameters, 413, func(n int) reply {
			return s.do("POST /v1/workflow/paused/resubmit", `{"parameters": [`+numbered(n, `{"name": "p%d", "value": ""}`, ",")+`]}`)
		}},
		{limits.ParameterBytes, 413, func(n int) reply {
			return s.do("POST /v1/workflow/paused/resubmit", `{"parameters": [{"name": "p", "value": "`+x(n)+`"}]}`)
		}},
		// This comes last, since every later request would need the token.
		{limits.TokenRights, 413, func(n int) reply {
			if admin == "" {
				admin = "Bearer " + decode[api.Token](t, s.do("POST /v1/acl/bootstrap", ""), http.StatusOK).Secret
			}
			return s.do("POST /v1/acl/tokens", `{"name": "wide", "rights": {`+numbered(n, `"n%d": "read"`, ",")+`}}`, "Authorization", admin)
		}},
	} {
		if at := test.send(test.limit.Max); at.Code != http.StatusOK {
			t.Errorf("at %s: %d %.300s", test.limit.Name, at.Code, at.Body)
		}
		if beyond := test.send(test.limit.Max + 1); beyond.Code != test.status || !strings.Contains(beyond.Body.String(), test.limit.Name) {
			t.Errorf("beyond %s: %d %.300s", test.limit.Name, beyond.Code, beyond.Body)
		}
	}
}
