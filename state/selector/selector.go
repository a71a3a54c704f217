// Package selector reads and applies Argo's node field selectors, such as "displayName=approve,phase!=Failed",
// and Kubernetes' label selectors.
package selector

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Selector is terms that must all hold. The zero value matches every step.
type Selector []term

type term struct {
	field, value string
	negated      bool
}

var fields = []string{"id", "name", "displayName", "phase", "templateName", "templateRef.name", "templateRef.template"}

// Parse reads a selector. A backslash keeps the next character, such as a comma in a loop item's name, in the value.
func Parse(text string) (Selector, error) {
	var s Selector
	for _, part := range split(text) {
		field, value, ok := strings.Cut(part, "=")
		if !ok {
			return nil, fmt.Errorf("in the selector, %.80q is not FIELD=VALUE or FIELD!=VALUE", part)
		}
		t := term{value: strings.TrimPrefix(value, "=")}
		field, t.negated = strings.CutSuffix(field, "!")
		t.field = strings.TrimSpace(field)
		if !slices.Contains(fields, t.field) && inputName(t.field) == "" {
			return nil, unknownField(t.field)
		}
		s = append(s, t)
	}
	return s, nil
}

func unknownField(field string) error {
	message := fmt.Sprintf("a selector has no field %.80q", field)
	if nearest, ok := lang.Nearest(field, fields); ok {
		return fmt.Errorf("%s; did you mean %q?", message, nearest)
	}
	return errors.New(message + "; use " + strings.Join(fields, ", ") + " or inputs.parameters.NAME.value")
}

func split(text string) []string {
	if strings.TrimSpace(text) == "" {
		return nil
	}
	var parts []string
	var part []byte
	for i := 0; i < len(text); i++ {
		switch {
		case text[i] == '\\' && i+1 < len(text):
			i++
			part = append(part, text[i])
		case text[i] == ',':
			parts, part = append(parts, string(part)), nil
		default:
			part = append(part, text[i])
		}
	}
	return append(parts, string(part))
}

func inputName(field string) string {
	rest, isInput := strings.CutPrefix(field, "inputs.parameters.")
	if name, isValue := strings.CutSuffix(rest, ".value"); isInput && isValue {
		return name
	}
	return ""
}

// Matches reports whether a step has an Argo node that satisfies every term.
func (s Selector) Matches(r state.Reader, header *structs.Workflow, step *structs.Step) bool {
	for _, t := range s {
		if (t.fieldOf(r, header, step) == t.value) == t.negated {
			return false
		}
	}
	return !step.Hidden
}

// fieldOf returns the value that the term's field has in a step.
func (t term) fieldOf(r state.Reader, header *structs.Workflow, step *structs.Step) string {
	switch t.field {
	case "id":
		return structs.ArgoID(header.Name, step.Path)
	case "name":
		return header.StepName(step)
	case "displayName":
		return header.DisplayName(step)
	case "phase":
		return string(step.ShownPhase())
	case "templateName":
		return program.TemplateName(step.Template)
	case "templateRef.name", "templateRef.template":
		ref := program.TemplateRef(step.Template)
		if ref == nil || !step.ByRef {
			return ""
		} else if t.field == "templateRef.name" {
			return ref.Name
		}
		return ref.Template
	}
	if input := structs.FindParameter(step.Inputs, inputName(t.field)); input != nil {
		return r.Text(header.ID, input.Value)
	}
	return ""
}
