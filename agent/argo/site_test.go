package argo_test

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	weirhttp "github.com/weirflow/weir/agent/http"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// site is an agent's HTTP port over a server whose tasks the test ends.
type site struct {
	*servertest.Cluster
	t   testing.TB
	url string
	// after, if set, sees each call's outcome and may replace it.
	after atomic.Pointer[func(method string, request any, err error) error]
	// pageItems, if set, shortens the pages of lists of workflows.
	pageItems atomic.Int64
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return serve(t)
}

func serve(t testing.TB) *site {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	s := &site{Cluster: servertest.New(t), t: t, url: "http://" + listener.Addr().String()}
	server := weirhttp.Serve(listener, weirhttp.Config{Servers: s, Logger: hclog.NewNullLogger()})
	t.Cleanup(func() { _ = server.Close() })
	return s
}

var _ transport.Caller = (*site)(nil)

func (s *site) Call(ctx context.Context, method string, request, reply any) error {
	if list, ok := request.(*msg.WorkflowsRequest); ok && s.pageItems.Load() > 0 {
		list.Limit = int(s.pageItems.Load())
	}
	err := s.Methods().Call(ctx, method, request, reply)
	if after := s.after.Load(); after != nil {
		return (*after)(method, request, err)
	}
	return err
}

// open sends "METHOD /path". headers are names and values in turn.
func (s *site) open(line, body string, headers ...string) (status int, reply io.Reader) {
	s.t.Helper()
	ctx, cancel := context.WithTimeout(s.t.Context(), time.Minute)
	s.t.Cleanup(cancel)
	method, target, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, s.url+target, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(func() { _ = response.Body.Close() })
	return response.StatusCode, response.Body
}

// expect checks a reply's status, and that it has some texts.
func (s *site) expect(status int, line, body string, texts ...string) string {
	s.t.Helper()
	got, reply := s.open(line, body)
	all, err := io.ReadAll(reply)
	if got != status || err != nil {
		s.t.Fatalf("%s: got %d %s (%v), want %d", line, got, all, err, status)
	}
	for _, text := range texts {
		if !strings.Contains(string(all), text) {
			s.t.Errorf("%s: %s lacks %s", line, all, text)
		}
	}
	return string(all)
}

func get[T any](s *site, target string) (body T) {
	s.t.Helper()
	if err := json.Unmarshal([]byte(s.expect(http.StatusOK, "GET "+target, "")), &body); err != nil {
		s.t.Fatal(err)
	}
	return body
}

type event struct {
	Type   string
	Object api.Workflow
}

// events is a watch, in the framing that is not the argo CLI's.
type events struct {
	t     testing.TB
	lines *bufio.Reader
}

func (s *site) watch(query string) events {
	s.t.Helper()
	status, reply := s.open("GET /api/v1/workflow-events/"+query, "")
	if status != http.StatusOK {
		body, _ := io.ReadAll(reply)
		s.t.Fatalf("the watch got %d: %s", status, body)
	}
	return events{s.t, bufio.NewReader(reply)}
}

// next returns an event without a type at the end of the stream.
func (e events) next() event {
	e.t.Helper()
	var message struct{ Result event }
	line, err := e.lines.ReadBytes('\n')
	if err == nil {
		err = json.Unmarshal(line, &message)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		e.t.Fatal(err)
	}
	return message.Result
}

// until skips modifications until an event reads as "TYPE NAME PHASE", and returns it.
func (e events) until(want string) event {
	e.t.Helper()
	for {
		got := e.next()
		text := got.Type + " " + got.Object.Metadata.Name + " " + string(got.Object.Status.Phase)
		if text == want {
			return got
		} else if got.Type != "MODIFIED" {
			e.t.Fatalf("got %q, want %q", text, want)
		}
	}
}
