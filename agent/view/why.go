package view

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/msg"
)

// Why is the explanation of a workflow.
func Why(w *msg.Why) api.Why {
	waits := make([]api.Wait, len(w.Waits))
	for i, wait := range w.Waits {
		waits[i] = stepWait(&wait)
	}
	return api.Why{
		Name: w.Name, Namespace: w.Namespace, Phase: api.Phase(w.Phase), Summary: w.Summary, Notes: w.Notes,
		Waits: waits, More: w.More, Cycles: w.Cycles, Behind: w.Behind, Stuck: w.Stuck, Paused: w.Paused, Suspended: w.Suspended,
	}
}

func stepWait(wait *msg.StepWait) api.Wait {
	return api.Wait{
		Seq: uint64(wait.Seq), Step: wait.Step, DisplayName: wait.DisplayName, Reason: string(wait.Reason), Text: wait.Text,
		Until: instant(wait.Until), Lock: wait.Lock, Place: wait.Place, Resumable: wait.Resumable, Outputs: wait.Outputs, Like: wait.Like,
	}
}

// Lock is a lock with the first of its holders and waiters.
func Lock(l *msg.LockDetail) api.Lock {
	return api.Lock{
		Name: l.Name, Kind: string(l.Kind), Limit: l.Limit,
		Holders: lockUsers(l.Holders), Held: l.Held, Waiting: l.Waiting, Waiters: lockUsers(l.Waiters),
	}
}

func lockUsers(users []msg.LockUser) []api.LockUser {
	shown := make([]api.LockUser, len(users))
	for i, u := range users {
		shown[i] = api.LockUser{Namespace: u.Namespace, Workflow: u.Workflow, Step: u.Step, Seq: uint64(u.Seq), Priority: u.Priority, Since: instant(u.Since)}
	}
	return shown
}
