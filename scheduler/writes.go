package scheduler

import (
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// write applies one write, unless its request ID shows that it has been applied before.
func (p *pass) write(write structs.Write) structs.Outcome {
	if write.RequestID == "" {
		return p.apply(write.Event)
	}
	if earlier := p.draft.Request(write.RequestID); earlier != nil {
		if earlier.Digest != write.Digest {
			return refuse(structs.CodeConflict, "the request ID %q was already used for a different request", write.RequestID)
		}
		return structs.Outcome{Receipt: earlier.Receipt}
	}
	outcome := p.apply(write.Event)
	if outcome.Err == nil {
		p.draft.Put(&structs.Request{ID: write.RequestID, Digest: write.Digest, Receipt: outcome.Receipt})
		p.draft.Put(&structs.Timer{At: p.now.Add(limits.RequestIDAge), Request: write.RequestID})
	}
	return outcome
}

func (p *pass) apply(event structs.Event) structs.Outcome {
	switch e := event.(type) {
	case structs.SubmitEvent:
		return p.submit(&e)
	case structs.ShutdownEvent:
		return p.act(e.WorkflowRef, func(r *run) *structs.Error {
			if r.header.Phase.Finished() {
				return r.alreadyFinished()
			}
			r.shutDown(e.Strategy)
			return nil
		})
	case structs.SuspendEvent:
		return p.act(e.WorkflowRef, (*run).suspend)
	case structs.ResumeEvent:
		return p.act(e.WorkflowRef, (*run).resumeAll)
	case structs.UnsuspendEvent:
		return p.act(e.WorkflowRef, (*run).unsuspend)
	case structs.SetEvent:
		return p.act(e.WorkflowRef, func(r *run) *structs.Error { return r.set(e.Setting) })
	case structs.RetryEvent:
		return p.act(e.WorkflowRef, func(r *run) *structs.Error { return r.rerun(&e) })
	case structs.LimitEvent:
		return p.setLimit(&e)
	case structs.DeleteLockEvent:
		return p.deleteLock(&e)
	case structs.CollectEvent:
		p.cluster.CollectUpTo = p.draft.Index()
		return structs.Outcome{Receipt: structs.Receipt{Index: p.cluster.CollectUpTo}}
	case structs.DeleteEvent:
		return p.act(e.WorkflowRef, func(r *run) *structs.Error {
			r.hide()
			return nil
		})
	case structs.ApplyEvent:
		return p.applyFile(&e)
	case structs.DeleteObjectEvent:
		return p.deleteObject(e.ObjectRef)
	case structs.SuspendCronEvent:
		return p.suspendCron(&e)
	case structs.DeleteSecretEvent:
		return p.deleteSecret(e.Namespace, e.Name)
	case structs.DeleteConfigMapEvent:
		return p.deleteConfigMap(e.Namespace, e.Name)
	case structs.TokenEvent:
		return p.createToken(&e)
	case structs.RevokeEvent:
		return p.revokeToken(e.Name)
	case structs.NodeEvent:
		return p.applyToNodes(e)
	default:
		return refuse(structs.CodeInternal, "the scheduler does not know the event %T", event)
	}
}

// act runs a user's action on a named workflow. An action that refuses must have changed nothing.
func (p *pass) act(ref structs.WorkflowRef, action func(*run) *structs.Error) structs.Outcome {
	header := p.draft.WorkflowByName(ref)
	if header == nil && ref.Archived {
		return refuse(structs.CodeNotFound, "archived workflow %s not found in namespace %s", ref.Name, ref.Namespace)
	} else if header == nil {
		return refuse(structs.CodeNotFound, "workflow %s not found in namespace %s", ref.Name, ref.Namespace)
	}
	var outcome structs.Outcome
	if !p.change(header.ID, func(r *run) { outcome.Workflow, outcome.Err = r.header, action(r) }) {
		return refuse(structs.CodeInternal, "the scheduler failed on workflow %s; the leader's log has the details", header.Name)
	}
	return outcome
}

func (r *run) alreadyFinished() *structs.Error {
	return structs.Errorf(structs.CodeConflict, "workflow %s has already finished (%s)", r.header.Name, r.header.Phase)
}

func refuse(code structs.Code, format string, args ...any) structs.Outcome {
	return structs.Outcome{Err: structs.Errorf(code, format, args...)}
}
