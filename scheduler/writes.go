package scheduler

import (
	"reflect"
	"slices"

	"github.com/weirflow/weir/scheduler/catalog"
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/scheduler/nodes"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// handlers has one line for each kind of write. A handler that refuses its event must have changed nothing.
var handlers = []handler{
	on((*pass).report),
	on((*pass).confirmCleanup),
	on((*pass).Submit),
	on((*pass).shutDownWorkflow),
	on((*pass).suspendWorkflow),
	on((*pass).unsuspendWorkflow),
	on((*pass).resumeWorkflow),
	on((*pass).setSuspendSteps),
	on((*pass).retryWorkflow),
	on((*pass).deleteWorkflow),
	on((*pass).deleteKey),
	on((*pass).archiveFinished),
	on((*pass).pauseScheduling),

	onCatalog(catalog.Catalog.Apply),
	onCatalog(catalog.Catalog.DeleteObject),
	onCatalog(catalog.Catalog.DeleteConfigMap),
	onCatalog(catalog.Catalog.DeleteSecret),
	onCatalog(catalog.Catalog.SuspendCron),
	onCatalog(catalog.Catalog.SetLimit),
	onCatalog(catalog.Catalog.DeleteLock),
	onCatalog(catalog.Catalog.CreateToken),
	onCatalog(catalog.Catalog.RevokeToken),

	on((*pass).register),
	onNodes(nodes.Registry.Leave),
	onNodes(nodes.Registry.Silence),
	onNodes(nodes.Registry.Health),
	onNodes(nodes.Registry.Images),
	onNodes(nodes.Registry.Drain),
	onNodes(nodes.Registry.Purge),
	onNodes(nodes.Registry.Moved),
}

// handler applies the events of one type.
type handler struct {
	event reflect.Type
	apply func(*pass, msg.Event) msg.Outcome
}

func on[E msg.Event](apply func(*pass, E) msg.Outcome) handler {
	return handler{reflect.TypeFor[E](), func(p *pass, e msg.Event) msg.Outcome { return apply(p, e.(E)) }}
}

func onCatalog[E msg.Event](apply func(catalog.Catalog, E) msg.Outcome) handler {
	return on(func(p *pass, e E) msg.Outcome { return apply(p.catalog, e) })
}

func onNodes[E msg.Event](apply func(nodes.Registry, E) msg.Outcome) handler {
	return on(func(p *pass, e E) msg.Outcome { return apply(p.nodes, e) })
}

func (p *pass) register(e msg.RegisterEvent) msg.Outcome {
	p.nodeQueues.NodeRegistered()
	return p.nodes.Register(e)
}

// applyWrites applies as many writes as the allowance has room for, and at least one.
func (p *pass) applyWrites(writes []msg.Write) {
	for _, write := range writes {
		var outcome msg.Outcome
		if problem := p.Contain("a request", func() { outcome = p.applyOnce(write) }); problem != "" {
			outcome = planning.Refuse(msg.CodeInternal, "nothing was changed: %s", problem)
		}
		p.result.Outcomes = append(p.result.Outcomes, outcome)
		if p.Spent() {
			return
		}
	}
}

// applyOnce applies a write, unless its request ID shows that it has been applied before.
func (p *pass) applyOnce(write msg.Write) msg.Outcome {
	if earlier := p.Draft.Repeated(write.Namespace(), write.RequestID, write.Digest); earlier != nil {
		return *earlier
	}
	if err := p.Draft.CheckRoomToRemember(write); err != nil {
		return msg.Outcome{Err: err}
	}
	i := slices.IndexFunc(handlers, func(h handler) bool { return h.event == reflect.TypeOf(write.Event) })
	if i < 0 {
		return planning.Refuse(msg.CodeInternal, "the scheduler does not know the event %T", write.Event)
	}
	outcome := handlers[i].apply(p, write.Event)
	if outcome.Err == nil {
		p.Draft.Remember(write, outcome.Receipt, p.Now)
	}
	return outcome
}

// actOn runs a user's action on a named workflow, in a transaction.
func (p *pass) actOn(ref structs.WorkflowRef, action func(*txn) *msg.Error) (outcome msg.Outcome) {
	header := p.Draft.WorkflowByName(ref)
	if header == nil && ref.Archived {
		if evicted := p.Draft.Evicted(ref); evicted != nil {
			return msg.Outcome{Err: evicted}
		}
		return planning.Refuse(msg.CodeNotFound, "archived workflow %s not found in namespace %s", ref.Name, ref.Namespace)
	} else if header == nil {
		return planning.Refuse(msg.CodeNotFound, "workflow %s not found in namespace %s", ref.Name, ref.Namespace)
	}
	if ok := p.transact(header.ID, func(tx *txn) { outcome.Workflow, outcome.Err = tx.header, action(tx) }); !ok {
		return planning.Refuse(msg.CodeInternal, "the scheduler failed on workflow %s; the leader's log has the details", header.Name)
	}
	return outcome
}

// actOnUnfinished is like actOn, but refuses a workflow that has finished.
func (p *pass) actOnUnfinished(ref structs.WorkflowRef, action func(*txn) *msg.Error) msg.Outcome {
	return p.actOn(ref, func(tx *txn) *msg.Error {
		if tx.header.Phase.Finished() {
			return msg.Errorf(msg.CodeConflict, "workflow %s has already finished (%s)", tx.header.Name, tx.header.Phase)
		}
		return action(tx)
	})
}

// pauseScheduling holds back timers, placement and retention, or lets them go on.
func (p *pass) pauseScheduling(e msg.PauseEvent) msg.Outcome {
	p.Cluster.Paused = e.Paused
	return msg.Outcome{}
}
