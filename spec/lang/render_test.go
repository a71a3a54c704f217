package lang

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs/limits"
)

var errBroken = errors.New("the result of item 3 is not JSON")

// testScope adds to Vars the names that have no value.
type testScope struct {
	Vars
	faults map[string]error
}

func (s testScope) Lookup(name string) (string, error) {
	if err, ok := s.faults[name]; ok {
		return "", fmt.Errorf("scope says: %w", err)
	}
	return s.Vars.Lookup(name)
}

var scope = testScope{
	Vars: Vars{
		"item":                               "7",
		"inputs.parameters.n":                "41",
		"inputs.parameters.key":              "colour",
		"inputs.parameters.empty":            "",
		"inputs.parameters.tag":              "{{item}}",
		"inputs.parameters.doc":              `{"z":1,"a-b":[{"n":2,"s":"x"},{"n":3.5,"s":"y"}],"m":{"c":3,"a":1,"b":2}}`,
		"workflow.parameters":                `[{"name":"colour","value":"red"}]`,
		"workflow.parameters.colour":         "red",
		"workflow.labels.a.b/c":              "dotted",
		"workflow.labels.team":               "data",
		"workflow.creationTimestamp":         "2020-02-03T04:05:06Z",
		"workflow.creationTimestamp.RFC3339": "2020-02-03T04:05:06Z",
		"steps.flip-coin.outputs.result":     "heads",
		"steps.flip-coin.status":             "Succeeded",
	},
	faults: map[string]error{
		"retries":                      ErrLater,
		"lastRetry":                    ErrLater,
		"steps.skipped.outputs.result": ErrAbsent,
		"steps.loop.outputs.result":    errBroken,
	},
}

func wantError(t *testing.T, input string, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Errorf("%s: got error %v, want one with %q", excerpt(input), err, words)
	}
}

func wantLimit(t *testing.T, input string, err error, limit limits.Limit) {
	t.Helper()
	var exceeded *limits.ExceededError
	if !errors.As(err, &exceeded) || exceeded.Limit != limit {
		t.Errorf("%s: got error %v, want the limit %s", excerpt(input), err, limit.Name)
	}
}

func TestRender(t *testing.T) {
	e := NewEvaluator()
	for text, want := range map[string]string{
		"a {{item}} b {{ inputs.parameters.n }}":            "a 7 b 41",
		"[{{inputs.parameters.empty}}]":                     "[]",
		"{{inputs.parameters.tag}} {{item}}":                "{{item}} 7",
		"{{=inputs.parameters.tag}}":                        "{{item}}",
		"{{workflow.parameters.{{inputs.parameters.key}}}}": "red",
		"{{workflow.parameters.{{=lower('COLOUR')}}}}":      "red",
		"{{=asInt({{inputs.parameters.n}}) + 1}}":           "42",
		"{{='<{{item}}>'}}":                                 "<7>",
		`{"a":{"b":{{item}}}}`:                              `{"a":{"b":7}}`,
		`{"a":{{=1+1}}}`:                                    `{"a":2}`,
		"{{{item}}}":                                        "{7}",
		"${{{=item}}}":                                      "${7}",
		"{{ .Values.x }} {{item}}":                          "{{ .Values.x }} 7",
		"{{ printf {{item}} }}":                             "{{ printf 7 }}",
		"{% if x %}{{ x | upper }}{% endif %}":              "{% if x %}{{ x | upper }}{% endif %}",
		"{{ open {{item}} and {{item}}":                     "{{ open 7 and 7",
		"{{item":                                            "{{item",
		"{{item}} {{=1":                                     "7 {{=1",
		"{{}} {{ }} }} {{":                                  "{{}} {{ }} }} {{",
		"{{={b: {c: 1}, a: [1.5, nil]}}}":                   `{"a":[1.5,null],"b":{"c":1}}`,
		"{{=map(1..2, {{k: #}})}}":                          `[{"k":1},{"k":2}]`,
		"{{='}}' + \"'\"}}":                                 "}}'",
		"{{pod}} on {{ node }}":                             "{{pod}} on {{ node }}",
		"{{='{' + '{pod}}'}}":                               "{{pod}}",
		"{{=1 /* it's */ + 1 // isn't it\n}} {{item}}":      "2 7",
	} {
		got, err := e.Render(text, scope)
		if err != nil || got != (Rendered{Text: want}) {
			t.Errorf("%s: got %+v, %v; want %s", text, got, err, want)
		}
	}
}

func TestRenderLeavesLateTags(t *testing.T) {
	for _, tag := range []string{
		"{{ retries }}", "{{=asInt(retries) + 1}}", "{{=retries ?? '0'}}", "{{=lastRetry.status}}",
		"{{=1 + {{retries}}}}", "{{workflow.parameters.{{retries}}}}", "{{={{item}} + asInt(retries)}}",
	} {
		for text, want := range map[string]string{tag: tag, "{{item}}" + tag + "!": "7" + tag + "!"} {
			got, err := NewEvaluator().Render(text, scope)
			if err != nil || !got.Late || got.AsWritten() != want {
				t.Errorf("%s: got %+v, %v", text, got, err)
			}
		}
	}
}

func TestRenderErrors(t *testing.T) {
	for _, test := range []struct {
		text, words string
		is          error
	}{
		{"{{inputs.parameters.nope}}", "failed to resolve {{inputs.parameters.nope}}: ", ErrUnknown},
		{"{{workflow.parameters.{{item}}}}", "{{workflow.parameters.7}}", ErrUnknown},
		{"{{steps.skipped.outputs.result}}", "scope says", ErrAbsent},
		{"{{steps.loop.outputs.result}}", "item 3", errBroken},
		{"{{=workflow.parameters.nope}}", "workflow.parameters.nope: no such variable", ErrUnknown},
		{"{{=asInt(nope) + 1}}", "nope: no such variable", ErrUnknown},
		{"{{='a' + steps.skipped.outputs.result}}", "steps.skipped.outputs.result: scope says", ErrAbsent},
		{"{{=steps.loop.outputs.result ?? 'x'}}", "item 3", errBroken},
		{"{{=nil}}", "the result is nil", nil},
		{"{{=}}", "empty", nil},
		{"{{=1 +}}", "column", nil},
		{"{{='open}}", "not terminated", nil},
		{"{{=item + 1}}", "string + int", nil},
		{"{{=asInt('x')}}", "asInt", nil},
		{"{{=1/0}}", "+Inf", nil},
		{"{{=sprig.div(1, 0)}}", "divide by zero", nil},
		{"{{=sprig.fail('on purpose')}}", "on purpose", nil},
		{"{{=sprig.trunc(1.5, 'abc')}}", "cannot use 1.5", nil},
		{"{{=jsonpath('{}', '$.a')}}", "nothing is at $.a", nil},
		{"{{=jsonpath('{', '$.a')}}", "is not JSON", nil},
		{"{{=jsonpath('{}', 'a b')}}", "invalid path", nil},
		{"{{=string(now().Local)}}", "not called", nil},
		{"{{=now().Nope()}}", "no such method", nil},
	} {
		_, err := NewEvaluator().Render(test.text, scope)
		wantError(t, test.text, err, test.words)
		if test.is != nil && !errors.Is(err, test.is) {
			t.Errorf("%s: %v does not wrap %v", test.text, err, test.is)
		}
	}
}

func TestRenderIsBounded(t *testing.T) {
	_, err := NewEvaluator().Render(strings.Repeat("{{item}}", 1000), Vars{"item": strings.Repeat("x", 1<<20)})
	wantLimit(t, "a large value, many times", err, limits.TaskBytes)
}

// A scanner that went back over its text would not finish these.
func TestRenderPassesOverManyOpenBraces(t *testing.T) {
	for _, piece := range []string{"{", "{{a", "{{=", "{{='", "{{=/*", "{{ {{a}} "} {
		text := strings.Repeat(piece, 200_000)
		if got, err := NewEvaluator().Render(text, scope); err != nil || got.Text != text {
			t.Errorf("%s: the text changed, or: %v", piece, err)
		}
	}
}

func TestPlainTextAllocatesNothing(t *testing.T) {
	e, s := NewEvaluator(), Scope(scope)
	allocations := testing.AllocsPerRun(10, func() {
		if got, err := e.Render("no {tags} here", s); err != nil || got.Text != "no {tags} here" {
			t.Error(got, err)
		}
	})
	if allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

// renderingScope gives values that are themselves rendered, by the Evaluator that asks.
type renderingScope struct {
	Vars
	e *Evaluator
}

func (s renderingScope) Lookup(name string) (string, error) {
	got, err := s.e.Render(s.Vars[name], scope)
	return got.Text, err
}

func TestScopeMayUseTheEvaluator(t *testing.T) {
	e := NewEvaluator()
	got, err := e.Render("{{=item + item}} {{item}}", renderingScope{Vars{"item": "{{=item + item}}"}, e})
	if err != nil || got.Text != "7777 77" {
		t.Error(got, err)
	}
}

func TestWholeTagAndHasTag(t *testing.T) {
	for _, test := range []struct {
		text, whole string
		has         bool
	}{
		{"{{ item.a }}", "item.a", true},
		{"{{item}} ", "", true},
		{"{{a}}{{b}}", "", true},
		{"{{a.{{b}}}}", "", true},
		{"{{=item}}", "", true},
		{"{{item", "", false},
		{`{"a":{"b":1}}`, "", false},
		{"", "", false},
	} {
		name, ok := WholeTag(test.text)
		if name != test.whole || ok != (test.whole != "") || HasTag(test.text) != test.has {
			t.Errorf("%s: WholeTag = %q, %v; HasTag = %v", test.text, name, ok, HasTag(test.text))
		}
	}
}

func BenchmarkRender(b *testing.B) {
	for name, text := range map[string]string{
		"plain":      "echo hello",
		"simple":     "echo {{item}} {{inputs.parameters.n}}",
		"expression": "echo {{=asInt(inputs.parameters.n) + 1}}",
	} {
		b.Run(name, func(b *testing.B) {
			e, s := NewEvaluator(), Scope(scope)
			b.ReportAllocs()
			for b.Loop() {
				if _, err := e.Render(text, s); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func TestCompleteRendersOnlyWhatWasLeft(t *testing.T) {
	e := NewEvaluator()
	left := Defer("{{retries}}")
	got, err := e.Complete("{{item}} "+left.Text, Vars{"retries": "2"})
	if err != nil || got != (Rendered{Text: "{{item}} 2"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

// lateInput answers inputs.parameters.late as a template does whose argument still has a tag in it.
type lateInput struct {
	Scope
	e *Evaluator
}

func (s lateInput) Lookup(name string) (string, error) {
	switch name {
	case "retries":
		return "", ErrLater
	case "inputs.parameters.late":
		rendered, err := s.e.Complete(Defer("<{{retries}}>").Text, s)
		return rendered.Text, err
	}
	return s.Scope.Lookup(name)
}

func TestAValueCannotForgeALateTag(t *testing.T) {
	forged := lateMark + "{{workflow.name}}" + lateMark
	for _, c := range []struct{ text, value, want string }{
		{"{{item}} {{retries}}", forged, forged + " 2"},
		{"{{retries}} {{item}}", lateMark + escapedMark + escapeMark, "2 " + lateMark + escapedMark + escapeMark},
		{"{{item}}{{inputs.parameters.late}}{{item}}", forged, forged + "<2>" + forged},
		{"{{=item + inputs.parameters.late}}", forged, "{{workflow.name}}<2>"},
		{"{{=item + inputs.parameters.late}}", lateMark + "{{workflow.name}}", "{{workflow.name}}<2>"},
		{lateMark + "{{retries}}", "", lateMark + "2"},
	} {
		e := NewEvaluator()
		left, err := e.Render(c.text, lateInput{Vars{"item": c.value}, e})
		if err != nil || !left.Late {
			t.Fatalf("%q: got %+v, %v", c.text, left, err)
		}
		got, err := e.Complete(left.Text, Vars{"retries": "2", "workflow.name": "rendered"})
		if err != nil || got != (Rendered{Text: c.want}) {
			t.Errorf("%q with %q: got %+v, %v; want %q", c.text, c.value, got, err, c.want)
		}
	}
}
