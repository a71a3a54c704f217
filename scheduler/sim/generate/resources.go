package generate

import (
	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// These are what nodes may have and tasks may ask for. Rank is a label whose value is the node's number.
const (
	GPU   = "nvidia.com/gpu"
	Rank  = "rank"
	Taint = "reserved"
)

// LongArgument is too long for a command line. The scheduler finds that out only when it renders the task.
const LongArgument = `{{=sprig.repeat(2048, sprig.repeat(64, "x"))}}`

// addDemands has a task ask things of its node, sometimes more than any node has.
func (b *builder) addDemands(t *spec.Template) {
	if b.Chance(b.Selectors) {
		t.NodeSelector = map[string]string{Label: "yes"}
	}
	if b.Chance(b.Leases) {
		annotate(&t.Annotations, spec.AnnotationLease, "10s")
	}
	if b.Chance(b.Needs) {
		t.Container.Image = Image
	}
	if b.Chance(b.Needs / 4) {
		t.Container.Args = append(t.Container.Args, LongArgument)
	}
	if !b.Chance(b.Demands) {
		return
	}
	t.Container.Resources.Requests = map[string]spec.Quantity{"cpu": random.Pick[spec.Quantity](b.Source, "1", "1", "1", "2", "2", "3")}
	if b.Chance(35) {
		t.Container.Resources.Limits = map[string]spec.Quantity{GPU: random.Pick[spec.Quantity](b.Source, "1", "1", "2")}
	}
	if b.Chance(50) {
		t.Tolerations = []spec.Toleration{{Key: Taint, Operator: "Exists"}}
	}
	if b.Chance(10) {
		term := spec.NodeSelectorTerm{MatchExpressions: []spec.Requirement{{Key: Rank, Operator: "Gt", Values: []string{"0"}}}}
		t.Affinity = &spec.Affinity{NodeAffinity: &spec.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &spec.NodeSelector{NodeSelectorTerms: []spec.NodeSelectorTerm{term}},
		}}
	}
}

// SharedClaim names both a stored PersistentVolumeClaim and the volume by which workflows mount it.
const SharedClaim = "shared"

// ownClaims are the names of each workflow's volumeClaimTemplates.
var ownClaims = []string{"data", "scratch"}

// declareClaims declares every claim, since a stored template that the workflow calls may mount any of them.
func (b *builder) declareClaims(s *spec.WorkflowSpec) {
	if b.Claims == 0 {
		return
	}
	for _, name := range ownClaims {
		s.VolumeClaimTemplates = append(s.VolumeClaimTemplates, spec.PersistentVolumeClaim{Metadata: spec.ObjectMeta{Name: name}})
	}
	s.Volumes = []spec.Volume{{Name: SharedClaim, PersistentVolumeClaim: &spec.ClaimRef{ClaimName: SharedClaim}}}
	if b.Chance(30) {
		s.VolumeClaimGC = &spec.VolumeClaimGC{Strategy: "OnWorkflowCompletion"}
	}
}

// mountClaims may mount a claim, and sometimes mounts two, which can be on different nodes.
func (b *builder) mountClaims(c *spec.Container) {
	if !b.Chance(b.Claims) {
		return
	}
	var names []string
	for range random.Pick(b.Source, 1, 1, 1, 2) {
		names = appendNew(names, random.Pick(b.Source, ownClaims[0], ownClaims[0], ownClaims[1], SharedClaim))
	}
	for _, name := range names {
		c.VolumeMounts = append(c.VolumeMounts, spec.VolumeMount{Name: name, MountPath: "/mnt/" + name})
	}
}

// Image is the only image that generated templates name.
const Image = "image"
