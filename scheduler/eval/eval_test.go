package eval_test

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// workflow is a file with the parameter p, whose entrypoint is main.
func workflow(p, spec string) string {
	return "metadata: {name: w}\nspec:\n  entrypoint: main\n  arguments: {parameters: [{name: p, value: '" + p + "'}]}" +
		strings.ReplaceAll(strings.ReplaceAll(spec, "\n", "\n  "), "<p>", "{{workflow.parameters.p}}")
}

// firstPod submits a file to a cluster without nodes, and returns its first pod step. The context also sees rows.
func firstPod(t *testing.T, file string, rows ...structs.Row) (*eval.Context, *structs.Step) {
	t.Helper()
	events, err := sim.Load([]byte(file))
	if err != nil {
		t.Fatal(err)
	}
	world := sim.NewWorld()
	if _, err := world.Do(events...); err != nil {
		t.Fatal(err)
	}
	draft := state.NewDraft(world.View())
	for _, row := range rows {
		draft.Put(row)
	}
	header := draft.WorkflowByName(structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"})
	compiled, err := program.Load(events[len(events)-1].(msg.SubmitEvent).JSON)
	if err != nil {
		t.Fatal(err)
	}
	c := &eval.Context{Draft: draft, Header: header, Now: world.Now, Lang: lang.NewEvaluator(), Work: new(int), Memo: &eval.Memo{Program: compiled}}
	for s := range draft.Steps(header.ID, 0) {
		if s.Kind == structs.KindPod {
			return c, s
		}
	}
	t.Fatal("there is no pod step")
	return nil, nil
}
