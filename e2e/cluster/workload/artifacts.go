package workload

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/weirflow/weir/api"
)

// handing passes an artifact from one task to the next, with a timer between them. Each artifact holds its workflow's name.
// The backoff outlasts a holder that is lost, and the loop a full disk, so that no fault may fail the workflow.
var handing = workflowKind{
	name: "handing", stages: [][]string{{"a"}, {"b"}},
	main: fmt.Sprintf(`steps: [[{name: a, %s}], [{name: wait, inline: {suspend: {duration: "1"}}}], [{name: b, template: task,
    arguments: {parameters: [{name: step, value: b}], artifacts: [{name: in, from: "{{steps.a.outputs.artifacts.out}}"}]}}]]`, callTask("a")),
	inputs: "artifacts: [{name: in, path: '$DIR/in-{{pod.name}}', optional: true}]",
	fields: "outputs: {artifacts: [{name: out, path: out, archive: {none: {}}}]}",
	retry:  `backoff: {duration: "1"}`,
	work: `[ {{inputs.parameters.step}} = a ] || [ "$(cat '$DIR/in-{{pod.name}}')" = {{workflow.name}} ] || exit 2
until printf %s {{workflow.name}} >out; do sleep 0.1; done`,
}

// auditArtifacts requires that each successful task's artifact can still be read. It was synced before the task's end was reported.
func (w *Workload) auditArtifacts(workflow stored) {
	w.t.Helper()
	tasks := w.tasksOf(workflow)
	w.cluster.Await("the artifacts of "+workflow.Name+" are read", func(ctx context.Context) error {
		artifacts, _, err := w.cluster.API.Artifacts(ctx, workflow.Name, api.ArtifactListOptions{Archived: workflow.archived})
		if err != nil {
			return err
		}
		var contents []string
		for _, artifact := range artifacts {
			if !slices.ContainsFunc(tasks, func(s api.Step) bool { return s.Seq == artifact.Seq && s.Phase == api.Succeeded }) {
				continue
			}
			content, err := w.download(ctx, workflow, artifact)
			if err != nil && w.expectOutage("reading an artifact of "+workflow.Name, err) {
				return err
			}
			contents = append(contents, string(content))
		}
		if !slices.Equal(contents, []string{workflow.Name, workflow.Name}) {
			w.t.Errorf("the artifacts of %s hold %q", workflow.Name, contents)
		}
		return nil
	})
}

func (w *Workload) download(ctx context.Context, workflow stored, artifact api.StoredArtifact) ([]byte, error) {
	content, err := w.cluster.API.OpenArtifact(ctx, workflow.Name, artifact)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}
