package runner

import (
	"encoding/json"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// storeObjects applies the templates, claims and CronWorkflows of the seed, and lets a first submission see them.
func (t *trial) storeObjects() {
	u := &t.users
	if u.mix.References > 0 {
		u.objects = append(u.objects, msg.ObjectRef{Kind: spec.KindClusterWorkflowTemplate, Name: generate.Stored})
	}
	for _, namespace := range u.namespaces {
		if u.mix.References > 0 {
			u.objects = append(u.objects, msg.ObjectRef{Kind: spec.KindWorkflowTemplate, Namespace: namespace, Name: generate.Stored})
		}
		if u.mix.Claims > 0 {
			u.objects = append(u.objects, msg.ObjectRef{Kind: spec.KindPersistentVolumeClaim, Namespace: namespace, Name: generate.SharedClaim})
		}
	}
	for _, name := range []string{"cron-a", "cron-b"}[:u.mix.Crons] {
		u.objects = append(u.objects, msg.ObjectRef{Kind: spec.KindCronWorkflow, Namespace: random.Pick(t.Dice, u.namespaces...), Name: name})
	}
	for _, ref := range u.objects {
		t.send(t.edition(ref))
	}
	for u.mix.References > 0 && len(t.inbox) > 0 {
		t.tick()
	}
}

// edition applies an object with a new spec.
func (t *trial) edition(ref msg.ObjectRef) msg.ApplyEvent {
	var source any = spec.ClaimSpec{}
	switch ref.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		source = generate.Template(t.Dice, t.users.mix)
	case spec.KindCronWorkflow:
		t.users.crons[ref] = generate.Cron(t.Dice, t.users.mix, t.users.crons[ref])
		source = t.users.crons[ref]
	}
	text, err := json.Marshal(source)
	t.must(err)
	return msg.ApplyEvent{Objects: []*structs.Object{{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, JSON: text}}}
}

// editObject changes, deletes, suspends or resumes one, whatever uses it at the time.
func (t *trial) editObject() {
	ref := random.Pick(t.Dice, t.users.objects...)
	switch exists := t.world.View().Object(ref.Kind, ref.Namespace, ref.Name) != nil; {
	case exists && t.Roll(25):
		t.request(msg.DeleteObjectEvent{ObjectRef: ref})
	case ref.Kind == spec.KindCronWorkflow && t.Roll(40):
		t.request(msg.SuspendCronEvent{Namespace: ref.Namespace, Name: ref.Name, Suspend: t.Roll(40)})
	default:
		t.request(t.edition(ref))
	}
}

// suspendCrons lets the history come to an end.
func (t *trial) suspendCrons() {
	for _, ref := range t.users.objects {
		if ref.Kind == spec.KindCronWorkflow {
			t.send(msg.SuspendCronEvent{Namespace: ref.Namespace, Name: ref.Name, Suspend: true})
		}
	}
}

func (t *trial) deleteObjects() {
	for object := range state.All[*structs.Object](t.world.View().Reader) {
		t.send(msg.DeleteObjectEvent{ObjectRef: msg.ObjectRef{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}})
	}
}
