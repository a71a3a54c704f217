package http

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/structs/msg"
)

func TestEveryListedProfileIsServed(t *testing.T) {
	s := newSite(t)
	names := decode[[]string](t, s.do("GET /debug/pprof/", ""), http.StatusOK)
	for _, name := range []string{"allocs", "block", "goroutine", "heap", "mutex", "profile", "trace"} {
		if !slices.Contains(names, name) {
			t.Errorf("%s is not among %v", name, names)
		}
	}
	// With a caller that has gone, a recording ends at once.
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	for _, name := range names {
		r := s.send(httptest.NewRequestWithContext(gone, http.MethodGet, "http://127.0.0.1/debug/pprof/"+name, nil))
		if name == "trace" {
			if !strings.HasPrefix(r.Body.String(), "go 1.") {
				t.Errorf("the trace begins with %.20q", r.Body)
			}
			continue
		}
		packed, err := gzip.NewReader(r.Body)
		if err != nil {
			t.Fatalf("%s: %d, %v", name, r.Code, err)
		}
		if data, err := io.ReadAll(packed); err != nil || len(data) == 0 {
			t.Errorf("%s has %d bytes: %v", name, len(data), err)
		}
	}
	if r := s.do("GET /debug/pprof/goroutine?debug=2", ""); !strings.Contains(r.Body.String(), "server.(*Server).followLeadership") ||
		!strings.HasPrefix(r.Header().Get("Content-Type"), "text/plain") {
		t.Errorf("the stacks lack the server's: %.200s", r.Body)
	}
}

func TestBadRequestsForProfilesAreRefused(t *testing.T) {
	s := newSite(t)
	for _, target := range []string{"profile?seconds=0", "profile?seconds=301", "trace?seconds=-1", "mutex?seconds=x", "heap?seconds=5"} {
		expectError(t, s.do("GET /debug/pprof/"+target, ""), http.StatusBadRequest, msg.CodeInvalid, "?seconds=")
	}
	for _, path := range []string{"/debug/pprof/cmdline", "/debug/pprof/heap/", "/debug/vars"} {
		expectError(t, s.do("GET "+path, ""), http.StatusNotFound, msg.CodeNotFound, "")
	}
}

func TestOneRecordingRunsAtATimeAndForItsSeconds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, began := newSite(t), time.Now()
		sampling := func() bool { return runtime.SetMutexProfileFraction(-1) > 0 }
		status := make(chan int)
		go func() { status <- s.do("GET /debug/pprof/mutex?seconds=7", "").Code }()
		synctest.Wait()
		if !sampling() {
			t.Error("contention is not being sampled")
		}
		expectError(t, s.do("GET /debug/pprof/block", ""), http.StatusConflict, msg.CodeConflict, "another profile")
		if got := <-status; got != http.StatusOK || time.Since(began) != 7*time.Second || sampling() {
			t.Errorf("got %d after %s; still sampling: %t", got, time.Since(began), sampling())
		}
	})
}
