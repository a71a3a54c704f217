// Package preview is `weir run --dry-run`. It shows what a workflow would run, as far as that can be known without running any of it.
//
// Every value comes from scheduler/eval, as in a real run. This package only walks the calls (walk.go) and draws them (text.go).
// Start reading at Of.
package preview

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/library"
	"github.com/weirflow/weir/structs"
)

type Workflow struct {
	Name       string            `json:"name"`
	Parameters map[string]string `json:"parameters,omitempty"`
	Entrypoint *Step             `json:"entrypoint"`
}

// Step is a call of a template, or one item of a looped call.
type Step struct {
	Name string `json:"name"`
	// Template is OBJECT/TEMPLATE for one that is borrowed, and empty for one that is inline.
	Template string `json:"template,omitempty"`
	// Type is the template's body, stub or loop. It is empty if the template is not known yet.
	Type string `json:"type,omitempty"`
	// Group counts a steps template's groups from 1. Depends is what a DAG's task waits for.
	Group   int    `json:"group,omitempty"`
	Depends string `json:"depends,omitempty"`
	// When is its condition, or a hook's expression. Runs is what that comes to, if it is known.
	When string `json:"when,omitempty"`
	Runs *bool  `json:"runs,omitempty"`
	// Over is what a loop runs over, if that is not known yet. Items counts them if it is.
	Over  string `json:"over,omitempty"`
	Items *int   `json:"items,omitempty"`
	// Retries is the retryStrategy's limit, or "unlimited".
	Retries    string            `json:"retries,omitempty"`
	Inputs     map[string]string `json:"inputs,omitempty"`
	Containers []Container       `json:"containers,omitempty"`
	// Request is an http template's method and URL. Duration is that of a suspend template.
	Request  string `json:"request,omitempty"`
	Duration string `json:"duration,omitempty"`
	// Cut says why steps that lie in it are not listed.
	Cut string `json:"cut,omitempty"`
	// Problems would end it as Error.
	Problems []string `json:"problems,omitempty"`
	Steps    []*Step  `json:"steps,omitempty"`
	Hooks    []*Step  `json:"hooks,omitempty"`
}

func (s *Step) addProblem(err error) {
	if err != nil && !slices.Contains(s.Problems, text(err.Error())) {
		s.Problems = append(s.Problems, text(err.Error()))
	}
}

// Container is one command of a task.
type Container struct {
	// Name is empty for the task's own.
	Name  string `json:"name,omitempty"`
	Image string `json:"image,omitempty"`
	// Env has the variables whose values are written in the template, and so no secret.
	Env     map[string]string `json:"env,omitempty"`
	Command []string          `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Source  string            `json:"source,omitempty"`
}

// A Step has one of these types, or else the name of its template's body.
const (
	typeLoop = "loop"
	typeStub = "stub"
)

// Of previews one of a bundle's workflows in a namespace. It lists the first maxItems items of each loop.
func Of(source *spec.Workflow, bundle *manifest.Bundle, namespace string, maxItems int) (*Workflow, error) {
	draft := draftOf(bundle, namespace)
	submission, err := library.Library{State: draft.Reader, Namespace: namespace}.Submission(source.Metadata, &source.Spec)
	if err != nil {
		return nil, err
	}
	header := &structs.Workflow{ID: 1, Namespace: namespace, Name: source.Metadata.Name}
	if priority := submission.Program.Spec.Priority; priority != nil {
		header.Priority = *priority
	}
	stored := &structs.Spec{Workflow: header.ID, Labels: submission.Metadata.Labels, Annotations: submission.Metadata.Annotations}
	draft.Put(stored)
	w := &walker{maxItems: maxItems, DryRun: eval.NewDryRun(&eval.Context{
		Draft: draft, Header: header, Lang: lang.NewEvaluator(), Work: new(int), Memo: &eval.Memo{Program: submission.Program},
	})}
	w.Lang.Reset(time.Now(), 0)

	// The workflow's own problems are shown with those of its entrypoint.
	var workflow Step
	w.OnProblem = workflow.addProblem
	workflow.addProblem(w.Prepare(stored))
	top := w.newRow(0, 0) // As in a run, the first row stands for the workflow and the second for its entrypoint.
	entry := w.call(w.newRow(top.Seq, 0), w.Program.Entry)
	entry.Name, entry.Problems = stub.ObjectName(source.Metadata), append(workflow.Problems, entry.Problems...)
	return &Workflow{Name: entry.Name, Parameters: w.values(stored.Parameters), Entrypoint: entry}, nil
}

// draftOf returns a state with the bundle's ConfigMaps and templates. Those that name no namespace are in the given one.
func draftOf(bundle *manifest.Bundle, namespace string) *state.Draft {
	draft := state.NewDraft(state.NewStore().View())
	for _, m := range bundle.ConfigMaps {
		draft.Put(&structs.ConfigMap{
			Namespace: cmp.Or(m.Metadata.Namespace, namespace), Name: m.Metadata.Name, Labels: m.Metadata.Labels, Data: m.Data, BinaryData: m.BinaryValues(),
		})
	}
	put := func(kind, namespace, name string, template *spec.WorkflowSpec) {
		text, _ := json.Marshal(template) // A spec that was read from a file can be written.
		draft.Put(&structs.Object{Kind: kind, Namespace: namespace, Name: name, JSON: text})
	}
	for _, t := range bundle.WorkflowTemplates {
		put(spec.KindWorkflowTemplate, cmp.Or(t.Metadata.Namespace, namespace), t.Metadata.Name, &t.Spec)
	}
	for _, t := range bundle.ClusterWorkflowTemplates {
		put(spec.KindClusterWorkflowTemplate, "", t.Metadata.Name, &t.Spec)
	}
	return draft
}
