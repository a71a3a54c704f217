package local

import (
	"io"
	"strings"
	"testing"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"

	"github.com/google/go-cmp/cmp"
)

func equal[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestImagesAreFoundInlineAndInDefaults(t *testing.T) {
	s := &spec.WorkflowSpec{TemplateDefaults: &spec.Template{Script: &spec.Script{Container: spec.Container{Image: "default"}}}}
	dag := &spec.Template{DAG: &spec.DAG{Tasks: make([]spec.DAGTask, 3)}}
	dag.DAG.Tasks[0].Inline = &spec.Template{Container: &spec.Container{Image: "inline"}}
	dag.DAG.Tasks[1].Inline = &spec.Template{Container: &spec.Container{}}
	dag.DAG.Tasks[2].Inline = &spec.Template{Script: &spec.Script{}}
	s.Templates = []spec.Template{{Steps: [][]spec.Call{{{Inline: dag}}}}}
	equal(t, []string{"inline", "default"}, imagesOf(&manifest.Bundle{Workflows: []*spec.Workflow{{Spec: *s}}}))
}

func TestAFallbackDriverRefusesOnlyImages(t *testing.T) {
	env, task := command.NewEnv(nil, io.Discard, io.Discard), &spec.Container{}
	bundle := &manifest.Bundle{Workflows: []*spec.Workflow{{Spec: spec.WorkflowSpec{Templates: []spec.Template{{Container: task}}}}}}
	if _, err := checkImages(env, bundle, []string{"raw_exec"}, false, ""); err != nil {
		t.Errorf("without an image: %v", err)
	}
	task.Image = "alpine"
	if _, err := checkImages(env, bundle, []string{"raw_exec"}, false, ""); err == nil || !strings.Contains(err.Error(), "-driver raw_exec") {
		t.Errorf("with an image: %v", err)
	}
}

func TestImagesAreFoundInStoredTemplatesAndFurtherContainers(t *testing.T) {
	s := spec.WorkflowSpec{Templates: []spec.Template{{
		ContainerSet: &spec.ContainerSet{Containers: []spec.SetMember{{Container: spec.Container{Image: "member"}}}},
		Sidecars:     []spec.UserContainer{{Container: spec.Container{Image: "sidecar"}}},
	}}}
	equal(t, []string{"member", "sidecar"}, imagesOf(&manifest.Bundle{WorkflowTemplates: []*spec.WorkflowTemplate{{Spec: s}}}))
}
