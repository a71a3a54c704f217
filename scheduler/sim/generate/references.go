package generate

import (
	"slices"

	"github.com/weirflow/weir/scheduler/sim/dice"
	"github.com/weirflow/weir/spec"
)

// Stored names each namespace's one WorkflowTemplate, and the ClusterWorkflowTemplate. Lent is its entrypoint.
const (
	Stored = "stored"
	Lent   = "lent"
)

// Template returns an edition of a stored template. Its other templates have the same names as its borrowers' own.
func Template(d dice.Dice, mix Mix) *spec.WorkflowSpec {
	mix.References, mix.Wide = 0, 0
	s := &workflow(d, mix, dice.Pick(d, 1, 2, 3)).Spec
	entry := slices.IndexFunc(s.Templates, func(t spec.Template) bool { return t.Name == s.Entrypoint })
	s.Templates[entry].Name, s.Entrypoint = Lent, Lent
	return s
}

// reference now and then returns one, to be called instead of a template of the workflow's own.
func (b *builder) reference() *spec.TemplateRef {
	if !b.Roll(b.References) {
		return nil
	}
	return &spec.TemplateRef{Name: Stored, Template: Lent, ClusterScope: b.Roll(30)}
}
