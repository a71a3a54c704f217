package rpc

import (
	"cmp"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// selector matches the labels that meet all its terms.
type selector []term

// term asks for a key, with a value if compare is set, or for the opposite.
type term struct {
	key, value       string
	compare, negated bool
}

func parseSelector(text string) (selector, error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	var terms selector
	for part := range strings.SplitSeq(text, ",") {
		t := parseTerm(strings.TrimSpace(part))
		if err := cmp.Or(spec.ValidLabelKey(t.key), spec.ValidLabelValue(t.value)); err != nil {
			return nil, structs.Errorf(structs.CodeInvalid,
				"the selector's term %.80q is not key=value, key!=value, key or !key: %v", part, err)
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func parseTerm(text string) term {
	for _, operator := range []string{"!=", "==", "="} {
		if key, value, found := strings.Cut(text, operator); found {
			return term{key: strings.TrimSpace(key), value: strings.TrimSpace(value), compare: true, negated: operator == "!="}
		}
	}
	key, negated := strings.CutPrefix(text, "!")
	return term{key: key, negated: negated}
}

func (s selector) match(labels map[string]string) bool {
	for _, t := range s {
		value, has := labels[t.key]
		if holds := has && (!t.compare || value == t.value); holds == t.negated {
			return false
		}
	}
	return true
}
