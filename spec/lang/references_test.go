package lang

import (
	"fmt"
	"strings"
	"testing"

	"github.com/Masterminds/sprig/v3"
	"github.com/expr-lang/expr/builtin"
)

// describe writes name@offset, with = for an expression, ? for optional and * for dynamic.
func describe(references []Reference) string {
	mark := func(set bool, text string) string { return map[bool]string{true: text}[set] }
	var words []string
	for _, r := range references {
		words = append(words, fmt.Sprint(mark(r.Expression, "="), r.Name, mark(r.Optional, "?"), mark(r.Dynamic, "*"), "@", r.Offset))
	}
	return strings.Join(words, " ")
}

func TestReferences(t *testing.T) {
	for _, test := range [][2]string{
		{"plain {{", ""},
		{"a {{ item }} {{ .Values.x }}", "item@2 .Values.x@13"},
		{"{{workflow.parameters.p-{{item}}}}", "item@24 workflow.parameters*@0"},
		{" {{=steps['a-b'].outputs.result + item[0]}}", "=steps.a-b.outputs.result@1 =item@1"},
		{"{{=steps[item].status}}", "=steps*@0 =item@0"},
		{"{{=steps['{{item}}'].status}}", "item@10 =steps*@0"},
		{"{{=asInt({{item}}) + 1{{item}} + {{item}}.5}}", "item@9 item@22 item@33"},
		{"{{=1 {{item}} 2}}", "item@5"},
		{"{{=sprig.{{item}}(a)}}", "item@9 =a@0"},
		{"{{=a ?? b ?? c}}", "=a?@0 =b?@0 =c@0"},
		{"{{=a?.b + asInt(c)}}", "=a.b?@0 =c@0"},
		{"{{=('x' in a ? a.x : a.y) + a.x}}", "=a?@0 =a.x?@0 =a.y@0 =a.x@0"},
		{"{{=a.b != nil && a.b > c}}", "=a.b?@0 =a.b?@0 =c@0"},
		{"{{=(let x = x; x.y) + x}}", "=x@0 =x@0"},
		{"{{=map(split(a, ','), {{k: #, v: .name + sprig.trim(b)}})}}", "=a@0 =b@0"},
	} {
		references, err := References(test[0])
		if got := describe(references); err != nil || got != test[1] {
			t.Errorf("%s: got %s, %v; want %s", test[0], got, err, test[1])
		}
	}
}

func TestFaultsAreFoundWithoutEvaluating(t *testing.T) {
	for expression, words := range map[string]string{
		"1 +":                       "column 3",
		"1 +\n* 2":                  "line 2",
		"asint(item)":               `unknown function asint; did you mean "asInt"?`,
		"fliter(a, b)":              `did you mean "filter"?`,
		"b64dec(item)":              `did you mean "sprig.b64dec"?`,
		"false && sprig.trimm('a')": `did you mean "sprig.trim"?`,
		"spirg.trim('a')":           `did you mean "sprig.trim"?`,
		"sprig.trim":                "is not called",
		"let f = sprig; f.trim('')": "is not called",
		"sprig.env('HOME')":         "sprig.env is not allowed",
		"sprig.getHostByName('')":   "uses the network",
		"sprig.genPrivateKey('')":   "is not allowed",
		"sprig.trim('a', 'b')":      "wrong number of arguments for sprig.trim: 2",
		"asInt()":                   "wrong number of arguments",
		"upper()":                   "wrong number of arguments",
		"$env":                      "not available",
	} {
		_, err := ExpressionReferences(expression)
		wantError(t, expression, err, words)
		references, err := References("{{=" + expression + "}} {{item}}")
		wantError(t, expression, err, words)
		if len(references) != 1 {
			t.Errorf("%s: the other tag gave %v", expression, references)
		}
	}
}

// A new release of either library may add functions, which need a look at their price and repeatability.
func TestLibrariesHoldOnlyReviewedFunctions(t *testing.T) {
	stock := sprig.GenericFuncMap()
	if len(stock) != 211 || len(builtin.Builtins) != 73 {
		t.Errorf("sprig has %d functions and expr %d", len(stock), len(builtin.Builtins))
	}
	for name := range refused {
		if stock[strings.TrimPrefix(name, "sprig.")] == nil || functions()[name] != nil {
			t.Errorf("%s is not sprig's, or can be called", name)
		}
	}
	for name, f := range functions() {
		if !f.takes(0) && !f.takes(1) && !f.takes(2) && !f.takes(3) {
			t.Errorf("%s takes no number of arguments", name)
		}
	}
}

func TestNearest(t *testing.T) {
	candidates := []string{"name", "image", "entrypoint", "when", "then", "b"}
	for name, want := range map[string]string{
		"NAME": "name", "naem": "name", "imag": "image", "entry_piont": "entrypoint",
		"zhen": "then", "when": "when", "a": "", "": "", "command": "",
	} {
		if got, ok := Nearest(name, candidates); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %v; want %q", name, got, ok, want)
		}
	}
}
