// Package rpc holds a server's endpoints. A write is parsed and validated here and then handed to the
// leader's loop; a read is answered from one view of the state, which the one blocking-query helper picks.
package rpc

import (
	"context"
	"runtime"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Leader is what the endpoints need of Raft and of the leader's loop.
type Leader interface {
	// Write puts writes in the inbox, and returns their outcomes once those are committed.
	Write(ctx context.Context, writes ...structs.Write) ([]structs.Outcome, error)
	// Confirm returns once this server is known to lead, so that its state holds every write
	// acknowledged before the call. The channel closes when it stops leading.
	Confirm(ctx context.Context) (lost <-chan struct{}, err error)
	// Contact says who leads, as far as this server knows.
	Contact() Contact
}

// Journal is what the endpoints need to know of the latest plans.
type Journal interface {
	// Changed lists the steps of a workflow that were written after one index and up to another, if that is still known.
	Changed(workflow structs.WorkflowID, after, upTo structs.Index) ([]structs.Seq, bool)
	// Passed returns a channel that is closed once the state is no longer at index.
	Passed(index structs.Index) <-chan struct{}
}

// Config is what the endpoints work on.
type Config struct {
	Store   *state.Store
	Journal Journal
	Leader  Leader
	Nodes   *Nodes
	// Labels gives the labels that a workflow is shown with, which are the ones that selectors match.
	Labels func(*structs.Workflow, *structs.Spec) map[string]string
	// Stopping closes when the server shuts down.
	Stopping <-chan struct{}
}

type endpoints struct {
	Config
	// parsers bounds how many files are parsed at once, and so the memory that a flood of them takes.
	parsers slots
}

// NewMux returns the methods of a server.
func NewMux(c Config) *transport.Mux {
	e := &endpoints{Config: c, parsers: make(slots, max(2, runtime.GOMAXPROCS(0)))}
	mux := &transport.Mux{}

	transport.WorkflowSubmit.Handle(mux, e.submit)
	transport.WorkflowSubmitJob.Handle(mux, e.submitJob)
	transport.WorkflowStop.Handle(mux, e.shutDown(structs.ShutdownStop))
	transport.WorkflowTerminate.Handle(mux, e.shutDown(structs.ShutdownTerminate))
	transport.WorkflowDelete.Handle(mux, e.deleteWorkflow)
	transport.WorkflowSuspend.Handle(mux, e.suspend)
	transport.WorkflowResume.Handle(mux, e.resume)
	transport.WorkflowSet.Handle(mux, e.set)
	transport.WorkflowRetry.Handle(mux, e.retry)
	transport.WorkflowResubmit.Handle(mux, e.resubmit)

	transport.WorkflowGet.Handle(mux, e.getWorkflow)
	transport.WorkflowWhy.Handle(mux, e.explain)
	transport.WorkflowList.Handle(mux, e.listWorkflows)
	transport.WorkflowSteps.Handle(mux, e.listSteps((*structs.Step).Listed))
	transport.WorkflowAllocations.Handle(mux, e.listSteps(placed))
	transport.WorkflowOutline.Handle(mux, e.outline)
	transport.WorkflowChanges.Handle(mux, e.changes)

	transport.ConfigMapApply.Handle(mux, e.apply)
	transport.ConfigMapDelete.Handle(mux, e.deleteConfigMap)
	transport.ConfigMapGet.Handle(mux, e.getConfigMap)
	transport.ConfigMapList.Handle(mux, e.listConfigMaps)

	transport.NodeRegister.Handle(mux, e.register)
	transport.NodeHeartbeat.Handle(mux, e.heartbeat)
	transport.NodeLeave.Handle(mux, e.leave)
	transport.NodeFeed.Handle(mux, e.feed)
	transport.NodeReport.Handle(mux, e.report)
	transport.NodeList.Handle(mux, e.listNodes)

	transport.AllocationList.Handle(mux, e.listAllocations)
	transport.AllocationLogs.Handle(mux, e.logs)

	transport.LockList.Handle(mux, e.listLocks)
	transport.LockSet.Handle(mux, e.setLock)
	transport.LockDelete.Handle(mux, e.deleteLock)

	transport.StatusLeader.Handle(mux, e.leader)
	transport.OperatorCheck.Handle(mux, e.check)
	transport.SystemCollect.Handle(mux, e.collect)
	return mux
}
