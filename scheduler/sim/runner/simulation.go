// Package trial plays one seed: users, nodes and faults act on a sim.World at random while an oracle judges every plan;
// then the faults stop, and everything must come to an end. docs/internals/simulator.md describes it.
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

// Tally counts what a seed got to do, by name.
type Tally map[string]int

// trial is one seed being played.
type trial struct {
	random.Dice
	world  *sim.World
	oracle *oracle.Oracle
	tally  Tally
	trace  io.Writer
	began  structs.Time

	faults faults
	users  users
	nodes  []*node
	// inbox waits for the next pass, and delayed for a later one.
	inbox, delayed []msg.Write
	// more is set if the last pass asked for another.
	more bool
}

// failure ends a trial from any depth.
type failure struct{ error }

func (t *trial) must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (t *trial) fail(format string, args ...any) { t.must(fmt.Errorf(format, args...)) }

// Run plays a seed and adds what happened to tally. Unless trace is nil, it writes the whole history there.
func Run(seed uint64, tally Tally, trace io.Writer) (err error) {
	t := &trial{Dice: random.New(seed), world: sim.NewWorld(), tally: tally, trace: trace}
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case failure:
			err = fmt.Errorf("seed %d, index %d: %w", seed, t.world.View().Cluster().Index, cause.error)
		default:
			err = fmt.Errorf("seed %d: panic: %v\n%s", seed, cause, debug.Stack())
		}
	}()
	t.setUp()
	for range t.Between(8, 24) + int(t.users.mix.Wide) {
		t.misbehave()
		t.act()
		if t.tick() && t.Roll(20) {
			t.askWhy()
		}
		t.world.Now = t.world.Now.Add(time.Duration(t.Between(0, 4)) * time.Second / 2)
	}
	t.heal()
	t.finish()
	t.clear()
	return nil
}

func (t *trial) setUp() {
	t.began, t.faults, t.users = t.world.Now, newFaults(t.Dice), newUsers(t.Dice)
	if t.users.mix.Crons > 0 {
		t.faults.Jump, t.faults.Skew, t.faults.NewLeader = t.Maybe(25), t.Maybe(60), 20
	}
	// The oracle checks the invariants along with its own rules, so that a failure shows all that is wrong.
	t.world.Unchecked = true
	t.world.PlanRows = random.Pick(t.Dice, 1, 4, 8, 16, 32, limits.PlanRows, limits.PlanRows, limits.PlanRows)
	if t.users.mix.Wide > 0 {
		t.world.PlanRows = 8
	}
	if t.Roll(30) {
		t.world.Retention = structs.Retention{
			Age: random.Pick(t.Dice, 0, 3*time.Second, time.Minute), Count: t.Between(0, 2),
			ArchiveAge: random.Pick(t.Dice, 0, 5*time.Second, time.Minute), ArchiveCount: t.Between(0, 2), ArchiveBytes: random.Pick(t.Dice, 0, 1500),
		}
	}
	t.log("plan rows %d, retention %+v\nfaults %+v\nmix %+v", t.world.PlanRows, t.world.Retention, t.faults, t.users.mix)

	var ids []structs.NodeID
	for i := range t.Between(1, 3) {
		n := t.newNode(i)
		t.nodes, ids = append(t.nodes, n), append(ids, n.ID)
		t.register(n)
	}
	t.oracle = oracle.New(t.world.View(), t.users.namespaces, t.users.names, ids)
	if t.users.mix.Locks > 0 {
		t.send(t.limits(1))
		t.send(msg.LimitEvent{Namespace: generate.LockNamespace, Lock: semaphores[0], Limit: t.Between(1, 2)})
	}
	if t.users.settings > 0 {
		t.send(t.settings())
	}
	t.storeObjects()
	t.submit()
}

func (t *trial) send(event msg.Event) { t.inbox = append(t.inbox, msg.Write{Event: event}) }

// tick lets the nodes work and the leader make at most one plan, so that anything can happen between any two.
// It reports whether there was something for the leader to do.
func (t *trial) tick() bool {
	for _, n := range t.nodes {
		t.work(n)
	}
	if at := t.world.WakeAt(); len(t.inbox) == 0 && !t.more && (at == 0 || at > t.world.Now) {
		return false
	}
	result, err := t.world.Pass(t.inbox)
	answered := t.inbox[:len(result.Outcomes)]
	t.inbox, t.more = t.inbox[len(answered):], result.More
	t.logPass(answered, result.Outcomes, result.Plan)
	t.must(err)
	t.must(t.oracle.Check(oracle.Pass{
		Writes: answered, Outcomes: result.Outcomes, Plan: result.Plan, PlanRows: t.world.PlanRows, After: t.world.View(),
		Now: t.world.Now, WakeAt: result.WakeAt, More: result.More,
	}))
	t.count(answered, result.Outcomes, result.Plan)
	for i, write := range answered {
		t.answered(write, result.Outcomes[i])
	}
	return true
}

// answered passes an outcome to whoever sent the write.
func (t *trial) answered(write msg.Write, outcome msg.Outcome) {
	switch e := write.Event.(type) {
	case msg.RegisterEvent:
		t.registered(t.node(e.Node.ID), outcome.Node)
	case msg.ReportEvent:
		t.node(e.Node).acknowledged(e.Report)
	case msg.SubmitEvent:
		if outcome.Err == nil {
			t.users.accepted[outcome.Workflow.ID] = true
		}
	case msg.CollectEvent:
		t.users.collected = max(t.users.collected, outcome.Index)
	}
}
