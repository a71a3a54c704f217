package program_test

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/spec/program"
)

func load(t *testing.T, main string) *program.Template {
	t.Helper()
	p, err := program.Load([]byte(`{"entrypoint": "main", "templates": [{"name": "main", ` + main + `}]}`))
	if err != nil {
		t.Fatal(err)
	}
	return p.Template("main")
}

func TestTasksAreNumberedAsArgoVisitsThem(t *testing.T) {
	dag := load(t, `"dag": {"tasks": [
		{"name": "y"}, {"name": "x", "depends": "z.Failed || z.Succeeded && m"}, {"name": "z"}, {"name": "m"}]}`)
	var order []string
	for _, task := range dag.Tasks {
		order = append(order, task.Name)
	}
	if want := []string{"m", "z", "x", "y"}; !slices.Equal(order, want) {
		t.Errorf("the order is %v, want %v", order, want)
	}
	if got := dag.Call("x").Dependencies; !slices.Equal(got, []int{0, 1}) {
		t.Errorf("a task that names another twice depends on %v", got)
	}
	selection, err := dag.Select("x")
	if err != nil || !slices.Equal(selection.Runs, []bool{true, true, true, false}) {
		t.Errorf("the target x runs %+v: %v", selection, err)
	}
}

func TestOnlyResultsThatMayBeReadAreWanted(t *testing.T) {
	for text, want := range map[string][2]bool{
		"{{steps.a.outputs.parameters.p}} {{steps.name}}":  {false, false},
		"{{steps.a.outputs.result}}":                       {true, false},
		"{{=steps['b'].outputs['result']}}":                {false, true},
		"{{=toJson(steps.a)}}":                             {true, false},
		"{{=steps[inputs.parameters.p].outputs.result}}":   {true, true},
		"{{steps.{{inputs.parameters.p}}.outputs.result}}": {true, true},
	} {
		steps := load(t, `"steps": [[{"name": "a"}, {"name": "b"}], [{"name": "c", "when": "`+text+`"}]]`)
		if got := [2]bool{steps.Call("a").WantsResult, steps.Call("b").WantsResult}; got != want {
			t.Errorf("%s wants the results of a and b: %v, want %v", text, got, want)
		}
	}
}

func TestAnInlineTemplatesExpressionsMayReadItsCallersResults(t *testing.T) {
	const (
		reads   = `"expression": "steps.a.outputs.result"`
		outputs = `"outputs": {"parameters": [{"name": "p", "valueFrom": {` + reads + `}}]}`
	)
	for _, inline := range []string{
		outputs,
		`"retryStrategy": {` + reads + `}`,
		`"steps": [[{"name": "c", "hooks": {"h": {` + reads + `}}}]]`,
		`"dag": {"tasks": [{"name": "c", "inline": {` + outputs + `}}]}`,
	} {
		steps := load(t, `"steps": [[{"name": "a"}], [{"name": "b", "inline": {`+inline+`}}]]`)
		if got := [2]bool{steps.Call("a").WantsResult, steps.Call("b").WantsResult}; got != [2]bool{true, false} {
			t.Errorf("%s wants the results of a and b: %v, want only that of a", inline, got)
		}
	}
}
