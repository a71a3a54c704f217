package cli

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/program"
)

// fileTemplates are the files' templates as the workflows of one namespace see them. It is a program.Library.
// Each of several workflows is sent with only those that it needs, or the work would grow with the square of the files.
type fileTemplates struct {
	byRef map[spec.WorkflowTemplateRef]*spec.Workflow
	// differing are those whose stored version is another. They go with every workflow, since the defaults or a stored template may lead to them.
	differing []spec.WorkflowTemplateRef
	// reached collects the templates that linking asks for.
	reached []spec.WorkflowTemplateRef
}

// newFileTemplates takes the agent's answer to storing the bundle in the namespace.
func newFileTemplates(bundle *manifest.Bundle, namespace string, changes []api.ObjectChange) *fileTemplates {
	f := &fileTemplates{byRef: map[spec.WorkflowTemplateRef]*spec.Workflow{}}
	for _, t := range bundle.WorkflowTemplates {
		if cmp.Or(t.Metadata.Namespace, namespace) == namespace {
			f.byRef[spec.WorkflowTemplateRef{Name: t.Metadata.Name}] = (*spec.Workflow)(t)
		}
	}
	for _, t := range bundle.ClusterWorkflowTemplates {
		f.byRef[spec.WorkflowTemplateRef{Name: t.Metadata.Name, ClusterScope: true}] = (*spec.Workflow)(t)
	}
	for _, c := range changes {
		cluster := c.Kind == spec.KindClusterWorkflowTemplate
		if c.Change == api.ChangeDiffers && (cluster || c.Kind == spec.KindWorkflowTemplate && c.Namespace == namespace) {
			f.differing = append(f.differing, spec.WorkflowTemplateRef{Name: c.Name, ClusterScope: cluster})
		}
	}
	return f
}

// neededBy returns the documents to send with a workflow. Those that it refers to go along even if they
// are stored as they are, so that somebody else's apply in the meantime does not change what runs.
func (f *fileTemplates) neededBy(w *spec.Workflow) (needed []any) {
	f.reached = slices.Clone(f.differing)
	if _, _, err := program.Link(&w.Spec, nil, f); err != nil {
		f.reached = slices.Collect(maps.Keys(f.byRef)) // It refers to a stored template, which may lead to any.
	}
	seen := map[spec.WorkflowTemplateRef]bool{}
	for _, ref := range f.reached {
		if !seen[ref] {
			seen[ref] = true
			needed = append(needed, f.byRef[ref])
		}
	}
	return needed
}

func (f *fileTemplates) Template(cluster bool, name string) (*spec.WorkflowSpec, error) {
	ref := spec.WorkflowTemplateRef{Name: name, ClusterScope: cluster}
	t := f.byRef[ref]
	if t == nil {
		return nil, nil
	}
	f.reached = append(f.reached, ref)
	return &t.Spec, nil
}

func (f *fileTemplates) Names(cluster bool) (names []string) {
	for ref := range f.byRef {
		if ref.ClusterScope == cluster {
			names = append(names, ref.Name)
		}
	}
	return names
}
