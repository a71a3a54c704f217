package spec

import (
	"errors"
	"slices"
	"strconv"
)

// Affinity restricts or ranks the nodes that a task may run on.
type Affinity struct {
	NodeAffinity    *NodeAffinity `json:"nodeAffinity,omitempty"`
	PodAffinity     Raw           `json:"podAffinity,omitempty"`
	PodAntiAffinity Raw           `json:"podAntiAffinity,omitempty"`
}

// Required returns what a node must match, or nil. The affinity may be nil.
func (a *Affinity) Required() *NodeSelector {
	if a == nil || a.NodeAffinity == nil {
		return nil
	}
	return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

// NodeAffinity selects nodes by their labels.
type NodeAffinity struct {
	RequiredDuringSchedulingIgnoredDuringExecution  *NodeSelector   `json:"requiredDuringSchedulingIgnoredDuringExecution,omitempty"`
	PreferredDuringSchedulingIgnoredDuringExecution []PreferredTerm `json:"preferredDuringSchedulingIgnoredDuringExecution,omitempty"`
}

// NodeSelector matches a node that matches any of its terms.
type NodeSelector struct {
	NodeSelectorTerms []NodeSelectorTerm `json:"nodeSelectorTerms,omitempty"`
}

// Terms returns the terms that can match. As in Kubernetes, an empty one matches no node.
func (s *NodeSelector) Terms() ([]NodeSelectorTerm, error) {
	terms := slices.DeleteFunc(slices.Clone(s.NodeSelectorTerms), func(t NodeSelectorTerm) bool {
		return len(t.MatchExpressions)+len(t.MatchFields) == 0
	})
	if len(terms) == 0 {
		return nil, errors.New("no node can match: nodeSelectorTerms needs a term with matchExpressions or matchFields")
	}
	return terms, nil
}

// PreferredTerm favours the nodes that match, by a weight.
type PreferredTerm struct {
	Weight     int32            `json:"weight,omitempty"`
	Preference NodeSelectorTerm `json:"preference,omitzero"`
}

// NodeSelectorTerm matches a node that meets all its requirements.
type NodeSelectorTerm struct {
	MatchExpressions []Requirement `json:"matchExpressions,omitempty"`
	MatchFields      []Requirement `json:"matchFields,omitempty"`
}

// Requirement tests one label or field.
type Requirement struct {
	Key      string   `json:"key,omitempty"`
	Operator string   `json:"operator,omitempty"`
	Values   []string `json:"values,omitempty"`
}

// ValidateLabel checks an entry of matchExpressions.
func (r Requirement) ValidateLabel() []FieldError {
	var f fieldErrors
	f.check("key", ValidLabelKey(r.Key))
	switch r.Operator {
	case "In", "NotIn":
		if len(r.Values) == 0 {
			f.add("values", "the operator %s needs at least one value", r.Operator)
		}
	case "Exists", "DoesNotExist":
		if len(r.Values) > 0 {
			f.add("operator", "the operator %s takes no values", r.Operator)
		}
	case "Gt", "Lt":
		if len(r.Values) != 1 {
			f.add("operator", "the operator %s needs exactly one value", r.Operator)
		} else if _, err := strconv.ParseInt(r.Values[0], 10, 64); err != nil {
			f.add("values", "the operator %s needs a whole number, not %.80q", r.Operator, r.Values[0])
		}
	default:
		f.add("operator", "operator must be In, NotIn, Exists, DoesNotExist, Gt or Lt, not %.80q", r.Operator)
	}
	return f
}

// ValidateField checks an entry of matchFields.
func (r Requirement) ValidateField() []FieldError {
	var f fieldErrors
	if r.Key != "metadata.name" {
		f.add("key", "the key of matchFields must be metadata.name, not %.80q", r.Key)
	}
	if r.Operator != "In" && r.Operator != "NotIn" {
		f.add("operator", "the operator of matchFields must be In or NotIn, not %.80q", r.Operator)
	} else if len(r.Values) == 0 {
		f.add("values", "the operator %s needs at least one value", r.Operator)
	}
	return f
}

// Toleration lets a task onto nodes with a matching taint.
type Toleration struct {
	Key               string `json:"key,omitempty"`
	Operator          string `json:"operator,omitempty"`
	Value             string `json:"value,omitempty"`
	Effect            string `json:"effect,omitempty"`
	TolerationSeconds *int64 `json:"tolerationSeconds,omitempty"`
}

// Validate checks the toleration. Without an operator it is Equal, and without an effect it tolerates any.
func (t Toleration) Validate() []FieldError {
	var f fieldErrors
	if t.Key != "" {
		f.check("key", ValidLabelKey(t.Key))
	}
	switch t.Operator {
	case "", "Equal":
		if t.Key == "" {
			f.add("operator", "a toleration without a key needs the operator Exists")
		}
	case "Exists":
		if t.Value != "" {
			f.add("value", "the operator Exists takes no value")
		}
	default:
		f.add("operator", "operator must be Equal or Exists, not %.80q", t.Operator)
	}
	if !slices.Contains([]string{"", "NoSchedule", "PreferNoSchedule", "NoExecute"}, t.Effect) {
		f.add("effect", "effect must be NoSchedule, PreferNoSchedule or NoExecute, not %.80q", t.Effect)
	}
	return f
}
