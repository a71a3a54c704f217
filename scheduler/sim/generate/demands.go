package generate

import (
	"github.com/weirflow/weir/scheduler/sim/dice"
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
	t.Container.Resources.Requests = map[string]spec.Quantity{"cpu": dice.Pick[spec.Quantity](b.Dice, "1", "1", "1", "2", "2", "3")}
	if b.Roll(35) {
		t.Container.Resources.Limits = map[string]spec.Quantity{GPU: dice.Pick[spec.Quantity](b.Dice, "1", "1", "2")}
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
