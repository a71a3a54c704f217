package eval

import (
	"maps"
	"reflect"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// A demand is what a task asks of the node that will run it: labels, affinity, tolerations, resources and a fitting driver.

// demand renders what the task asks of its node. A patch merges into labels and resources, and replaces lists.
func (f *fields) demand() structs.Demand {
	var d structs.Demand
	var required *spec.NodeSelector
	f.inherit(func(s *spec.PodSettings) bool {
		d.Labels = f.entries("nodeSelector", nil, s.NodeSelector)
		return len(s.NodeSelector) > 0
	})
	f.inherit(func(s *spec.PodSettings) bool {
		required = renderedDemand(f, "affinity", s.Affinity.Required())
		return s.Affinity != nil
	})
	f.inherit(func(s *spec.PodSettings) bool {
		d.Tolerations = renderedDemand(f, "tolerations", s.Tolerations)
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
	d.Affinity, d.Tolerations = f.validTerms(required), f.validTolerations(d.Tolerations)
	d.Resources = f.totalResources(patches)
	if d.Labels != nil || d.Affinity != nil || d.Tolerations != nil || d.Resources != nil || d.NodeName != "" {
		f.fail("placement", limits.DemandBytes.Check("what the task asks of its node", len(lang.Marshal(d))))
	}
	d.Needs, d.Ports = f.driverNeeds(), f.ports()
	d.HostNetwork = d.Ports != nil && (f.hostNetwork(patches) || !d.Needs.InImages())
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

// inherit calls try with the settings of the task's template, then of the steps or DAG template that calls it, and then of the
// workflow, until try finds its field. During each call, f renders in the scope where those settings are written.
func (f *fields) inherit(try func(*spec.PodSettings) (found bool)) {
	task := f.scope
	if try(&f.Template(task.body).PodSettings) {
		return
	}
	if task.body.Boundary != 0 {
		f.scope = f.bodyScope(f.step(task.body.Boundary))
		found := try(&f.Template(f.body).PodSettings)
		f.scope = task
		if found {
			return
		}
	}
	try(&f.Program.Spec.PodSettings)
}

// renderedDemand is rendered for a part of a demand.
func renderedDemand[T any](f *fields, field string, source T) T {
	if reflect.ValueOf(source).IsZero() {
		return source // Most tasks have none, and the copy below is on the heap.
	}
	result := source
	replaceStrings(reflect.ValueOf(&result).Elem(), func(text string) string { return f.demandText(field, text) })
	return result
}

func (f *fields) quantities(source map[string]spec.Quantity) map[string]spec.Quantity {
	quantities := map[string]spec.Quantity{}
	for _, name := range slices.Sorted(maps.Keys(source)) {
		quantities[f.demandText("resources", name)] = spec.Quantity(f.demandText("resources", string(source[name])))
	}
	return quantities
}

// demandText renders one value of a demand. A value that exceeds the whole demand's limit fails at once, so that no more are rendered.
func (f *fields) demandText(field, text string) string {
	text = f.text(field, text)
	f.fail(field, limits.DemandBytes.Check("a value", len(text)))
	return text
}

func (f *fields) failOnError(field string, faults []spec.FieldError) {
	if len(faults) > 0 {
		f.fail(field, faults[0].Err)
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
			f.failOnError("affinity", r.ValidateLabel())
		}
		for _, r := range term.MatchFields {
			f.failOnError("affinity", r.ValidateField())
		}
	}
	return terms
}

func (f *fields) validTolerations(list []spec.Toleration) (valid []spec.Toleration) {
	for _, t := range list {
		f.failOnError("tolerations", t.Validate())
		t.TolerationSeconds = nil
		valid = append(valid, t)
	}
	return valid
}

// reserved returns each resource's request, or else its limit. An empty quantity counts as unset.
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
