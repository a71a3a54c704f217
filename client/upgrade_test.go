package client_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// upgrade replaces the agent with one of another version, which to a supervisor is another binary.
func (n *node) upgrade(version string) {
	n.Helper()
	n.detach()
	n.config.Version = version
	n.start()
}

// awaitSupervisors waits until the node has registered with supervisors of these versions, and returns their process IDs.
func (n *node) awaitSupervisors(versions ...string) (processes []int) {
	n.Helper()
	n.until(fmt.Sprintf("the supervisors are %q", versions), func() bool {
		var got []string
		processes = nil
		for _, s := range n.registered[len(n.registered)-1].Node.Supervisors {
			got, processes = append(got, s.Version), append(processes, s.PID)
		}
		return slices.Equal(got, versions)
	})
	return processes
}

// gated starts a task that prints its supervisor's process ID, and "done" once it is let through.
func (n *node) gated() (id structs.AllocationID, supervisor int, open func()) {
	n.Helper()
	path, open := gate(n)
	id = n.place(shell(`echo $PPID; read _ <%s; echo done`, path))
	return id, pids(n, n.firstLine(id))[0], open
}

func TestABusyNodeGetsItsNewSupervisor(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	earlier := n.place(shell(`echo earlier`))
	n.end(earlier)
	long, old, open := n.gated()
	stopped, cleaned := n.place(shell(`echo up; exec sleep 600`)), n.place(shell(`echo $$; exec sleep 600`))
	n.firstLine(stopped)
	cleanedPID := n.firstLine(cleaned)
	n.settle.Started = []structs.AllocationID{long, stopped, cleaned}

	n.upgrade("v2")
	n.change(func() { n.settle.Started = nil })
	both := n.awaitSupervisors("v2", "")
	equal(t, "the retiring supervisor", both[1], old)
	equal(t, "a new task's supervisor", n.succeed(shell(`echo $PPID`)).Result, fmt.Sprint(both[0]))
	equal(t, "tasks that run", n.client.Running(), 3)
	equal(t, "the log of a task from before", strings.Join(n.lines(earlier), " "), "earlier")

	n.stop(stopped)
	equal(t, "the stopped task", outcome(n.end(stopped)), "exit 143")
	n.clean(structs.Cleanup{Allocations: []structs.AllocationID{cleaned}})
	wantDead(t, "after its clean-up", cleanedPID)
	next := n.logs(msg.LogsRequest{Allocation: long}).Next
	go open()
	equal(t, "the line that a follower waits for", n.logs(msg.LogsRequest{Allocation: long, Offset: next, Wait: timeout}).Lines[0].Text, "done")
	equal(t, "the long task", outcome(n.end(long)), "exit 0")

	equal(t, "the supervisor that stays", n.awaitSupervisors("v2")[0], both[0])
	awaitDeath(t, "the old supervisor", old)
	equal(t, "the long task's log", strings.Join(n.lines(long), " "), fmt.Sprint(old, " done"))
}

func TestTheSameBinaryKeepsItsSupervisor(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	_, old, _ := n.gated()
	n.upgrade("")
	equal(t, "the supervisor", n.awaitSupervisors("")[0], old)
	n.upgrade("v2")
	_, current, _ := n.gated()
	n.upgrade("v2")
	equal(t, "the supervisors", fmt.Sprint(n.awaitSupervisors("v2", "")), fmt.Sprint([]int{current, old}))
}

func TestEachRetiringSupervisorExitsWithItsOwnLastTask(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	_, first, openFirst := n.gated()
	n.upgrade("v2")
	_, second, openSecond := n.gated()
	n.upgrade("v3")
	n.awaitSupervisors("v3", "", "v2")
	openSecond()
	n.awaitSupervisors("v3", "")
	awaitDeath(t, "the second supervisor", second)
	openFirst()
	n.awaitSupervisors("v3")
	awaitDeath(t, "the first supervisor", first)
}

func TestNoSupervisorRunsAnothersAllocationAgain(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	runs := filepath.Join(t.TempDir(), "runs")
	counted := shell(`echo ran >>%s`, runs)
	repeat := func(id structs.AllocationID) {
		n.change(func() {
			delete(n.ended, id)
			n.forge(n.index, &structs.Allocation{ID: id, Task: counted})
		})
		contains(t, "a repeated order", outcome(n.end(id)), "the node delivered it")
	}
	first := n.place(counted)
	n.end(first)
	id, _, open := n.gated()
	n.upgrade("v2")
	repeat(first)
	second := n.place(counted)
	n.end(second)
	open()
	n.end(id)
	n.awaitSupervisors("v2")

	// With none alive, the next one has the first slot again.
	must(t, n.client.Shutdown(t.Context()))
	n.start().awaitSupervisors("v2")
	repeat(id)
	text, err := os.ReadFile(runs)
	must(t, err)
	equal(t, "runs", string(text), "ran\nran\n")
}

func TestAResultOutlivesARetiringSupervisor(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	id, old, open := n.gated()
	n.upgrade("v2")
	current := n.awaitSupervisors("v2", "")[0]
	n.detach()
	open()
	awaitDeath(t, "every supervisor", old, current)
	equal(t, "outcome", outcome(n.start().end(id)), "exit 0")
	n.awaitSupervisors("v2")
}

func TestASupervisorsDeathSparesTheOthersTasks(t *testing.T) {
	testenv.Slow(t)
	needLinux(t)
	t.Parallel()
	for _, victim := range []int{0, 1} {
		n := startNode(t, "raw_exec")
		var ids [2]structs.AllocationID
		var supervisors [2]int
		var open [2]func()
		ids[0], supervisors[0], open[0] = n.gated()
		n.upgrade("v2")
		ids[1], supervisors[1], open[1] = n.gated()
		must(t, syscall.Kill(supervisors[victim], syscall.SIGKILL))
		contains(t, "the victim's task", outcome(n.end(ids[victim])), "the node's supervisor died")
		n.succeed(shell(`true`))
		open[1-victim]()
		equal(t, "the other task", outcome(n.end(ids[1-victim])), "exit 0")
		n.awaitSupervisors("v2")
	}
}

func TestAFrozenPredecessorHoldsUpOnlyItsOwnTasks(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	id, old, open := n.gated()
	n.upgrade("v2")
	n.awaitSupervisors("v2", "")
	must(t, syscall.Kill(old, syscall.SIGSTOP))
	thaw := func() { _ = syscall.Kill(old, syscall.SIGCONT) }
	defer thaw()
	// Each clean-up is passed on to it, and these are more than a socket holds.
	for i := range structs.AllocationID(1000) {
		n.clean(structs.Cleanup{Allocations: []structs.AllocationID{1e6 + i}})
	}
	n.succeed(shell(`true`))

	thaw()
	open()
	equal(t, "its task", outcome(n.end(id)), "exit 0")
	n.awaitSupervisors("v2")
}

func TestShutdownEndsInheritedTasks(t *testing.T) {
	t.Parallel()
	n := startNode(t, "raw_exec")
	id, old, _ := n.gated()
	n.upgrade("v2")
	must(t, n.client.Shutdown(t.Context()))
	contains(t, "outcome", outcome(n.end(id)), "the agent shut down")
	awaitDeath(t, "the old supervisor", old)
}

func TestAnInheritedLeaseIsRenewed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	path, open := gate(t)
	id := n.place(withLease(shell(`echo up; read _ <%s`, path), shortLease, 0))
	n.firstLine(id)
	n.upgrade("v2")
	var beats int
	n.change(func() { beats = n.beats })
	n.until("the lease would have lapsed", func() bool { return n.beats > beats+int(shortLease/msg.HeartbeatInterval)+1 })
	equal(t, "tasks that run", n.client.Running(), 1)
	go open()
	equal(t, "outcome", outcome(n.end(id)), "exit 0")
}

func TestTheBudgetSparesTheLogsOfEverySupervisorsTasks(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	n.config.DiskBudget = client.DiskBudget{Bytes: 1}
	inherited, _, _ := n.start().gated()
	brief, _, open := n.gated()
	n.upgrade("v2")
	own, _, _ := n.gated()
	open()
	n.end(brief)
	eventually(t, "the finished log goes", func() bool { return n.logs(msg.LogsRequest{Allocation: brief}).Evicted != "" })
	n.firstLine(inherited)
	n.firstLine(own)
}

func TestTurnsHoldAcrossSupervisors(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := startNode(t, "raw_exec")
	at := filepath.Join(t.TempDir(), "work")
	path, open := gate(t)
	using := func(task *structs.Task) structs.AllocationID {
		return n.place(withOutputs(mounting(task, structs.Volume{}, at, ""), at+"/out"))
	}
	waits := func(report structs.AllocationReport) bool {
		return strings.Contains(report.Message, "waiting for its turn")
	}
	ids := []structs.AllocationID{using(shell(`echo 0 >%s/out; echo up; read _ <%s`, at, path))}
	n.firstLine(ids[0])
	for i := 1; i <= 2; i++ {
		n.upgrade(fmt.Sprint("v", i))
		ids = append(ids, using(shell(`echo %d >%s/out`, i, at)))
		n.liveReport(ids[i], "it waits", waits)
	}
	n.succeed(withOutputs(shell(`echo elsewhere >out`), "out"))
	open()
	for i, id := range ids {
		end := n.end(id)
		equal(t, "outcome", outcome(end), "exit 0")
		equal(t, "output", end.Outputs[0].Value, fmt.Sprint(i))
	}
}

// Each agent is a copy of the test's binary, and is killed a little later than the one before.
func TestKilledUpgradesRunEachTaskOnce(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	dir := n.config.DataDir
	n.lastID = agentTasks
	_, old, open := n.start().gated()
	n.detach()

	binary, err := os.Executable()
	must(t, err)
	content, err := os.ReadFile(binary)
	must(t, err)
	copies := []string{filepath.Join(t.TempDir(), "a"), filepath.Join(t.TempDir(), "b")}
	for _, path := range copies {
		syscall.ForkLock.RLock() // a child that inherited the open file would keep it from being run
		err := os.WriteFile(path, content, 0o700)
		syscall.ForkLock.RUnlock()
		must(t, err)
	}
	for round := range 16 {
		_, kill := startAgentFrom(t, copies[round%2], "durable", dir, 0)
		time.Sleep(time.Duration(round) * 6 * time.Millisecond)
		kill()
	}
	_, kill := startAgentFrom(t, copies[0], "durable", dir, 3)
	kill()

	n.lastID = 0
	countedTasks(n.servers, dir)
	n.start()
	for id := range structs.AllocationID(agentTasks) {
		equal(t, "outcome", outcome(n.end(id+1)), "exit 0")
	}
	wantEachRunOnce(t, dir)
	open()
	if current := n.awaitSupervisors("")[0]; current == old {
		t.Error("the first supervisor still takes the tasks")
	}
	awaitDeath(t, "the first supervisor", old)
}

// releasedServers drop what they do not know of a registration, until they are upgraded.
type releasedServers struct {
	*servers
	upgraded bool
}

func (s *releasedServers) Call(ctx context.Context, method string, request, reply any) error {
	var upgraded bool
	s.change(func() { upgraded = s.upgraded })
	if r, ok := request.(*msg.RegisterRequest); ok && !upgraded {
		r.Node.Version, r.Node.Abilities, r.Node.Supervisors = "", 0, nil
	}
	err := s.servers.Call(ctx, method, request, reply)
	if method == string(transport.NodeHeartbeat) && upgraded {
		s.change(func() {
			reply.(*msg.HeartbeatReply).LacksAbilities = s.registered[len(s.registered)-1].Node.Abilities == 0
		})
	}
	return err
}

func TestANodeTellsUpgradedServersItsAbilities(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	n := newNode(t, "raw_exec")
	released := &releasedServers{servers: n.servers}
	n.config.Servers, n.config.Version, n.config.IgnoreImages = released, "v2", true
	n.start().succeed(shell(`true`))
	n.change(func() { released.upgraded = true })
	n.awaitSupervisors("v2")
	equal(t, "abilities", n.registered[1].Node.Abilities, structs.HostPrograms|structs.IgnoreImages|structs.Features)
}

func TestANodeRefusesWhatItCannotRunAsMeant(t *testing.T) {
	eachDriver(t, func(t *testing.T, n *node) {
		imaged := shell(`true`)
		imaged.Image = "alpine"
		contains(t, "an image", outcome(n.run(imaged)), "no exit code; error: the task names the image \"alpine\"")
		contains(t, "a sidecar's image", outcome(n.run(with(shell(`true`), sidecar("side", imaged)))), "-ignore-images")
		unknown := n.order(structs.Allocation{Task: shell(`true`), Needs: structs.AllAbilities + 1})
		contains(t, "an unknown need", outcome(n.end(unknown)), "needs a newer Weir")
	})
}

func TestInputsAreRelayedWhileSupervisorsComeAndGo(t *testing.T) {
	t.Parallel()
	n := newNode(t, "raw_exec")
	transport.NodeArtifact.Handle(&n.Mux, func(context.Context, *msg.ArtifactRequest) (*msg.ArtifactReply, error) {
		return nil, msg.Errorf(msg.CodeInvalid, "the servers were asked")
	})
	fetch := func(when string) {
		remote := structs.Artifact{Name: "a", Location: structs.Location{Held: &structs.Held{Node: "other", Allocation: 1, Name: "a"}}}
		contains(t, when, outcome(n.run(loading(shell(`true`), filepath.Join(t.TempDir(), "in"), remote))), "the servers were asked")
	}
	id, first, _ := n.start().gated()
	must(t, syscall.Kill(first, syscall.SIGTERM))
	n.end(id)
	fetch("under a replaced supervisor")

	_, old, open := n.gated()
	n.upgrade("v2")
	open()
	awaitDeath(t, "the old supervisor", old)
	fetch("after the old supervisor's exit")
}
