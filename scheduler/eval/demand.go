package eval

import (
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// demand renders what the task asks of its node. A patch merges into labels and resources, and replaces lists.
func (f *fields) demand() structs.Demand {
	var d structs.Demand
	var required *spec.NodeSelector
	f.inherit(func(s *spec.PodSettings) bool {
		d.Labels = f.entries("nodeSelector", nil, s.NodeSelector)
		return len(s.NodeSelector) > 0
	})
	f.inherit(func(s *spec.PodSettings) bool {
		required = f.nodeSelector(s.Affinity.Required())
		return s.Affinity != nil
	})
	f.inherit(func(s *spec.PodSettings) bool {
		d.Tolerations = f.tolerations(s.Tolerations)
		return len(s.Tolerations) > 0
	})
	patches := f.patches()
	for _, patch := range patches {
		for key, value := range patch.NodeSelector {
			if value == nil {
				delete(d.Labels, key)
			} else {
				d.Labels[key] = *value
			}
		}
		if patch.Affinity.Required() != nil {
			required = patch.Affinity.Required()
		}
		if patch.Tolerations != nil {
			d.Tolerations = patch.Tolerations
		}
		if patch.NodeName != "" {
			d.NodeName = patch.NodeName
		}
	}

	if len(d.Labels) == 0 {
		d.Labels = nil
	}
	d.Affinity, d.Tolerations, d.Resources = f.validTerms(required), f.validTolerations(d.Tolerations), f.total(patches)
	if d.Labels != nil || d.Affinity != nil || d.Tolerations != nil || d.Resources != nil || d.NodeName != "" {
		f.fail("placement", limits.DemandBytes.Check("what the task asks of its node", len(lang.Marshal(d))))
	}
	d.Needs = f.driverNeeds()
	return d
}

// driverNeeds is what the task's containers ask of a driver. An image that cannot be rendered yet counts as one.
func (f *fields) driverNeeds() (needs structs.Abilities) {
	script := f.Template(f.body).Script
	for _, c := range f.containers() {
		image, err := f.render(c.Image)
		needs = needs.WithContainer(image != "" || err != nil, len(c.Command) > 0 || (c.role == 0 && script != nil))
	}
	return needs
}

// inherit offers take the settings of the task's template, of the steps or DAG template that calls it, and of the
// workflow, until it has found its field. Each is rendered in the scope where it is written.
func (f *fields) inherit(take func(*spec.PodSettings) (found bool)) {
	own := f.scope
	if take(&f.Template(own.body).PodSettings) {
		return
	}
	if own.body.Boundary != 0 {
		f.scope = f.bodyScope(f.step(own.body.Boundary))
		found := take(&f.Template(f.body).PodSettings)
		f.scope = own
		if found {
			return
		}
	}
	take(&f.Program.Spec.PodSettings)
}

func (f *fields) nodeSelector(source *spec.NodeSelector) *spec.NodeSelector {
	if source == nil {
		return nil
	}
	var rendered spec.NodeSelector
	for _, term := range source.NodeSelectorTerms {
		rendered.NodeSelectorTerms = append(rendered.NodeSelectorTerms, spec.NodeSelectorTerm{
			MatchExpressions: f.requirements(term.MatchExpressions), MatchFields: f.requirements(term.MatchFields),
		})
	}
	return &rendered
}

func (f *fields) requirements(source []spec.Requirement) (rendered []spec.Requirement) {
	const field = "affinity"
	for _, r := range source {
		var values []string
		for _, value := range r.Values {
			values = append(values, f.short(field, value))
		}
		rendered = append(rendered, spec.Requirement{Key: f.short(field, r.Key), Operator: f.short(field, r.Operator), Values: values})
	}
	return rendered
}

func (f *fields) tolerations(source []spec.Toleration) (rendered []spec.Toleration) {
	const field = "tolerations"
	for _, t := range source {
		rendered = append(rendered, spec.Toleration{
			Key: f.short(field, t.Key), Operator: f.short(field, t.Operator), Value: f.short(field, t.Value), Effect: f.short(field, t.Effect),
		})
	}
	return rendered
}

func (f *fields) quantities(source map[string]spec.Quantity) map[string]spec.Quantity {
	rendered := map[string]spec.Quantity{}
	for _, name := range slices.Sorted(maps.Keys(source)) {
		rendered[f.short("resources", name)] = spec.Quantity(f.short("resources", string(source[name])))
	}
	return rendered
}

// short renders one part of a demand, and stops at the first that is too long by itself.
func (f *fields) short(field, text string) string {
	text = f.text(field, text)
	f.fail(field, limits.DemandBytes.Check("a value", len(text)))
	return text
}

func (f *fields) flawless(field string, flaws []spec.Flaw) {
	if len(flaws) > 0 {
		f.fail(field, flaws[0].Err)
	}
}

func (f *fields) validTerms(required *spec.NodeSelector) []spec.NodeSelectorTerm {
	if required == nil {
		return nil
	}
	terms, err := required.Terms()
	f.fail("affinity", err)
	for _, term := range terms {
		for _, r := range term.MatchExpressions {
			f.flawless("affinity", r.LabelFlaws())
		}
		for _, r := range term.MatchFields {
			f.flawless("affinity", r.FieldFlaws())
		}
	}
	return terms
}

func (f *fields) validTolerations(list []spec.Toleration) (valid []spec.Toleration) {
	for _, t := range list {
		f.flawless("tolerations", t.Flaws())
		t.TolerationSeconds = nil
		valid = append(valid, t)
	}
	return valid
}

// reserved is each resource's request, or else its limit. An empty quantity is none.
func (f *fields) reserved(requests, caps map[string]spec.Quantity) structs.Resources {
	amounts := structs.Resources{}
	for _, layer := range []map[string]spec.Quantity{caps, requests} {
		for _, name := range slices.Sorted(maps.Keys(layer)) {
			if layer[name] != "" && spec.Reservable(name) {
				amount, err := spec.ParseAmount(name, string(layer[name]))
				f.fail("resources", err)
				amounts[name] = amount
			}
		}
	}
	maps.DeleteFunc(amounts, func(_ string, n int64) bool { return n == 0 })
	if len(amounts) == 0 {
		return nil
	}
	return amounts
}
