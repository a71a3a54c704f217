package selector

import (
	"reflect"
	"strings"
	"testing"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// An error quotes only the start of what it refuses.
const mostErrorBytes = 4096

// FuzzParse holds that a selector reads the same once it has been written out again.
func FuzzParse(f *testing.F) {
	for _, seed := range []string{
		"", " ", "phase=Failed", "phase==Failed,id!=w", `displayName=a(0:x\,y)`, `name=a\`, "inputs.parameters.p.value=a=b",
		"inputs.parameters..value=", "templateRef.name=t,templateRef.template=", "phase", "=", ",", "phas=x",
	} {
		f.Add(seed)
	}
	escape := strings.NewReplacer(`\`, `\\`, ",", `\,`).Replace
	reader, header := state.NewStore().View().Reader, &structs.Workflow{Name: "w"}
	step := &structs.Step{Template: "namespaced/t/main", ByRef: true, Inputs: []structs.Parameter{{Name: "p"}}}
	f.Fuzz(func(t *testing.T, text string) {
		picks, err := Parse(text)
		if err != nil {
			if len(err.Error()) > mostErrorBytes {
				t.Errorf("the error has %d bytes", len(err.Error()))
			}
			return
		}
		var parts []string
		all := true
		for _, one := range picks {
			operator := map[bool]string{false: "==", true: "!=="}[one.negated]
			parts = append(parts, escape(one.field)+operator+escape(one.value))
			all = all && Selector{one}.Matches(reader, header, step)
		}
		if again, err := Parse(strings.Join(parts, ",")); err != nil || !reflect.DeepEqual(again, picks) {
			t.Errorf("%q is %+v, but written out it is %+v: %v", text, picks, again, err)
		}
		if picks.Matches(reader, header, step) != all {
			t.Errorf("%q does not match as its terms do", text)
		}
	})
}

// FuzzParseLabels holds the same of a label selector, and that each term matches what it asks for.
func FuzzParseLabels(f *testing.F) {
	for _, seed := range []string{
		"", "a=b", "a==b, c!=d", "a in (b, c),d notin (e)", "a,!b", "a in ()", "a in (b", "a in ((b))", "example.com/a=", "!", "a=b=c", "!a=b", ",", strings.Repeat("K", mostErrorBytes) + "/a",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		terms, err := ParseLabels(text)
		if err != nil {
			if len(err.Error()) > mostErrorBytes {
				t.Errorf("the error has %d bytes", len(err.Error()))
			}
			return
		}
		var parts []string
		for _, one := range terms {
			part, value := map[bool]string{true: "!"}[one.negated]+one.key, "any"
			if one.values != nil {
				part = one.key + map[bool]string{false: " in (", true: " notin ("}[one.negated] + strings.Join(one.values, ",") + ")"
				value = one.values[0]
			}
			parts = append(parts, part)
			if alone := (Labels{one}); alone.Match(map[string]string{one.key: value}) == one.negated || alone.Match(nil) != one.negated {
				t.Errorf("the term %+v of %q matches the wrong labels", one, text)
			}
		}
		if again, err := ParseLabels(strings.Join(parts, ",")); err != nil || !reflect.DeepEqual(again, terms) {
			t.Errorf("%q is %+v, but written out it is %+v: %v", text, terms, again, err)
		}
	})
}
