package http

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// otherUser is the context of a connection that is not the owner's.
func otherUser(t *testing.T) context.Context {
	return Owner{Check: func(net.Conn) error { return errors.New("it is user 7") }}.attach(t.Context(), nil)
}

func (s *site) doAs(ctx context.Context, line, body, token string) *httptest.ResponseRecorder {
	method, target, _ := strings.Cut(line, " ")
	request := httptest.NewRequestWithContext(ctx, method, "http://127.0.0.1:2746"+target, strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	return s.send(request)
}

func TestWithoutTokensEveryRouteRefusesOtherUsers(t *testing.T) {
	s := newSite(t)
	open := []string{"GET /v1/health", "GET /v1/health/live", "GET /v1/openapi.json"}
	lines := []string{"GET /api/v1/workflows/default", "GET /api/v1/version", "DELETE /api/v1/workflows/default/w", "GET /artifacts/default/w/w/a"}
	for _, r := range routes() {
		lines = append(lines, r.line("w"))
	}
	for _, line := range lines {
		for query, token := range map[string]string{"?seconds=1": "", "?seconds=1&stale": "", "?seconds=1&": "made-up"} {
			got := s.doAs(otherUser(t), line+query, bodies[line], token)
			refused := got.Code == http.StatusForbidden && strings.Contains(got.Body.String(), "but it is user 7")
			if refused == slices.Contains(open, line) {
				t.Errorf("%s%s: %d %.200s", line, query, got.Code, got.Body)
			}
		}
	}
	s.config.Insecure = true
	decode[[]api.WorkflowSummary](t, s.doAs(otherUser(t), "GET /v1/workflows", "", ""), http.StatusOK)
}

func TestOnlyTheOwnerMakesTheFirstTokenAndThatServesAnybody(t *testing.T) {
	s := newSite(t)
	s.config.NeedsToken = true
	expectError(t, s.doAs(otherUser(t), "POST /v1/acl/bootstrap", "", ""), http.StatusForbidden, msg.CodeForbidden, "may make the first token")
	expectError(t, s.doAs(otherUser(t), "POST /v1/acl/bootstrap", `{"proof": "00"}`, ""), http.StatusForbidden, msg.CodeForbidden, "no gossip key")
	token := decode[api.Token](t, s.do("POST /v1/acl/bootstrap", ""), http.StatusOK)
	s.config.NeedsToken = false
	decode[[]api.WorkflowSummary](t, s.doAs(otherUser(t), "GET /v1/workflows", "", token.Secret), http.StatusOK)
	expectError(t, s.doAs(otherUser(t), "GET /v1/workflows", "", ""), http.StatusUnauthorized, msg.CodeUnauthorized, "WEIR_TOKEN")
}

func TestAContainerIsNotLocalThoughItHasTheMachinesAddress(t *testing.T) {
	for answer, want := range map[error]bool{nil: true, errors.New("it is user 7"): true, sockowner.ErrNobody: false} {
		c := &Config{NeedsToken: true, Owner: Owner{Check: func(net.Conn) error { return answer }}}
		ctx := context.WithValue(c.Owner.attach(t.Context(), nil), http.LocalAddrContextKey, &net.TCPAddr{IP: net.IPv4(192, 0, 2, 1)})
		request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/v1/acl/bootstrap", nil)
		request.RemoteAddr = "192.0.2.1:1234"
		if got := c.userOf(request).Local; got != want {
			t.Errorf("if the kernel says %v: got %v", answer, got)
		}
	}
}

func TestAWebPageCannotMakeTheFirstToken(t *testing.T) {
	s := newSite(t)
	s.config.NeedsToken = true
	page := []string{"Host", "page.example:2746", "Origin", "http://page.example:2746", "Sec-Fetch-Site", "same-origin"}
	expectError(t, s.do("POST /v1/acl/bootstrap", "", page...), http.StatusForbidden, msg.CodeForbidden, "-allow-host")
}

func TestThePrivateTokenStandsForTheOwnerAndNoMore(t *testing.T) {
	s := newSite(t)
	s.config.Owner = Owner{Token: "private", TokenFile: "/the/file"}
	for _, line := range []string{"GET /v1/workflows", "POST /v1/acl/bootstrap"} {
		expectError(t, s.doAs(t.Context(), line, "", "guess"), http.StatusUnauthorized, msg.CodeUnauthorized, "/the/file")
	}
	// The UI signs in by this route.
	decode[api.Token](t, s.doAs(t.Context(), "GET /v1/acl/self", "", "private"), http.StatusOK)
	decode[api.Token](t, s.doAs(t.Context(), "POST /v1/acl/bootstrap", "", "private"), http.StatusOK)
	expectError(t, s.doAs(t.Context(), "GET /v1/workflows", "", "private"), http.StatusUnauthorized, msg.CodeUnauthorized, "needs a token")
}

func TestWhatWasParkedBeforeTheFirstTokenGetsNoNews(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSite(t)
		index := indexOf(s.do("GET /v1/configmap/w", ""))
		lines := []string{
			"GET /v1/configmap/w?index=" + index, "GET /v1/configmap/w?stale&index=" + index, "GET /v1/workflow/w/logs?follow",
			"GET /v1/workflow/w/logs?follow&stale", "GET /api/v1/workflow-events/default", "GET /api/v1/workflows/default/w/log?logOptions.follow=true",
		}
		answers := make(chan string)
		for _, line := range lines {
			go func() { answers <- line + ": " + s.do(line, "").Body.String() }()
		}
		synctest.Wait()
		servertest.Call(s.Cluster, transport.TokenBootstrap, msg.BootstrapRequest{Secret: strings.Repeat("A", 26)})
		servertest.Call(s.Cluster, transport.ObjectApply, msg.ApplyRequest{FileRequest: servertest.File(servertest.ConfigMap("w", "news"))})
		s.Submit(servertest.FanOut("name: news", 1))
		s.Begin(s.Live()...)
		// Each must end, or the bubble would report a deadlock.
		for range lines {
			if got := <-answers; strings.Contains(got, "news") || strings.HasPrefix(got, "GET /v1/") && !strings.Contains(got, "unauthorized") {
				t.Error(got)
			}
		}
	})
}
