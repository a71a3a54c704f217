package nomad

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs/limits"
)

// attributeLabels maps Nomad's attributes of a node to Weir's labels with the same values.
var attributeLabels = map[string]string{
	"attr.kernel.name": "kubernetes.io/os",
	"attr.cpu.arch":    "kubernetes.io/arch",
	hostnameAttribute:  "kubernetes.io/hostname",
}

const (
	nameAttribute     = "node.unique.name"
	hostnameAttribute = "attr.unique.hostname"
)

var operators = map[string]string{
	"=": "In", "==": "In", "is": "In", "!=": "NotIn", "not": "NotIn", "is_set": "Exists", "is_not_set": "DoesNotExist",
}

// withConstraints adds the constraints of a job, a group or a task to those of the blocks around it.
func withConstraints(outer spec.NodeSelectorTerm, owner *block) spec.NodeSelectorTerm {
	term := spec.NodeSelectorTerm{MatchExpressions: slices.Clip(outer.MatchExpressions), MatchFields: slices.Clip(outer.MatchFields)}
	for _, constraint := range owner.blocks("constraint", false) {
		if r, ofName := readConstraint(constraint); ofName {
			term.MatchFields = append(term.MatchFields, r)
		} else {
			term.MatchExpressions = append(term.MatchExpressions, r)
		}
		if err := limits.JobConstraints.Check("the number of constraints", len(term.MatchExpressions)+len(term.MatchFields)); err != nil {
			owner.check(constraint.at, err)
			return outer
		}
	}
	return term
}

// readConstraint converts one constraint. ofName is set if it tests the node's name, and not a label.
func readConstraint(constraint *block) (r spec.Requirement, ofName bool) {
	defer constraint.refuseRest()
	operator, value := constraint.attribute("operator"), constraint.attribute("value")
	r.Operator = "In"
	if operator != nil {
		text, ok := operator.literal()
		r.Operator = operators[text]
		if ok && r.Operator == "" {
			operator.refuse("Weir does not run the operator %.80q: use =, !=, is_set or is_not_set", text)
		}
	}
	if r.Operator == "" {
		constraint.expect("attribute", false)
		return r, false
	}
	attribute := constraint.required("attribute")
	if attribute == nil {
		return r, false
	}

	name := attribute.reference()
	compares := r.Operator == "In" || r.Operator == "NotIn"
	if compares {
		value = constraint.required("value")
	}
	if compares && value != nil {
		text, _ := value.literal()
		if name == hostnameAttribute {
			text = strings.ToLower(text) // as the label is
		}
		r.Values = []string{escapeTags.Replace(text)}
	}
	label, isMeta := strings.CutPrefix(name, "meta.")
	switch {
	case isMeta:
		r.Key = label
		constraint.check(attribute.at, spec.ValidLabelKey(label))
	case name == nameAttribute:
		r.Key = "metadata.name"
		if !compares {
			operator.refuse("every node has a name: use = or !=")
		}
	case attributeLabels[name] != "":
		r.Key = attributeLabels[name]
	default:
		attribute.refuse("Weir does not know the attribute %.80s: use ${meta.LABEL}, ${node.unique.name}, "+
			"${attr.unique.hostname}, ${attr.kernel.name} or ${attr.cpu.arch}", attribute.source(attribute.expression))
	}
	return r, name == nameAttribute
}

// affinity gives a task its own copy of all its constraints. The copies together are bounded as a file is.
func affinity(outer spec.NodeSelectorTerm, task *block) *spec.Affinity {
	term := withConstraints(outer, task)
	all := slices.Concat(term.MatchExpressions, term.MatchFields)
	if len(all) == 0 {
		return nil
	}
	if task.constraintBytes <= limits.RequestBytes.Max {
		for _, r := range all {
			task.constraintBytes += len(r.Key) + len(r.Operator) + len(strings.Join(r.Values, ""))
		}
		task.check(task.at, limits.RequestBytes.Check("the job with each task's constraints written out", task.constraintBytes))
	}
	required := &spec.NodeSelector{NodeSelectorTerms: []spec.NodeSelectorTerm{term}}
	return &spec.Affinity{NodeAffinity: &spec.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
}
