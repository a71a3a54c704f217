package e2e

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/e2e/harness"
)

// forgetfulEngine relays to the test engine, but hangs up in place of the first answer to a call whose path has the suffix.
// It returns its address, and the count of the containers that the engine was told to start.
func forgetfulEngine(t *testing.T, suffix string) (host string, starts *atomic.Int64) {
	engine := strings.TrimPrefix(dockertest.Host(t), "unix://")
	dir, err := os.MkdirTemp("/tmp", "weir-") // A socket's path must be short.
	harness.Must(t, err)
	t.Cleanup(func() { harness.Must(t, os.RemoveAll(dir)) })
	listener, err := net.Listen("unix", filepath.Join(dir, "engine"))
	harness.Must(t, err)

	starts = new(atomic.Int64)
	var hungUp atomic.Bool
	relay := &httputil.ReverseProxy{
		Rewrite:       func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", "engine" },
		Transport:     &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return net.Dial("unix", engine) }},
		FlushInterval: -1,
	}
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/start") {
			starts.Add(1)
		}
		if strings.HasSuffix(r.URL.Path, suffix) && !hungUp.Swap(true) {
			relay.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		relay.ServeHTTP(w, r)
	})}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { harness.Must(t, server.Close()) })
	return "unix://" + listener.Addr().String(), starts
}

func TestDockerPlacesATaskAgainOnlyIfItCannotHaveStarted(t *testing.T) {
	t.Parallel()
	for call, want := range map[string]struct {
		code int
		text string
	}{
		"create": {0, "did not start on only: making the container"},
		"start":  {1, "starting the container: the container engine"},
	} {
		t.Run(call, func(t *testing.T) {
			host, starts := forgetfulEngine(t, "/"+call)
			a := harness.NewShell(t).With("DOCKER_HOST="+host).Agent("-dev", "-name", "only")
			a.AwaitReady()
			name := a.Submit(workflow("", "{name: main, container: {"+busybox("true")+"}}"))
			a.Run(want.code, "wait", name)
			a.Run(0, "get", name).Prints(want.text)
			if starts.Load() != 1 {
				t.Errorf("%d containers were started", starts.Load())
			}
			awaitNoContainers(t, name)
		})
	}
}
