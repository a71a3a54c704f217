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

// storeObjects applies the seed's templates, claims and CronWorkflows. It commits the templates, so that the first submission can use them.
func (s *simulation) storeObjects() {
	u := &s.users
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
		u.objects = append(u.objects, msg.ObjectRef{Kind: spec.KindCronWorkflow, Namespace: random.Pick(s.Source, u.namespaces...), Name: name})
	}
	for _, ref := range u.objects {
		s.send(s.newVersion(ref))
	}
	for u.mix.References > 0 && len(s.inbox) > 0 {
		s.tick()
	}
}

// newVersion returns the event that applies a new, random spec to an object.
func (s *simulation) newVersion(ref msg.ObjectRef) msg.ApplyEvent {
	var source any = spec.ClaimSpec{}
	switch ref.Kind {
	case spec.KindWorkflowTemplate, spec.KindClusterWorkflowTemplate:
		source = generate.Template(s.Source, s.users.mix)
	case spec.KindCronWorkflow:
		s.users.crons[ref] = generate.Cron(s.Source, s.users.mix, s.users.crons[ref])
		source = s.users.crons[ref]
	}
	text, err := json.Marshal(source)
	s.check(err)
	return msg.ApplyEvent{Objects: []*structs.Object{{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name, JSON: text}}}
}

// editObject changes, deletes, suspends or resumes an object, even if workflows are using it.
func (s *simulation) editObject() {
	ref := random.Pick(s.Source, s.users.objects...)
	switch exists := s.world.View().Object(ref.Kind, ref.Namespace, ref.Name) != nil; {
	case exists && s.Chance(25):
		s.request(msg.DeleteObjectEvent{ObjectRef: ref})
	case ref.Kind == spec.KindCronWorkflow && s.Chance(40):
		s.request(msg.SuspendCronEvent{Namespace: ref.Namespace, Name: ref.Name, Suspend: s.Chance(40)})
	default:
		s.request(s.newVersion(ref))
	}
}

// suspendCrons suspends every CronWorkflow, or new workflows would keep coming.
func (s *simulation) suspendCrons() {
	for _, ref := range s.users.objects {
		if ref.Kind == spec.KindCronWorkflow {
			s.send(msg.SuspendCronEvent{Namespace: ref.Namespace, Name: ref.Name, Suspend: true})
		}
	}
}

func (s *simulation) deleteObjects() {
	for object := range state.All[*structs.Object](s.world.View().Reader) {
		s.send(msg.DeleteObjectEvent{ObjectRef: msg.ObjectRef{Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}})
	}
}
