package client_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

const agentTasks = 40

// countedTasks places the same orders in whichever process calls it. Each task adds its number to a file.
func countedTasks(s *servers, dir string) {
	for i := range agentTasks {
		s.place(shell(`echo %d >>%s/runs`, i, dir))
	}
}

// runAgentIfAsked is an agent for a test to kill. It prints a line for each report, and never gets one confirmed.
func runAgentIfAsked() {
	if len(os.Args) != 3 || os.Args[0] != "test-agent" {
		return
	}
	mode, dir := os.Args[1], os.Args[2]
	s := newServers()
	s.refuse = func(request *msg.ReportRequest) error {
		fmt.Println("reporting")
		return unavailable(request)
	}
	config := client.Config{ID: "n1", DataDir: dir, Drivers: []string{"raw_exec"}, Servers: s}
	switch mode {
	case "ephemeral":
		config.Ephemeral, config.EphemeralRoot = true, dir
		s.place(shell(`echo $$ $PPID >%[1]s/draft; mv %[1]s/draft %[1]s/pids; exec sleep 600`, dir))
	case "short lease":
		s.place(leasedTask(dir, shortLease))
	case "long lease":
		s.place(leasedTask(dir, time.Hour))
	default:
		countedTasks(s, dir)
	}
	c, err := client.Start(config)
	if err != nil {
		panic(err)
	}
	fmt.Println("attached")
	<-c.Ready()
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin) // until the test has gone
	os.Exit(1)
}

// startAgent returns once the agent has printed so many lines. The function that it returns kills the agent.
func startAgent(t *testing.T, mode, dir string, lines int) (kill func()) {
	_, kill = startAgentProcess(t, mode, dir, lines)
	return kill
}

func startAgentProcess(t *testing.T, mode, dir string, lines int) (_ *os.Process, kill func()) {
	binary, err := os.Executable()
	must(t, err)
	return startAgentFrom(t, binary, mode, dir, lines)
}

func startAgentFrom(t *testing.T, binary, mode, dir string, lines int) (_ *os.Process, kill func()) {
	read, write, err := os.Pipe()
	must(t, err)
	agent := &exec.Cmd{Path: binary, Args: []string{"test-agent", mode, dir}, Stdout: write, Stderr: write, ExtraFiles: []*os.File{nil, write}}
	_, err = agent.StdinPipe()
	must(t, err)
	must(t, agent.Start())
	must(t, write.Close())
	printed := bufio.NewReader(read)
	for range lines {
		_, err := printed.ReadString('\n')
		must(t, err)
	}
	return agent.Process, func() {
		must(t, agent.Process.Kill())
		_ = agent.Wait()
		// This ends only if the supervisor has kept none of the agent's descriptors.
		_, err := io.Copy(io.Discard, printed)
		must(t, err)
		must(t, read.Close())
	}
}

func TestKilledAgentRunsEachTaskOnce(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	for lines := range 5 {
		n := newNode(t, "raw_exec")
		dir := n.config.DataDir
		startAgent(t, "durable", dir, lines)()
		startAgent(t, "durable", dir, 4-lines)()
		countedTasks(n.servers, dir)
		n.start()
		for id := range structs.AllocationID(agentTasks) {
			equal(t, "outcome", outcome(n.end(id+1)), "exit 0")
		}
		wantEachRunOnce(t, dir)
	}
}

func wantEachRunOnce(t *testing.T, dir string) {
	t.Helper()
	text, err := os.ReadFile(dir + "/runs")
	must(t, err)
	runs := pids(t, string(text))
	slices.Sort(runs)
	equal(t, "runs", len(runs), agentTasks)
	equal(t, "different runs", len(slices.Compact(runs)), agentTasks)
}

func TestEphemeralAgentTakesEverythingWithIt(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	kill := startAgent(t, "ephemeral", dir, 2)
	eventually(t, "the task starts", func() bool { return exists(dir + "/pids") })
	text, err := os.ReadFile(dir + "/pids")
	must(t, err)
	kill()
	eventually(t, "the task and the supervisor end", func() bool { return !slices.ContainsFunc(pids(t, string(text)), alive) })
	equal(t, "the folder exists", exists(dir), false)
}

func TestAgentReattaches(t *testing.T) {
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.DataDir = filepath.Join(n.config.DataDir, strings.Repeat("too-deep-for-a-socket-", 6))
	must(t, os.Mkdir(n.config.DataDir, 0o700))
	path, open := gate(t)
	id := n.start().place(shell(`echo before; read _ <%s; echo after`, path))
	n.until("it starts", func() bool { return n.started[id] })
	n.detach()

	n.settle.Started = []structs.AllocationID{id}
	n.start()
	equal(t, "running", fmt.Sprint(n.registered[1].Running), "[1]")
	open()
	equal(t, "outcome", outcome(n.end(id)), "exit 0")
	equal(t, "log", strings.Join(n.lines(id), " "), "before after")
}

func TestResultOutlivesAgentAndSupervisor(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	path, open := gate(t)
	id := n.place(withOutputs(shell(`echo $PPID; read _ <%s; echo kept >out; exit 7`, path), "out"))
	supervisor := n.firstLine(id)
	n.detach()
	open()
	eventually(t, "the idle supervisor exits", func() bool { return !alive(pids(t, supervisor)[0]) })

	end := n.start().end(id)
	equal(t, "outcome", outcome(end), "exit 7")
	equal(t, "output", end.Outputs[0].Value, "kept")
	equal(t, "log", strings.Join(n.lines(id), " "), supervisor)
}

func TestTasksOfADeadSupervisorAreKilledAndNotRerun(t *testing.T) {
	needLinux(t)
	eachDriver(t, func(t *testing.T, n *node) {
		marked := n.place(shell(`echo $PPID $$ $(` + leaveSession + `); exec sleep 600`))
		unmarked := n.place(shell(`exec env -i "PATH=$PATH" sh -c 'sleep 600 & echo $$ $!; wait'`))
		processes := n.firstLine(marked) + " " + n.firstLine(unmarked)
		n.until("both start", func() bool { return n.started[marked] && n.started[unmarked] })
		must(t, syscall.Kill(pids(t, processes)[0], syscall.SIGKILL))

		for _, id := range []structs.AllocationID{marked, unmarked} {
			contains(t, "outcome", outcome(n.end(id)), "no exit code; error: the node's supervisor died")
			equal(t, "lines", len(n.lines(id)), 1)
		}
		wantDead(t, "abandoned", processes)
		n.succeed(shell(`true`))
	})
}

func TestTerminatedSupervisorEndsItsTasks(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	id := n.place(shell(`echo $PPID; exec sleep 600`))
	must(t, syscall.Kill(pids(t, n.firstLine(id))[0], syscall.SIGTERM))
	equal(t, "outcome", outcome(n.end(id)), "exit 143; error: the node's supervisor was told to exit")
	n.succeed(shell(`true`))
}

func TestRegistrationSettlesThePast(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	unwanted, unmentioned := n.place(shell(`echo $$; exec sleep 600`)), n.place(shell(`echo $$; exec sleep 600`))
	unwantedPID, unmentionedPID := n.firstLine(unwanted), n.firstLine(unmentioned)
	n.detach()

	n.orders = nil
	forgotten := n.place(shell(`echo ran`))
	n.settle = msg.RegisterReply{Stop: []structs.AllocationID{unwanted}, Started: []structs.AllocationID{forgotten}}
	n.start()
	wantDead(t, "by the time the node is ready", unwantedPID)
	contains(t, "outcome", outcome(n.end(forgotten)), "no exit code; error: the task was lost")
	n.succeed(shell(`true`))
	equal(t, "lines of the lost task", len(n.lines(forgotten)), 0)
	equal(t, "a task that is absent from the feed is alive", alive(pids(t, unmentionedPID)[0]), true)
}

func TestCorruptJournalIsRefused(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	n.succeed(shell(`true`))
	must(t, n.client.Shutdown(t.Context()))
	path := filepath.Join(n.config.DataDir, "journal")
	content, err := os.ReadFile(path)
	must(t, err)
	content[60] ^= 1
	must(t, os.WriteFile(path, content, 0o600))
	_, err = client.Start(n.config)
	contains(t, "error", fmt.Sprint(err), path+": the journal is corrupt")
}
