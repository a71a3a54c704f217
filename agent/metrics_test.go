package agent

import (
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"testing"
	"time"

	"github.com/weirflow/weir/agent/metrics/metricstest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/certs"
)

// awaitScrape scrapes an agent until it has the wanted values, and returns that scrape.
func awaitScrape(t *testing.T, client *api.Client, want metricstest.Samples) string {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(20 * time.Millisecond) {
		response, err := client.Do(t.Context(), http.MethodGet, "/metrics", nil, nil)
		must(t, err)
		text, err := io.ReadAll(response.Body)
		must(t, err)
		must(t, response.Body.Close())
		got := metricstest.Parse(t, string(text))
		maps.DeleteFunc(got, func(series string, _ float64) bool { _, wanted := want[series]; return !wanted })
		if maps.Equal(got, want) {
			return string(text)
		}
		if time.Now().After(deadline) {
			t.Fatalf("got %v, want %v", got, want)
		}
	}
}

func TestEveryMetricIsDocumentedAndTheReverse(t *testing.T) {
	dir, config := filepath.Join(t.TempDir(), "tls"), configIn("")
	must(t, certs.Init(dir, certs.Order{Validity: 90 * 24 * time.Hour}))
	config.TLSDir, config.Version = filepath.Join(dir, certs.ServerDir), "1.2.3"
	a, _ := start(t, config)
	client, err := api.New(api.Config{Addresses: []string{"https://" + a.HTTPAddr()}, CAFile: filepath.Join(dir, certs.CAFile)})
	must(t, err)
	_, err = client.Submit(t.Context(), []byte(`
{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}
---
metadata: {name: w}
spec:
  entrypoint: main
  templates:
    - {name: main, steps: [[{name: each, template: task, withItems: [1, 2]}]]}
    - {name: task, container: {command: [sleep, "600"]}, synchronization: {mutexes: [{name: m}]}}
`), api.SubmitOptions{})
	must(t, err)
	text := awaitScrape(t, client, metricstest.Samples{
		"weir_healthy": 1, "weir_client_connected": 1, "weir_client_running_tasks": 1, `weir_lock_waiting{lock="default/Mutex/m"}`: 1,
		`weir_build_info{go_version="` + runtime.Version() + `",version="1.2.3"}`: 1,
		"weir_certificate_expiry_timestamp_seconds":                               float64(a.keys.Expires().Unix()),
	})
	if got := metricstest.Parse(t, text); got["go_goroutines"] == 0 {
		t.Error("Go's own metrics are missing")
	}

	page, err := os.ReadFile("../docs/reference/metrics.md")
	must(t, err)
	types := func(pattern, text string) map[string]string {
		found := map[string]string{}
		for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			found[match[1]] = match[2]
		}
		return found
	}
	exported, listed := types(`(?m)^# TYPE (weir_\w+) (\w+)`, text), types("(?m)^\\| `(weir_\\w+)[^|]*\\| (\\w+)", string(page))
	for name, kind := range exported {
		if listed[name] != kind {
			t.Errorf("the docs do not list the %s %s", kind, name)
		}
	}
	// This covers the alerts too.
	for name := range types(`(weir_\w+?)(_bucket|_count|_sum)?\b`, string(page)) {
		if exported[name] == "" {
			t.Errorf("the docs name %s, which is not exported", name)
		}
	}
}

func TestOnlyTheLeaderSpeaksForTheCluster(t *testing.T) {
	testenv.Slow(t)
	network := Network{HTTPAddr: "127.0.0.1:0", RPCAddr: "127.0.0.1:0", SerfAddr: "127.0.0.1:0"}
	first, leader := start(t, Config{Server: true, Name: "first", DataDir: t.TempDir(), Network: network, BootstrapExpect: 1})
	awaitScrape(t, leader, metricstest.Samples{"weir_raft_leader": 1})
	second, follower := start(t, Config{Server: true, Name: "second", DataDir: t.TempDir(), Network: network, Join: []string{first.SerfAddr()}})
	awaitScrape(t, leader, metricstest.Samples{"weir_raft_voters": 2, "weir_raft_healthy_voters": 2, `weir_nodes{status="ready"}`: 0})

	text := awaitScrape(t, follower, metricstest.Samples{"weir_raft_leader": 0, "weir_raft_has_leader": 1, "weir_raft_voters": 2})
	if got := metricstest.Parse(t, text); got.Count("weir_nodes")+got.Count("weir_steps") > 0 {
		t.Errorf("a follower counts nodes or steps:\n%s", text)
	}

	// The first loses its quorum, and can still be scraped.
	must(t, second.Shutdown(t.Context()))
	text = awaitScrape(t, leader, metricstest.Samples{"weir_raft_leader": 0, "weir_raft_has_leader": 0, "weir_healthy": 0})
	if got := metricstest.Parse(t, text); got.Count("weir_nodes")+got.Count("weir_steps") > 0 {
		t.Errorf("a deposed leader counts nodes or steps:\n%s", text)
	}
}
