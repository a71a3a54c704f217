// Package runner runs the simulation of one seed. Users, nodes and injected faults act on a sim.World at random, and the oracle checks
// every plan. Then the faults stop, and every workflow must finish. Start with Run. docs/internals/simulator.md has more.
package runner

import (
	"fmt"
	"io"
	"runtime/debug"
	"time"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/scheduler/sim/oracle"
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Coverage counts how often each notable thing happened, which shows whether the seeds reach it at all.
type Coverage map[string]int

// simulation is the state of one seed's run.
type simulation struct {
	random.Source
	world     *sim.World
	oracle    *oracle.Oracle
	coverage  Coverage
	trace     io.Writer
	startedAt structs.Time
	// latest is the highest time from which the clock was set back.
	latest structs.Time

	faults faults
	users  users
	nodes  []*node
	// written has the name of every file that a task has made, and purged is set once the servers may have dropped a clean-up, as a purge does.
	written map[string]bool
	purged  bool
	// daemons has the allocation behind each address that has been reported.
	daemons map[string]*structs.Allocation
	// inbox has the writes for the next pass, and delayed has those that the network holds back.
	inbox, delayed []msg.Write
	// morePending is set if the last pass asked for another.
	morePending bool
}

// failure is the panic value that ends a simulation from any depth. Run recovers it.
type failure struct{ error }

func (s *simulation) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (s *simulation) fail(format string, args ...any) { s.check(fmt.Errorf(format, args...)) }

// Run simulates a seed, and adds what happened to coverage. If trace is not nil, it writes the whole history there.
func Run(seed uint64, coverage Coverage, trace io.Writer) (err error) {
	s := &simulation{Source: random.New(seed), world: sim.NewWorld(), coverage: coverage, trace: trace, written: map[string]bool{}}
	s.daemons = map[string]*structs.Allocation{}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("seed %d, index %d: %w", seed, s.world.View().Cluster().Index, cause.error)
		default:
			err = fmt.Errorf("seed %d: panic: %v\n%s", seed, cause, debug.Stack())
		}
	}()
	s.setUp()
	for range s.Between(8, 24) + int(s.users.mix.WideLoops) {
		s.injectFaults()
		s.actAsUsers()
		busy := s.tick()
		if busy && s.Chance(20) {
			s.checkWhy()
		}
		s.world.Now = s.world.Now.Add(time.Duration(s.Between(0, 4)) * time.Second / 2)
	}
	s.stopFaults()
	s.finishWorkflows()
	s.checkNoRowsLeak()
	s.checkNoFilesLeak()
	s.checkNodesAreForgotten()
	return nil
}

// setUp draws the seed's settings, registers the nodes, and sends the first writes.
func (s *simulation) setUp() {
	s.startedAt = s.world.Now
	s.faults = newFaults(s.Source)
	if s.faults.Spill > 0 {
		s.world.UseDisk()
	}
	s.users = newUsers(s.Source)
	if s.users.mix.Crons > 0 {
		s.faults.ClockJump, s.faults.ClockSkew, s.faults.NewLeader = s.ZeroOr(25), s.ZeroOr(60), 20
	} else {
		s.faults.ClockSkew = s.ZeroOr(30)
	}
	// The oracle checks the invariants along with its own rules, so that a failure shows all that is wrong.
	s.world.Unchecked = true
	s.world.PlanRows = random.Pick(s.Source, 1, 4, 8, 16, 32, limits.PlanRows, limits.PlanRows, limits.PlanRows)
	if s.users.mix.WideLoops > 0 {
		s.world.PlanRows = 8
	}
	if s.Chance(30) {
		s.world.Retention = structs.Retention{
			Age: random.Pick(s.Source, 0, 3*time.Second, time.Minute), Count: s.Between(0, 2),
			ArchiveAge: random.Pick(s.Source, 0, 5*time.Second, time.Minute), ArchiveCount: s.Between(0, 2), ArchiveBytes: random.Pick(s.Source, 0, 4000),
		}
	}
	s.world.CacheBytes = random.Pick(s.Source, 300, 1000, s.world.CacheBytes, s.world.CacheBytes)
	s.log("plan rows %d, cache bytes %d, retention %+v\nfaults %+v\nmix %+v", s.world.PlanRows, s.world.CacheBytes, s.world.Retention, s.faults, s.users.mix)

	var ids []structs.NodeID
	for i := range s.Between(1, 3) {
		n := s.newNode(i)
		s.nodes, ids = append(s.nodes, n), append(ids, n.ID)
		s.register(n)
	}
	s.oracle = oracle.New(s.world.View(), s.users.namespaces, s.users.names, ids)
	if s.users.mix.Locks > 0 {
		s.send(s.randomLimits(1))
		s.send(msg.LimitEvent{Namespace: generate.LockNamespace, Lock: semaphores[0], Limit: s.Between(1, 2)})
	}
	if s.users.settings > 0 {
		s.send(s.randomSettings())
	}
	for _, namespace := range s.users.namespaces {
		data := map[string]string{generate.Large: generate.LargeText(generate.Secret)}
		s.send(msg.ApplyEvent{Secrets: []*structs.Secret{{Namespace: namespace, Name: generate.Secret, Data: data}}})
	}
	s.storeObjects()
	s.submit()
}

func (s *simulation) send(event msg.Event) { s.inbox = append(s.inbox, msg.Write{Event: event}) }

// tick lets the nodes work and the leader make at most one plan, so that a fault can come
// between any two plans. It reports whether the leader had anything to do.
func (s *simulation) tick() bool {
	for _, n := range s.nodes {
		s.runNode(n)
	}
	if at := s.world.WakeAt(); len(s.inbox) == 0 && !s.morePending && (at == 0 || at > s.world.Now) {
		return false
	}
	result, err := s.world.Pass(s.inbox)
	answered := s.inbox[:len(result.Outcomes)]
	s.inbox, s.morePending = s.inbox[len(answered):], result.More
	pass := oracle.Pass{Result: result, Writes: answered, Now: s.world.Now, PlanRows: s.world.PlanRows, After: s.world.View()}
	s.logPass(pass)
	s.check(err)
	s.check(s.oracle.Check(pass))
	s.noteDroppedCleanups()
	s.checkFiles()
	s.countPass(pass)
	for i, write := range answered {
		s.deliverAnswer(write, result.Outcomes[i])
	}
	return true
}

// deliverAnswer passes a write's outcome to the node or user that sent it.
func (s *simulation) deliverAnswer(write msg.Write, outcome msg.Outcome) {
	switch e := write.Event.(type) {
	case msg.RegisterEvent:
		s.onRegistered(s.node(e.Node.ID), outcome.Node)
	case msg.ReportEvent:
		s.node(e.Node).onAcknowledged(e.Report)
	case msg.PurgeEvent:
		s.purged = s.purged || outcome.Err == nil
	case msg.SubmitEvent:
		if outcome.Err == nil {
			s.users.accepted[outcome.Workflow.ID] = true
		}
	case msg.CollectEvent:
		s.users.collected = max(s.users.collected, outcome.Index)
	}
}
