package selector

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
)

// Labels is a Kubernetes label selector. It matches the labels that meet all its terms.
type Labels []labelTerm

// labelTerm asks for a key, with one of the values if there are any, or for the opposite.
type labelTerm struct {
	key     string
	values  []string
	negated bool
}

// ParseLabels reads terms of the forms k=v, k==v, k!=v, k in (a,b), k notin (a,b), k and !k, joined by commas.
func ParseLabels(text string) (terms Labels, _ error) {
	if strings.TrimSpace(text) == "" {
		return nil, nil
	}
	for _, part := range splitOutsideSets(text) {
		t := parseLabelTerm(strings.TrimSpace(part))
		err := spec.ValidLabelKey(t.key)
		for i := range t.values {
			t.values[i] = strings.TrimSpace(t.values[i])
			err = cmp.Or(err, spec.ValidLabelValue(t.values[i]))
		}
		if err != nil {
			return nil, fmt.Errorf("the selector's term %.80q is not key=value, key!=value, key in (a,b), key notin (a,b), key or !key: %w", part, err)
		}
		terms = append(terms, t)
	}
	return terms, nil
}

func splitOutsideSets(text string) (parts []string) {
	start, inSet := 0, false
	for i, char := range text {
		switch {
		case char == '(' || char == ')':
			inSet = char == '('
		case char == ',' && !inSet:
			parts, start = append(parts, text[start:i]), i+1
		}
	}
	return append(parts, text[start:])
}

var setTerm = regexp.MustCompile(`^(\S+)\s+(in|notin)\s*\((.*)\)$`)

func parseLabelTerm(text string) labelTerm {
	if set := setTerm.FindStringSubmatch(text); set != nil {
		return labelTerm{key: set[1], values: strings.Split(set[3], ","), negated: set[2] == "notin"}
	}
	for _, operator := range []string{"!=", "==", "="} {
		if key, value, found := strings.Cut(text, operator); found {
			return labelTerm{key: strings.TrimSpace(key), values: []string{value}, negated: operator == "!="}
		}
	}
	key, negated := strings.CutPrefix(text, "!")
	return labelTerm{key: key, negated: negated}
}

func (s Labels) Match(labels map[string]string) bool {
	for _, t := range s {
		value, has := labels[t.key]
		if holds := has && (t.values == nil || slices.Contains(t.values, value)); holds == t.negated {
			return false
		}
	}
	return true
}

// Required returns, for each key whose value the selector restricts to a set, such a set.
func (s Labels) Required() map[string][]string {
	required := map[string][]string{}
	for _, t := range s {
		if !t.negated && t.values != nil {
			required[t.key] = t.values
		}
	}
	return required
}

// Allow is Match for labels of which only some are known. It ignores the terms about all others.
func (s Labels) Allow(known map[string]string) bool {
	return !slices.ContainsFunc(s, func(t labelTerm) bool {
		_, isKnown := known[t.key]
		return isKnown && !Labels{t}.Match(known)
	})
}
