package lang

import (
	"strings"
	"testing"
)

func FuzzRender(f *testing.F) {
	for _, seed := range []string{
		"a {{item}} {{ .x }}", `{"a":{{{item}}}}`, "{{workflow.parameters.{{inputs.parameters.key}}}}",
		"{{=asInt({{item}}) + 1}}", "{{=map(1..3, {{k: #}})[0]?.k ?? retries}}", "{{='}}' /* ' */}}",
		"{{=let m = workflow.labels; sprig.keys(m) | join(sprig.uuidv4())}}",
		"{{=jsonpath(inputs.parameters.doc, '$..[?(@.n > 2)].*')}}", "{{=now().Format('15') matches '\\\\d'}}",
		"{{=sprig.regexReplaceAll('^|b*', 'abc', '$0')}}",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		e := NewEvaluator()
		first, err := e.Render(text, scope)
		e.Reset(e.now, 0)
		if again, errAgain := e.Render(text, scope); again != first || (err == nil) != (errAgain == nil) {
			t.Errorf("first %+v, %v; then %+v, %v", first, err, again, errAgain)
		}
		if !HasTag(text) && (err != nil || first.Text != text) {
			t.Errorf("text with no tag gave %+v, %v", first, err)
		}
		references, _ := References(text)
		for _, r := range references {
			if !strings.HasPrefix(text[r.Offset:], "{{") {
				t.Errorf("%+v is not at a tag", r)
			}
		}
	})
}

func FuzzWhen(f *testing.F) {
	for _, seed := range []string{"a == a", "!(1 < 2) || 'a b' =~ 'a+'", "x in (x, y) ? true : false", "'2020-01-02' > 1", "()", "a\\"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checked := CheckWhen(text)
		if _, err := When(text); err == nil && checked != nil && !HasTag(text) {
			t.Errorf("false alarm: %v", checked)
		}
	})
}

func FuzzDepends(f *testing.F) {
	for _, seed := range []string{"a", "a.Failed || !(b && c-1.AllFailed)", "((a)", "a..b"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := ParseDepends(text)
		if err != nil {
			wantError(t, text, err, "column ")
			return
		}
		odd := func(o Operand) bool { return len(o.Task)%2 == 1 }
		if negated, err := ParseDepends("!(" + text + ")"); err == nil && negated.Eval(odd) == d.Eval(odd) {
			t.Error("the expression equals its negation")
		}
	})
}
