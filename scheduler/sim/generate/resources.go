package generate

import (
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// What nodes may have and tasks may ask for. Rank is a label whose value is the node's number.
const (
	GPU   = "nvidia.com/gpu"
	Rank  = "rank"
	Taint = "reserved"
)

// LongArgument is too long for a command line, which shows only once its task is rendered.
const LongArgument = `{{=sprig.repeat(2048, sprig.repeat(64, "x"))}}`

// demands has a task ask things of its node, now and then more than any has.
func (b *builder) demands(t *spec.Template) {
	if b.Roll(b.Selectors) {
		t.NodeSelector = map[string]string{Label: "yes"}
	}
	if b.Roll(b.Leases) {
		annotate(&t.Annotations, spec.AnnotationLease, "10s")
	}
	if b.Roll(b.Needs) {
		t.Container.Image = "image"
	}
	if b.Roll(b.Needs / 4) {
		t.Container.Args = append(t.Container.Args, LongArgument)
	}
	if !b.Roll(b.Demands) {
		return
	}
	t.Container.Resources.Requests = map[string]spec.Quantity{"cpu": random.Pick[spec.Quantity](b.Dice, "1", "1", "1", "2", "2", "3")}
	if b.Roll(35) {
		t.Container.Resources.Limits = map[string]spec.Quantity{GPU: random.Pick[spec.Quantity](b.Dice, "1", "1", "2")}
	}
	if b.Roll(50) {
		t.Tolerations = []spec.Toleration{{Key: Taint, Operator: "Exists"}}
	}
	if b.Roll(10) {
		term := spec.NodeSelectorTerm{MatchExpressions: []spec.Requirement{{Key: Rank, Operator: "Gt", Values: []string{"0"}}}}
		t.Affinity = &spec.Affinity{NodeAffinity: &spec.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &spec.NodeSelector{NodeSelectorTerms: []spec.NodeSelectorTerm{term}},
		}}
	}
}

// SharedClaim names both a PersistentVolumeClaim and the volume by which workflows mount it.
const SharedClaim = "shared"

// OwnClaims are the volumeClaimTemplates.
var OwnClaims = []string{"data", "scratch"}

// declareClaims declares them all, since a borrowed template may mount any.
func (b *builder) declareClaims(s *spec.WorkflowSpec) {
	if b.Claims == 0 {
		return
	}
	for _, name := range OwnClaims {
		s.VolumeClaimTemplates = append(s.VolumeClaimTemplates, spec.PersistentVolumeClaim{Metadata: spec.ObjectMeta{Name: name}})
	}
	s.Volumes = []spec.Volume{{Name: SharedClaim, PersistentVolumeClaim: &spec.ClaimRef{ClaimName: SharedClaim}}}
	if b.Roll(30) {
		s.VolumeClaimGC = &spec.VolumeClaimGC{Strategy: "OnWorkflowCompletion"}
	}
}

// mountClaims now and then mounts two, which may be on different nodes.
func (b *builder) mountClaims(c *spec.Container) {
	if !b.Roll(b.Claims) {
		return
	}
	var names []string
	for range random.Pick(b.Dice, 1, 1, 1, 2) {
		names = appendNew(names, random.Pick(b.Dice, OwnClaims[0], OwnClaims[0], OwnClaims[1], SharedClaim))
	}
	for _, name := range names {
		c.VolumeMounts = append(c.VolumeMounts, spec.VolumeMount{Name: name, MountPath: "/mnt/" + name})
	}
}
