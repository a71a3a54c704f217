package scheduler

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/fit"
	"github.com/weirflow/weir/structs"
)

// Argo's messages, which retry expressions match on.
const (
	podDeadlineMessage  = "Pod was active on the node longer than the specified deadline"
	stepDeadlineMessage = "Step exceeded its deadline"
)

// startClocks sets a pod step's timeouts, which count from when it was revealed, and returns what it asks of its node.
func (r *run) startClocks(s *structs.Step) (*structs.Demand, error) {
	needs, err := r.eval().Needs(s)
	if err != nil {
		return nil, err
	}
	if needs.Timeout > 0 {
		s.PendingDeadline = s.StartedAt.Add(needs.Timeout)
		limit(s, s.PendingDeadline, podDeadlineMessage)
	}
	if needs.PendingTimeout > 0 {
		s.PendingDeadline = structs.Earliest(s.PendingDeadline, s.StartedAt.Add(needs.PendingTimeout))
	}
	s.ActiveFor = needs.ActiveFor
	return &needs.Demand, checkDevices(needs.Demand.Resources)
}

// openPod queues a pod step for a node.
func (r *run) openPod(s *structs.Step) error {
	s.Phase = structs.PhasePending
	demand, err := r.startClocks(s)
	if err != nil {
		return err
	}
	s.Message = ""
	if lack := fit.Unmet(demand, state.All[*structs.Node](r.draft.Reader)); lack != "" {
		// It is dated, since a node that joins rewrites no waiting step. `weir why` has the present cause.
		s.Message = clip("when queued: " + lack)
	}
	r.header.Round = max(r.header.Round, r.cluster.Round) + 1
	r.enqueue(s, structs.Waiter{Queue: demand.Queue(), Priority: r.header.Priority, Round: r.header.Round})
	return nil
}

// advancePod acts on a halt. A task that has a node is only told to stop: it keeps all that it holds
// until the node reports that it is gone.
func (r *run) advancePod(s *structs.Step, halt *structs.Halt) {
	switch {
	case halt == nil:
	case s.Allocation == 0:
		r.withhold(s, halt)
	case halt.Mode >= structs.HaltStop:
		r.stopTask(s, halt.Message)
	}
}

func (r *run) stopTask(s *structs.Step, cause string) {
	if order := *r.draft.Allocation(s.Node, s.Allocation); !order.Stop {
		order.Stop, order.Index = true, r.draft.Index()
		r.draft.Put(&order)
		s.Message = clip("stopping: " + cause)
	}
}

// allocate puts a pod step that has reached the head of its queue on a node.
func (r *run) allocate(s *structs.Step, node *structs.Node, wanted structs.Resources) {
	if r.expire(s); r.haltOf(s) != nil {
		return
	}
	r.result.Waits.ForNodes = append(r.result.Waits.ForNodes, r.now.Sub(s.Place.Since))
	r.dequeue(s)
	r.cluster.LastAllocation = max(r.cluster.LastAllocation+1, structs.AllocationID(r.now.Std().UnixMicro()))
	s.Execution, s.Message = structs.Execution{Allocation: r.cluster.LastAllocation, Node: node.ID, NodeName: node.Name}, ""
	devices := r.freeDevices(node.ID, wanted)
	task, err := r.eval().Task(s, devices)
	if err != nil {
		s.Execution = structs.Execution{}
		r.finish(s, structs.PhaseError, err.Error())
		return
	}
	allocation := &structs.Allocation{
		ID: s.Allocation, Node: node.ID, Workflow: r.header.ID, Step: s.Seq, Task: task, Index: r.draft.Index(),
		Resources: wanted, Devices: devices,
	}
	r.draft.Put(allocation)
	r.countOnNode(allocation, 1)
}

// report takes a node's word on a live allocation. Any other is late or repeated, and changes nothing.
func (p *pass) report(node structs.NodeID, report *structs.AllocationReport) {
	allocation := p.draft.Allocation(node, report.ID)
	if allocation == nil {
		return
	}
	p.change(allocation.Workflow, func(r *run) {
		s := r.step(allocation.Step)
		s.Driver, s.ImageIgnored = cmp.Or(report.Driver, s.Driver), s.ImageIgnored || report.ImageIgnored
		if report.StartedAt != 0 && s.RanAt == 0 {
			r.taskStarted(s, report.StartedAt)
		}
		if report.End != nil {
			r.taskEnded(s, allocation, report.End)
		}
		r.visit(s)
	})
}

func (r *run) taskStarted(s *structs.Step, at structs.Time) {
	// The node's clock is believed only as far as it agrees with what the leader knows.
	s.Phase, s.RanAt, s.PendingDeadline = structs.PhaseRunning, min(max(at, s.StartedAt), r.now), 0
	if s.ActiveFor > 0 {
		limit(s, s.RanAt.Add(s.ActiveFor), podDeadlineMessage)
	}
	// Hooks see the step Running even if its end came in the same report.
	r.runHooks(s)
}

func (r *run) taskEnded(s *structs.Step, allocation *structs.Allocation, end *structs.TaskEnd) {
	r.draft.Delete(allocation)
	r.countOnNode(allocation, -1)
	var unwritten error
	if end.ExitCode != nil {
		s.ExitCode = strconv.Itoa(*end.ExitCode)
		if !r.wrecked() {
			s.Outputs, unwritten = r.eval().Outputs(s, end.Outputs)
			if s.WantsResult {
				s.Result = new(r.eval().Value(end.Result))
			}
		}
	}
	switch halt := r.haltOf(s); {
	case allocation.Stop && halt != nil && halt.Mode >= structs.HaltStop:
		r.finishHalted(s, halt)
	case allocation.Stop:
		// Even an exit code of 0 may only mean that the task obeyed.
		r.finish(s, structs.PhaseError, strings.TrimSuffix(drainMessage(s)+"; "+end.Error, "; "))
	case end.Error != "" || end.ExitCode == nil:
		r.finish(s, structs.PhaseError, cmp.Or(end.Error, "the task ended without an exit code"))
	case *end.ExitCode != 0:
		r.finish(s, structs.PhaseFailed, r.failure(s, end))
	case unwritten != nil:
		r.finish(s, structs.PhaseError, unwritten.Error())
	default:
		r.finish(s, structs.PhaseSucceeded, "")
	}
}

// failure is the message for an exit code other than 0.
func (r *run) failure(s *structs.Step, end *structs.TaskEnd) string {
	message := fmt.Sprintf("main: Error (exit code %d)", *end.ExitCode)
	if end.Detail == "" {
		return message
	}
	if s.RanAt == 0 && !r.wrecked() {
		message += ": cannot run " + r.eval().CommandName(s)
	}
	return message + ": " + end.Detail
}
