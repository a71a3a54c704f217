package client_test

import (
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

func serve(t *testing.T, handle http.HandlerFunc) *httptest.Server {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return server
}

func (n *node) expectNotInJournal(secret string) {
	n.Helper()
	journal, err := os.ReadFile(filepath.Join(n.config.DataDir, "journal"))
	must(n, err)
	equal(n, "the journal holds the secret", strings.Contains(string(journal), secret), false)
}

func TestRequests(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/slow":
			<-r.Context().Done()
		case "/full":
			fmt.Fprint(w, strings.Repeat("x", limits.ParameterBytes.Max))
		case "/large":
			fmt.Fprint(w, strings.Repeat("x", limits.ParameterBytes.Max*2))
		default:
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("X-Known", fmt.Sprint(r.Header.Get("Authorization") == "hunter2"))
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprintf(w, "%s %s\n", r.Method, body)
		}
	})
	place := func(request structs.HTTPRequest) structs.AllocationID {
		return n.place(&structs.Task{Request: &request})
	}

	end := n.end(place(structs.HTTPRequest{Method: "PUT", URL: server.URL, Body: []byte("hi"), Headers: []spec.Header{{Name: "Authorization", Value: "hunter2"}}}))
	equal(t, "answer", fmt.Sprint(outcome(end), " ", end.Response.Status, end.Response.Headers["X-Known"], end.Result), "exit 0 418 [true]PUT hi\n")

	full := n.end(place(structs.HTTPRequest{URL: server.URL + "/full"}))
	equal(t, "a body at the limit, and its flaw", fmt.Sprint(len(full.Result), full.ResultFlaw()), fmt.Sprint(limits.ParameterBytes.Max, 0))
	equal(t, "a larger body", n.end(place(structs.HTTPRequest{URL: server.URL + "/large"})).ResultFlaw(), structs.FlawTooLarge)

	equal(t, "a slow answer", outcome(n.end(place(structs.HTTPRequest{URL: server.URL + "/slow", Timeout: 20 * time.Millisecond}))), "exit 1: the request timed out after 20ms")
	slow := place(structs.HTTPRequest{URL: server.URL + "/slow", Timeout: time.Hour})
	n.liveReport(slow, "it has started", func(report structs.AllocationReport) bool { return report.StartedAt != 0 })
	n.stop(slow)
	equal(t, "a stopped request", outcome(n.end(slow)), "no exit code")

	secure := httptest.NewUnstartedServer(http.NotFoundHandler())
	secure.Config.ErrorLog = log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	contains(t, "an unknown certificate", outcome(n.end(place(structs.HTTPRequest{URL: secure.URL + "?token=hunter2"}))), "exit 1: tls")
	equal(t, "unverified", outcome(n.end(place(structs.HTTPRequest{URL: secure.URL, SkipVerify: true}))), "exit 0")
	n.expectNotInJournal("hunter2")
}

func daemon(probe *spec.Probe) *structs.Task {
	task := shell("exec sleep 1000")
	task.Daemon, task.Readiness = true, probe
	return task
}

func isReady(report structs.AllocationReport) bool { return report.Ready }

func TestDaemonIsReadyOnceAllItsContainersAre(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	equal(t, "with no probe, the address", n.liveReport(n.place(daemon(nil)), "it is ready", isReady).Address, "127.0.0.1")

	var healthy atomic.Bool
	server := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if !healthy.Load() || r.URL.Path != "/health" {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	port := spec.IntOrString(fmt.Sprint(server.Listener.Addr().(*net.TCPAddr).Port))
	web := daemon(&spec.Probe{HTTPGet: &spec.HTTPProbe{Port: port, Path: "/health"}})
	id := n.place(with(daemon(&spec.Probe{TCPSocket: &spec.TCPProbe{Port: port}}), sidecar("web", web)))
	waiting := n.liveReport(id, "it says why it waits", func(report structs.AllocationReport) bool { return strings.Contains(report.Message, "503") })
	equal(t, "ready too early", waiting.Ready, false)
	healthy.Store(true)
	equal(t, "the message once ready", n.liveReport(id, "it is ready", isReady).Message, "")

	contains(t, "grpc", n.run(daemon(&spec.Probe{GRPC: &spec.GRPCProbe{Port: 1}})).Error, "readinessProbe.grpc")
}

func TestExecProbeRunsBesideTheTask(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		task := daemon(&spec.Probe{Exec: &spec.ExecProbe{Command: []string{"test", "-e", "up"}}})
		task.Command = shell("touch up; exec sleep 1000").Command
		n.liveReport(n.place(task), "it is ready", isReady)
	})
}
