package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/harness"
)

// The servers store the parameter once, so each task and each reader must get it put back into its texts.
func TestAValueThatItemsShareReachesTasksAndReadersWhole(t *testing.T) {
	t.Parallel()
	a := harness.Dev(t)
	shared := strings.Repeat("0123456789", 2000)
	const own = "<{{inputs.parameters.i}}:{{workflow.parameters.m}}>"
	name := a.Submit(workflow("arguments: {parameters: [{name: m, value: '"+shared+"'}]}", fanOut(3), script("item",
		`[ "$(cat {{inputs.artifacts.raw.path}})" = '{{inputs.parameters.p}}' ] && echo '`+own+`' >> $DIR/seen`,
		fmt.Sprintf(`inputs: {parameters: [{name: i}, {name: p, value: %[1]q}], artifacts: [{name: raw, path: "%[2]s/in-{{inputs.parameters.i}}", raw: {data: %[1]q}}]}`, own, a.Dir))))
	a.Run(0, "wait", name)

	check := func(where string, inputs *api.Inputs) {
		want := "<" + inputs.Parameters[0].Value + ":" + shared + ">"
		if inputs.Parameters[1].Value != want || !strings.Contains(string(inputs.Artifacts[0].Raw), shared) {
			t.Errorf("%s has the inputs %.200v", where, inputs)
		}
		if !strings.Contains(strings.Join(a.Lines("seen"), "\n"), want) {
			t.Errorf("no task has seen %.40s", want)
		}
	}
	a.AwaitLines("seen", 3)
	whole := a.Get(name)
	for _, step := range a.Steps(name) {
		if step.Type == "Pod" {
			detail, _, err := a.Client.Step(t.Context(), name, step.Seq, api.StepOptions{})
			harness.Must(t, err)
			check("the step's detail", detail.Inputs)
			check("the workflow's status", whole.Status.Nodes[step.ID].Inputs)
		}
	}
}
