package nomad

import (
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
)

// value is an attribute, or an entry of one. It is read from its syntax: nothing is evaluated.
type value struct {
	*file
	name       string
	at         hcl.Range
	expression hclsyntax.Expression
}

func (v *value) refuse(format string, args ...any) { v.errorf(v.expression.Range(), format, args...) }

func (v *value) source(e hclsyntax.Expression) string { return string(e.Range().SliceBytes(v.data)) }

func (v *value) list() (entries []*value) {
	tuple, ok := v.expression.(*hclsyntax.TupleConsExpr)
	if !ok {
		v.refuse("%s must be a list, written out", v.name)
		return nil
	}
	for _, entry := range tuple.Exprs {
		entries = append(entries, &value{file: v.file, name: "an entry of " + v.name, at: entry.Range(), expression: entry})
	}
	return entries
}

func (v *value) number() int {
	text, ok := v.literal()
	n, err := strconv.ParseUint(text, 10, 31)
	if ok && err != nil {
		v.refuse("%s must be a whole number below 2^31, not %.80q", v.name, text)
	}
	if err != nil {
		return 0
	}
	return int(n)
}

// literal returns a string, a number or a boolean as text.
func (v *value) literal() (string, bool) {
	var out strings.Builder
	for _, part := range v.parts() {
		text, ok := v.constant(part)
		if !ok {
			v.errorf(part.Range(), "%s must be a plain value, and Weir does not evaluate %.80q", v.name, v.source(part))
			return "", false
		}
		out.WriteString(text)
	}
	return out.String(), true
}

// reference returns the NAME of a value that is just "${NAME}", or else "".
func (v *value) reference() string {
	if e, ok := v.expression.(*hclsyntax.TemplateWrapExpr); ok {
		return v.source(e.Wrapped)
	}
	return ""
}

// These escape {{ and $, which have a meaning in a workflow and none in a job. A tag that yields {{ is safe, because its value
// is never scanned again.
var (
	escapeTags = strings.NewReplacer("{{", "{{='{{'}}")
	escapeAll  = strings.NewReplacer("{{", "{{='{{'}}", "$", "$$")
)

// interpolated returns the text as a container must spell it: ${NAME} of a known variable becomes $(NAME).
func (v *value) interpolated(known map[string]bool) string {
	var out, plain strings.Builder
	for _, part := range v.parts() {
		if text, ok := v.constant(part); ok {
			plain.WriteString(text)
			continue
		}
		name := v.source(part)
		if !known[name] {
			v.errorf(part.Range(), "Weir does not evaluate %.80q in %s: only the task's own variables may be inserted, "+
				"and $${ stands for ${", name, v.name)
		}
		out.WriteString(escapeAll.Replace(plain.String()) + "$(" + name + ")")
		plain.Reset()
	}
	return out.String() + escapeAll.Replace(plain.String())
}

func (v *value) parts() []hclsyntax.Expression {
	switch e := v.expression.(type) {
	case *hclsyntax.TemplateExpr:
		return e.Parts
	case *hclsyntax.TemplateWrapExpr:
		return []hclsyntax.Expression{e.Wrapped}
	default:
		return []hclsyntax.Expression{e}
	}
}

func (v *value) constant(part hclsyntax.Expression) (string, bool) {
	literal, ok := part.(*hclsyntax.LiteralValueExpr)
	switch {
	case !ok || literal.Val.IsNull():
		return "", false
	case literal.Val.Type() == cty.String:
		return literal.Val.AsString(), true
	default:
		return v.source(part), true
	}
}
