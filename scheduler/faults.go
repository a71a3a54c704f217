package scheduler

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/placement"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Every leader would meet the same panic, since the scheduler is pure. So a panic costs only the piece of work that caused it:
// one workflow, write, timer or CronWorkflow, or failing that one stage of the pass.

// Fault is a bug that the scheduler ran into.
type Fault struct {
	// Subject is what it was working on.
	Subject string
	Message string
	Stack   string
}

// faultPause is how long a stage that has failed waits for its next try, unless there is other work.
const faultPause = time.Second

// attempt runs work. If that panics, it takes back all that work did, and returns the fault.
func (p *pass) attempt(work func()) (fault *Fault) {
	mark, cluster, result := p.Draft.Mark(), p.Cluster, p.result
	defer func() {
		cause := recover()
		if _, ok := cause.(*state.DiskError); ok {
			panic(cause) // That is this server's fault, and must not be committed as anything else's.
		} else if cause != nil {
			p.Draft.Rollback(mark)
			result.Faults = p.result.Faults
			p.Cluster, p.result = cluster, result
			fault = &Fault{Message: fmt.Sprint(cause), Stack: string(debug.Stack())}
		}
	}()
	work()
	return nil
}

// Contain runs work outside any transaction. If that panics, nothing is changed, and it returns a message for users.
func (p *pass) Contain(subject string, work func()) (problem string) {
	fault := p.attempt(work)
	if fault == nil {
		return ""
	}
	clear(p.memos)
	p.nodeQueues = placement.LoadQueues(p.Draft.Reader)
	return p.record(fault, subject, subject)
}

// record adds a fault to the result. Its message names the subject as users should see it there.
func (p *pass) record(fault *Fault, subject, inMessage string) string {
	fault.Subject, fault.Message = subject, planning.Clip("the scheduler failed on "+inMessage+": "+fault.Message)
	p.result.Faults = append(p.result.Faults, *fault)
	return fault.Message
}

// stage runs one kind of work. If that panics, the others go on without it.
func (p *pass) stage(name string, work func()) {
	if problem := p.Contain(name, work); problem != "" {
		p.stageFailed = true
	}
}

// place gives nodes to the waiting tasks. A panic ends the workflow whose task was being placed, so that the others get their turn.
func (p *pass) place(allocate placement.Allocator) {
	queues := p.nodeQueues
	problem := p.Contain("the placement of a task", func() { queues.Place(p.Context, allocate) })
	if problem == "" {
		return
	}
	if suspect := queues.Current(); suspect != nil && p.Draft.Has(suspect) {
		p.serveWaiter(suspect, func(tx *txn, s *structs.Step) {
			tx.endForFault(problem)
			tx.dequeue(s)
			tx.visit(s)
		})
		p.More = true
	} else {
		p.stageFailed = true
	}
}

// endForFault terminates the workflow, which then ends as Error without its spec being read again.
func (tx *txn) endForFault(problem string) {
	tx.header.Fault = cmp.Or(tx.header.Fault, problem)
	tx.halt(tx.top(), structs.Halt{Mode: structs.HaltTerminate, Message: tx.header.Fault})
}
