package scheduler

import (
	"github.com/weirflow/weir/scheduler/internal/planning"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// write applies one write, unless its request ID shows that it has been applied before.
func (p *pass) write(write msg.Write) msg.Outcome {
	if earlier := p.Draft.Repeated(write.RequestID, write.Digest); earlier != nil {
		return *earlier
	}
	outcome := p.apply(write.Event)
	if outcome.Err == nil {
		p.Draft.Remember(structs.Request{ID: write.RequestID, Digest: write.Digest, Receipt: outcome.Receipt}, p.Now)
	}
	return outcome
}

func (p *pass) apply(event msg.Event) msg.Outcome {
	switch e := event.(type) {
	case msg.SubmitEvent:
		return p.submit(&e)
	case msg.ShutdownEvent:
		return p.act(e.WorkflowRef, func(r *run) *msg.Error {
			if r.header.Phase.Finished() {
				return r.alreadyFinished()
			}
			r.shutDown(e.Strategy)
			return nil
		})
	case msg.SuspendEvent:
		return p.act(e.WorkflowRef, (*run).suspend)
	case msg.ResumeEvent:
		return p.act(e.WorkflowRef, (*run).resumeAll)
	case msg.UnsuspendEvent:
		return p.act(e.WorkflowRef, (*run).unsuspend)
	case msg.SetEvent:
		return p.act(e.WorkflowRef, func(r *run) *msg.Error { return r.set(e.Setting) })
	case msg.RetryEvent:
		return p.act(e.WorkflowRef, func(r *run) *msg.Error { return r.rerun(&e) })
	case msg.LimitEvent:
		return p.setLimit(&e)
	case msg.DeleteLockEvent:
		return p.deleteLock(&e)
	case msg.CollectEvent:
		p.Cluster.CollectUpTo = p.Draft.Index()
		return msg.Outcome{Receipt: structs.Receipt{Index: p.Cluster.CollectUpTo}}
	case msg.DeleteEvent:
		return p.act(e.WorkflowRef, func(r *run) *msg.Error {
			r.hide()
			return nil
		})
	case msg.ApplyEvent:
		return p.applyFile(&e)
	case msg.DeleteObjectEvent:
		return p.deleteObject(e.ObjectRef)
	case msg.SuspendCronEvent:
		return p.suspendCron(&e)
	case msg.DeleteSecretEvent:
		return p.deleteSecret(e.Namespace, e.Name)
	case msg.DeleteConfigMapEvent:
		return p.deleteConfigMap(e.Namespace, e.Name)
	case msg.TokenEvent:
		return p.createToken(&e)
	case msg.RevokeEvent:
		return p.revokeToken(e.Name)
	case msg.NodeEvent:
		return p.applyToNodes(e)
	default:
		return planning.Refuse(msg.CodeInternal, "the scheduler does not know the event %T", event)
	}
}

// act runs a user's action on a named workflow. An action that refuses must have changed nothing.
func (p *pass) act(ref structs.WorkflowRef, action func(*run) *msg.Error) msg.Outcome {
	header := p.Draft.WorkflowByName(ref)
	if header == nil && ref.Archived {
		return planning.Refuse(msg.CodeNotFound, "archived workflow %s not found in namespace %s", ref.Name, ref.Namespace)
	} else if header == nil {
		return planning.Refuse(msg.CodeNotFound, "workflow %s not found in namespace %s", ref.Name, ref.Namespace)
	}
	var outcome msg.Outcome
	if !p.change(header.ID, func(r *run) { outcome.Workflow, outcome.Err = r.header, action(r) }) {
		return planning.Refuse(msg.CodeInternal, "the scheduler failed on workflow %s; the leader's log has the details", header.Name)
	}
	return outcome
}

func (r *run) alreadyFinished() *msg.Error {
	return msg.Errorf(msg.CodeConflict, "workflow %s has already finished (%s)", r.header.Name, r.header.Phase)
}
