package lang

import (
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs/limits"
)

func TestDependsTruthTables(t *testing.T) {
	for text, want := range map[string]func(a, b, c bool) bool{
		"":                    func(_, _, _ bool) bool { return true },
		"a || b && c":         func(a, b, c bool) bool { return a || b && c },
		"a&&b||c":             func(a, b, c bool) bool { return a && b || c },
		"(a || b)\n  && !c":   func(a, b, c bool) bool { return (a || b) && !c },
		"!(a && !(b || c))":   func(a, b, c bool) bool { return !a || b || c },
		"!!a && !(!(b)) && c": func(a, b, c bool) bool { return a && b && c },
	} {
		d, err := ParseDepends(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		for bits := range 8 {
			value := map[string]bool{"a": bits&1 != 0, "b": bits&2 != 0, "c": bits&4 != 0}
			if got := d.Eval(func(o Operand) bool { return value[o.Task] }); got != want(value["a"], value["b"], value["c"]) {
				t.Errorf("%s with %v: got %v", text, value, got)
			}
		}
	}
}

func TestDependsOperands(t *testing.T) {
	d, err := ParseDepends("1st-task && (b.Failed || !b.AnySucceeded)")
	if err != nil {
		t.Fatal(err)
	}
	if want := []Operand{{"1st-task", Bare}, {"b", ResultFailed}, {"b", ResultAnySucceeded}}; !slices.Equal(d.Operands(), want) {
		t.Errorf("got %v", d.Operands())
	}
}

func TestDependsErrors(t *testing.T) {
	for text, words := range map[string]string{
		"a &&":        "column 5: expected a task's name, found the end",
		"a & b":       `column 3: expected "&&" or "||", found "&"`,
		"a and b":     `column 3: expected "&&" or "||", found "and"`,
		"(a || b":     `column 8: expected "&&", "||" or ")"`,
		"a)":          "column 2",
		"()":          "column 2",
		"a.Suceeeded": `column 3: unknown result "Suceeeded"; did you mean "Succeeded"?`,
		"a.Error":     `did you mean "Errored"?`,
		"a.Done":      "the results are Succeeded, Failed",
		"é":           `found "é"`,
	} {
		_, err := ParseDepends(text)
		wantError(t, text, err, words)
	}
	_, err := ParseDepends(strings.Repeat("(", 1<<20))
	wantLimit(t, "deep", err, limits.DependsDepth)
}

func TestDependsOnManyTasks(t *testing.T) {
	d, err := ParseDepends(strings.Repeat("(a) && ", 19_999) + "b")
	if err != nil {
		t.Fatal(err)
	}
	asked := 0
	if d.Eval(func(o Operand) bool { asked++; return o.Task == "a" }) || asked != 20_000 || len(d.Operands()) != asked {
		t.Errorf("asked about %d of %d operands", asked, len(d.Operands()))
	}
}
