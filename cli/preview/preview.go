// Package preview works out what a workflow would run, as far as that can be known without running any of it.
// What cannot be known stays as its tag.
package preview

import (
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/spec/stub"
)

// Workflow is the preview of one workflow.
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

// The types of a Step that are no template's body.
const (
	typeLoop = "loop"
	typeStub = "stub"
)

// Options say where a workflow would run, and how much of it to list.
type Options struct {
	Namespace string
	// Items is how many of a loop's items are listed.
	Items int
}

// Of previews one of a bundle's workflows.
func Of(source *spec.Workflow, bundle *manifest.Bundle, options Options) (*Workflow, error) {
	objects := library{bundle, options.Namespace}
	defaults, err := objects.defaults()
	if err != nil {
		return nil, err
	}
	_, p, err := program.Link(&source.Spec, defaults, objects)
	if err != nil {
		return nil, err
	}
	w := &walk{Options: options, program: p, objects: objects, lang: lang.NewEvaluator()}
	w.lang.Reset(time.Now(), 0)
	var problems Step
	w.globals = w.workflowScope(source.Metadata, &problems)
	preview := &Workflow{Name: stub.ObjectName(source.Metadata), Parameters: w.globals.below("workflow.parameters.")}
	preview.Entrypoint = w.call(p.Entry, "", w.globals)
	preview.Entrypoint.Name = preview.Name
	preview.Entrypoint.Problems = append(problems.Problems, preview.Entrypoint.Problems...)
	return preview, nil
}
