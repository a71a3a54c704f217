// Package library makes a workflow's spec ready to run, with the stored templates that it refers to and the cluster's defaults.
package library

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// Library is the templates that a namespace sees. It is a spec.Library.
type Library struct {
	State     state.Reader
	Namespace string
	// Given are the objects that come with a workflow. Their templates win over the stored ones.
	Given []*structs.Object
	// Defaults, if set, is called in place of reading the workflow defaults from State.
	Defaults func() (*spec.WorkflowSpec, error)

	// used, if set, collects the Given templates that are read.
	used *[]*structs.Object
}

// Kept returns the templates that a workflow took from its own file, for a resubmission to use again.
// It leaves out any whose stored template has been applied since.
func Kept(r state.Reader, stored *structs.Spec) (templates []*structs.Object) {
	for _, t := range stored.Templates {
		if now := r.Object(t.Kind, t.Namespace, t.Name); now == nil || now.Version == t.Version {
			templates = append(templates, &t)
		}
	}
	return templates
}

// kindAndNamespace says where templates of the cluster, or of the namespace, are stored.
func (l Library) kindAndNamespace(cluster bool) (kind, namespace string) {
	if cluster {
		return spec.KindClusterWorkflowTemplate, ""
	}
	return spec.KindWorkflowTemplate, l.Namespace
}

func (l Library) Template(cluster bool, name string) (*spec.WorkflowSpec, error) {
	kind, namespace := l.kindAndNamespace(cluster)
	object := l.State.Object(kind, namespace, name)
	if i := slices.IndexFunc(l.Given, func(o *structs.Object) bool { return o.Kind == kind && o.Namespace == namespace && o.Name == name }); i >= 0 {
		object = l.Given[i]
		if l.used != nil {
			*l.used = append(*l.used, object)
		}
	}
	if object == nil {
		return nil, nil
	}
	var s spec.WorkflowSpec
	if err := json.Unmarshal(object.JSON, &s); err != nil {
		return nil, fmt.Errorf("reading the stored %s %s: %w", kind, name, err)
	}
	return &s, nil
}

// Names lists the templates in order.
func (l Library) Names(cluster bool) (names []string) {
	kind, namespace := l.kindAndNamespace(cluster)
	for _, object := range slices.AppendSeq(slices.Clone(l.Given), l.State.Objects(kind)) {
		if object.Kind == kind && object.Namespace == namespace {
			names = append(names, object.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Submission returns the event that starts a workflow in the library's namespace.
func (l Library) Submission(metadata spec.ObjectMeta, source *spec.WorkflowSpec) (event msg.SubmitEvent, err error) {
	event.Namespace, event.Metadata = l.Namespace, metadata
	if ref := source.WorkflowTemplateRef; ref != nil {
		kind, _ := l.kindAndNamespace(ref.ClusterScope)
		event.Metadata.Labels = map[string]string{}
		maps.Copy(event.Metadata.Labels, metadata.Labels)
		// A file that was copied from another workflow may still have that one's label.
		event.Metadata.Labels[LabelOf[kind]] = ref.Name
	}
	if event.JSON, err = json.Marshal(source); err != nil {
		return event, err
	}
	// Aliases can make a small file stand for a huge spec.
	if err := limits.RequestBytes.Check("the spec, written out in full,", len(event.JSON)); err != nil {
		return event, err
	}
	if l.Defaults == nil {
		l.Defaults = func() (*spec.WorkflowSpec, error) { return Defaults(l.State) }
	}
	defaults, err := l.Defaults()
	if err != nil {
		return event, err
	}
	l.used = &event.Templates
	if event.Linked, event.Program, err = program.Link(source, defaults, l); err != nil {
		return event, err
	}
	// A CronWorkflow or a resubmitted spec was not validated against its template as that is now.
	for _, p := range event.Program.Spec.Arguments.Parameters {
		if p.Value == nil && p.ValueFrom == nil {
			return event, fmt.Errorf("the parameter %q has no value: set it in arguments", p.Name)
		}
	}
	return event, nil
}

// LabelOf has, for each kind that workflows are started from, the label that names the one which a workflow came from.
var LabelOf = map[string]string{
	spec.KindWorkflowTemplate: structs.LabelTemplate, spec.KindClusterWorkflowTemplate: structs.LabelClusterTemplate, spec.KindCronWorkflow: structs.LabelCron,
}

// startable maps the words of `submit --from` to kinds: those that the argo CLI takes, and Weir's own.
var startable = map[string]string{
	"workflowtemplate": spec.KindWorkflowTemplate, "wftmpl": spec.KindWorkflowTemplate, "template": spec.KindWorkflowTemplate,
	"clusterworkflowtemplate": spec.KindClusterWorkflowTemplate, "cwft": spec.KindClusterWorkflowTemplate,
	"cwftmpl": spec.KindClusterWorkflowTemplate, "cluster-template": spec.KindClusterWorkflowTemplate,
	"cronworkflow": spec.KindCronWorkflow, "cronwf": spec.KindCronWorkflow, "cwf": spec.KindCronWorkflow, "cron": spec.KindCronWorkflow,
}

// KindNamed returns the kind that a word of `submit --from` names, or "". The word may be in any case, and plural.
func KindNamed(word string) string { return startable[strings.TrimSuffix(strings.ToLower(word), "s")] }

// WorkflowFrom returns the workflow that `submit --from` starts. The spec and the scheduled time matter only for a CronWorkflow.
func WorkflowFrom(kind, name string, specJSON []byte, scheduled string) (*spec.Workflow, error) {
	w := &spec.Workflow{APIVersion: spec.ArgoVersion, Kind: spec.KindWorkflow}
	if kind == spec.KindCronWorkflow {
		var cron spec.CronWorkflowSpec
		if err := json.Unmarshal(specJSON, &cron); err != nil {
			return nil, fmt.Errorf("reading the stored %s %s: %w", kind, name, err)
		}
		w.Metadata, w.Spec = CronMetadata(name, &cron, scheduled), cron.WorkflowSpec
	} else {
		w.Spec.WorkflowTemplateRef = &spec.WorkflowTemplateRef{Name: name, ClusterScope: kind == spec.KindClusterWorkflowTemplate}
	}
	w.Metadata.GenerateName = name + "-"
	return w, nil
}

// CronMetadata is the labels and annotations of a CronWorkflow's workflow.
func CronMetadata(name string, cron *spec.CronWorkflowSpec, scheduled string) spec.ObjectMeta {
	m := spec.ObjectMeta{Labels: map[string]string{}, Annotations: map[string]string{}}
	if given := cron.WorkflowMetadata; given != nil {
		maps.Copy(m.Labels, given.Labels)
		maps.Copy(m.Annotations, given.Annotations)
	}
	m.Labels[structs.LabelCron], m.Annotations[structs.AnnotationScheduledTime] = name, scheduled
	return m
}
