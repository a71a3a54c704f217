package e2e

import (
	"fmt"
	"io"
	"net"
	"os"
	"runtime"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/client/driver/docker/dockertest"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

// Tasks run this test binary as a server that says a word, and as a client that requires it: PROGRAM serve|ask ADDRESS WORD.
func init() {
	if len(os.Args) != 4 || (os.Args[1] != "serve" && os.Args[1] != "ask") {
		return
	}
	if err := serveOrAsk(os.Args[1], os.Args[2], os.Args[3]); err != nil {
		fmt.Println(err)
		os.Exit(1)
	}
	os.Exit(0)
}

func serveOrAsk(role, address, word string) error {
	if role == "ask" {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		if heard, _ := io.ReadAll(conn); string(heard) != word {
			return fmt.Errorf("reached %q instead of %q", heard, word)
		}
		return nil
	}
	listener, err := net.Listen("tcp", address)
	for err == nil {
		var conn net.Conn
		if conn, err = listener.Accept(); err == nil {
			_, _ = io.WriteString(conn, word)
			_ = conn.Close()
		}
	}
	return err
}

func freePort(t *testing.T) string {
	_, port, err := net.SplitHostPort(harness.ClosedAddress(t))
	harness.Must(t, err)
	return port
}

func testProgram(t *testing.T) string {
	program, err := os.Executable()
	harness.Must(t, err)
	return program
}

// asksFourTimes is a template main that starts the daemon db, and then gives its address to four tasks of the template ask.
const asksFourTimes = `{name: main, steps: [[{name: db, template: db}], [{name: ask, template: ask, withSequence: {count: "4"},` +
	` arguments: {parameters: [{name: ip, value: "{{steps.db.ip}}"}]}}]]}`

const takesIP = "inputs: {parameters: [{name: ip}]}"

// runFourAtOnce submits a workflow four times, and requires that each succeeds.
func runFourAtOnce(a *harness.Agent, text string) (names []string) {
	for range 4 {
		names = append(names, a.Submit(text))
	}
	for _, name := range names {
		a.Run(0, "wait", name)
	}
	return names
}

func requireOneNodeEach(t *testing.T, a *harness.Agent, names []string) {
	t.Helper()
	for _, name := range names {
		nodes := map[string]bool{}
		for _, node := range a.Get(name).Status.Nodes {
			if node.HostNodeName != "" {
				nodes[node.HostNodeName] = true
			}
		}
		if len(nodes) != 1 {
			t.Errorf("the tasks of %s ran on %v", name, nodes)
		}
	}
}

func TestDaemonsTakeTurnsAtAPortOfTheMachine(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	f, port, program := newFleet(t), freePort(t), testProgram(t)
	f.join("a", "-driver", "raw_exec", "-max-tasks", "1")
	f.join("b", "-driver", "raw_exec")
	names := runFourAtOnce(f.Agent, workflow("", asksFourTimes,
		fmt.Sprintf(`{name: db, daemon: true, container: {command: [%q, serve, "127.0.0.1:%s", "{{workflow.name}}"], readinessProbe: {tcpSocket: {port: %[2]s}}}}`, program, port),
		script("ask", fmt.Sprintf("%s ask {{inputs.parameters.ip}}:%s {{workflow.name}}", program, port), takesIP)))
	requireOneNodeEach(t, f.Agent, names)
}

func TestSidecarsTakeTurnsAtAnUndeclaredPort(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	a, port, program := harness.Dev(t), freePort(t), testProgram(t)
	// The port is in a variable, where nothing can find it. A task ends well only if nothing but its own sidecar has answered.
	ask := fmt.Sprintf(`until out=$(%s ask 127.0.0.1:$PORT {{inputs.parameters.i}}); do case $out in reached*) exit 1; esac; sleep 0.05; done`, program)
	sidecar := fmt.Sprintf(`sidecars: [{name: db, command: [sh, -c, "exec %s serve 127.0.0.1:$((%s)) {{inputs.parameters.i}}"]}]`, program, port)
	a.Run(0, "wait", a.Submit(workflow("", fanOut(4), script("item", "PORT="+port+"; "+ask, takesItem, sidecar))))
}

func TestAnotherProgramsListenerDoesNotMakeADaemonReady(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	a, port := harness.Dev(t), freePort(t)
	text := workflow("", `{name: main, steps: [[{name: db, template: db}]]}`,
		fmt.Sprintf(`{name: db, daemon: true, container: {command: [sh, -c, "echo up >$DIR/up; exec sleep 1000"], readinessProbe: {tcpSocket: {port: %s}}}}`, port))
	name := a.Submit(text)
	a.AwaitLines("up", 1)
	listener, err := net.Listen("tcp", "127.0.0.1:"+port)
	harness.Must(t, err)
	defer listener.Close()
	if runtime.GOOS == "linux" {
		a.AwaitSteps(name, 1, func(s api.Step) bool { return strings.Contains(s.Message, "is not a process of the task") })
	}
	a.Run(0, "terminate", name)
	a.Run(1, "wait", name)

	a.Run(1, "run", "-driver", "raw_exec", a.File("w.yaml", text)).Says("another program listens on its port " + port)
}

// ownDaemon is a workflow of BusyBox containers, whose tasks fail unless they reach their own daemon.
func ownDaemon(image, spec, port string) string {
	container := func(commands string) string { return fmt.Sprintf("image: %q, command: [sh, -c, %q]", image, commands) }
	return workflow(spec, asksFourTimes,
		fmt.Sprintf(`{name: db, daemon: true, container: {%s, readinessProbe: {exec: {command: [wget, -qO-, "http://127.0.0.1:%s/"]}}}}`,
			container("mkdir -p /tmp/www; echo {{workflow.name}} >/tmp/www/index.html; httpd -p "+port+" -h /tmp/www; trap exit TERM; sleep 1000 & wait"), port),
		fmt.Sprintf(`{name: ask, %s, container: {%s}}`, takesIP, container("test $(wget -qO- http://{{inputs.parameters.ip}}:"+port+"/) = {{workflow.name}}")))
}

func TestContainersReachTheirOwnDaemons(t *testing.T) {
	testenv.Slow(t)
	host, f := dockertest.Host(t), newFleet(t)
	f.Shell = f.With("DOCKER_HOST=" + host)
	for _, name := range []string{"a", "b"} {
		f.join(name, "-driver", "docker", "-allow-host-network")
	}
	for _, spec := range []string{"", "hostNetwork: true"} {
		requireOneNodeEach(t, f.Agent, runFourAtOnce(f.Agent, ownDaemon(dockertest.Image, spec, freePort(t))))
	}
}

func TestHostNetworkUnderDockerNeedsConsent(t *testing.T) {
	testenv.Slow(t)
	s := harness.NewShell(t).With("DOCKER_HOST=" + dockertest.Host(t))
	file := s.File("w.yaml", workflow("hostNetwork: true", "{name: main, container: {"+busybox("readlink /proc/self/ns/net")+"}}"))
	own, err := os.Readlink("/proc/self/ns/net")
	harness.Must(t, err)
	s.Run(0, "run", "-driver", "docker", "-allow-host-network", file).Prints(own)
	// Of the test engines, only Podman has a bridge.
	if without := s.Run(0, "run", "-driver", "docker", file); isPodman(t) {
		without.Lacks(own).Prints("-allow-host-network")
	} else {
		without.Prints(own).Lacks("-allow-host-network")
	}
}
