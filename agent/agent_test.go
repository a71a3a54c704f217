package agent

import (
	"bytes"
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/api"
)

func TestMain(m *testing.M) {
	RunSupervisorIfAsked()
	os.Exit(m.Run())
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func configIn(dir string) Config {
	return Config{Dev: true, Name: "test", DataDir: dir, Network: Network{HTTPAddr: "localhost:0"}, Drivers: []string{"raw_exec"}}
}

func start(t *testing.T, c Config) (*Agent, *api.Client) {
	t.Helper()
	a, err := Start(t.Context(), c)
	must(t, err)
	t.Cleanup(func() { must(t, a.Shutdown(context.Background())) })
	client, err := api.New(api.Config{Addresses: []string{a.HTTPAddr()}, RetryFor: -1})
	must(t, err)
	return a, client
}

func expectRefusal(t *testing.T, c Config, want string) {
	t.Helper()
	a, err := Start(t.Context(), c)
	if err == nil {
		must(t, a.Shutdown(t.Context()))
	}
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want an error with %q", err, want)
	}
}

// submitChain submits the workflow "w", which runs shell scripts one after another.
func submitChain(t *testing.T, client *api.Client, scripts ...string) {
	t.Helper()
	file := "metadata: {name: w}\nspec:\n  entrypoint: main\n  templates:\n  - name: main\n    steps:\n"
	for i, script := range scripts {
		file += fmt.Sprintf("    - [{name: s%d, inline: {container: {command: [sh, -c, %q]}}}]\n", i, script)
	}
	_, err := client.Submit(t.Context(), []byte(file), api.SubmitOptions{})
	must(t, err)
}

// privateTemp gives agents a temporary folder of their own, and returns a check that they have left it empty.
func privateTemp(t *testing.T) (expectEmpty func()) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	return func() {
		t.Helper()
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	}
}

func TestRunsAWorkflowQuietlyAndLeavesNothing(t *testing.T) {
	expectEmpty := privateTemp(t)
	var log bytes.Buffer
	config := configIn("")
	config.Logger = hclog.New(&hclog.LoggerOptions{Output: &log, Level: hclog.Info})
	a, client := start(t, config)
	must(t, client.Health(t.Context()))
	if leader, err := client.Leader(t.Context()); err != nil || leader != a.RPCAddr() {
		t.Errorf("the leader is %q, not %q: %v", leader, a.RPCAddr(), err)
	}

	const many = 30_000
	submitChain(t, client, fmt.Sprintf("i=0; while [ $i -lt %d ]; do echo $i; i=$((i+1)); done", many), "echo end >&2")
	var got, want []string
	for i := range many {
		want = append(want, fmt.Sprint("s0 stdout ", i))
	}
	for line, err := range client.Logs(t.Context(), "w", api.LogOptions{Follow: true}) {
		must(t, err)
		got = append(got, line.DisplayName+" "+line.Stream+" "+line.Text)
	}
	if !slices.Equal(got, append(want, "s1 stderr end")) {
		t.Errorf("got %d lines, ending with %q", len(got), got[max(len(got)-3, 0):])
	}
	w, _, err := client.Workflow(t.Context(), "w", api.WorkflowOptions{})
	if err != nil || w.Status.Phase != api.Succeeded {
		t.Errorf("got %+v, %v", w, err)
	}

	must(t, a.Shutdown(t.Context()))
	expectEmpty()
	if log.Len() > 0 {
		t.Errorf("the agent logged:\n%s", &log)
	}
}

func TestShutdownRecordsTheEndsOfItsTasks(t *testing.T) {
	config := configIn(t.TempDir())
	a, client := start(t, config)
	submitChain(t, client, "echo up; exec sleep 60")
	for _, err := range client.Logs(t.Context(), "w", api.LogOptions{Follow: true}) {
		must(t, err)
		break
	}
	nodes, meta, err := client.Nodes(t.Context(), api.ListOptions{})
	must(t, err)
	parked := make(chan error)
	go func() {
		_, _, err := client.Workflow(t.Context(), "absent", api.WorkflowOptions{Query: api.Query{Index: meta.Index}})
		parked <- err
	}()
	must(t, a.Shutdown(t.Context()))
	if err := <-parked; err == nil {
		t.Error("a query outlived the agent")
	}
	<-a.Done()

	_, client = start(t, config)
	w, _, err := client.Workflow(t.Context(), "w", api.WorkflowOptions{})
	if err != nil || !w.Status.Phase.Bad() {
		t.Errorf("got %+v, %v", w, err)
	}
	if again, _, err := client.Nodes(t.Context(), api.ListOptions{}); err != nil || len(again) != 1 || again[0].ID != nodes[0].ID {
		t.Errorf("the nodes were %+v, and are %+v: %v", nodes, again, err)
	}
	var lines []string
	for line, err := range client.Logs(t.Context(), "w", api.LogOptions{}) {
		must(t, err)
		lines = append(lines, line.Text)
	}
	if !slices.Equal(lines, []string{"up"}) {
		t.Errorf("the log is %q", lines)
	}
}

func TestDataFolderHasOneAgent(t *testing.T) {
	config := configIn(t.TempDir())
	a, client := start(t, config)
	link := filepath.Join(t.TempDir(), "link")
	must(t, os.Symlink(config.DataDir, link))
	for _, dir := range []string{config.DataDir, link} {
		anyPorts := Network{HTTPAddr: "localhost:0", RPCAddr: "localhost:0", SerfAddr: "localhost:0"}
		for _, other := range []Config{
			configIn(dir),
			{Server: true, BootstrapExpect: 1, DataDir: dir, Network: anyPorts},
			{Client: true, Servers: []string{a.RPCAddr()}, Drivers: config.Drivers, DataDir: dir, Network: anyPorts},
		} {
			expectRefusal(t, other, dir+" is in use by another agent")
		}
		if _, err := Recover(dir, "", true); err == nil || !strings.Contains(err.Error(), "in use by another agent") {
			t.Errorf("a recovery gave %v", err)
		}
	}
	must(t, client.Health(t.Context()))
	must(t, a.Shutdown(t.Context()))

	id := filepath.Join(config.DataDir, keyFile)
	must(t, os.WriteFile(id, []byte("what?"), 0o600))
	expectRefusal(t, config, "does not hold a key")
	must(t, os.Remove(id))
	expectRefusal(t, config, "is missing")
}

func TestConfigIsCheckedBeforeAnythingOpens(t *testing.T) {
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", "192.0.2.1:0", "host.example:0"} {
		for _, config := range []Config{{Dev: true, Network: Network{HTTPAddr: address}}, {Dev: true, Network: Network{RPCAddr: address}}} {
			if _, err := config.complete(); err == nil || !strings.Contains(err.Error(), "not on loopback") {
				t.Errorf("%+v gave %v", config, err)
			}
		}
	}
	expectRefusal(t, Config{Network: Network{HTTPAddr: "localhost:0"}}, "-dev")
	expectRefusal(t, Config{Dev: true, Network: Network{HTTPAddr: "2746"}}, "not host:port")
}

func TestFailedStartLeavesNothingOpen(t *testing.T) {
	busy, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer busy.Close()
	durable := t.TempDir()
	expectEmpty := privateTemp(t)

	for _, dir := range []string{"", durable} {
		config := configIn(dir)
		config.RPCAddr = busy.Addr().String()
		expectRefusal(t, config, "cannot open the RPC port")

		config = configIn(dir)
		config.Drivers = []string{"rocket"}
		expectRefusal(t, config, "rocket")

		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if a, err := Start(cancelled, configIn(dir)); err == nil {
			must(t, a.Shutdown(t.Context())) // It was ready before it looked at the context.
		}
		expectEmpty()
	}
	start(t, configIn(durable))
}
