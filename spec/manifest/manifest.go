// Package manifest reads users' files into the objects of package spec, and finds all their faults at once. Start at Load.
//
// The work has three stages, each in a package under internal: document parses and decodes, validate finds mistakes, and support
// names the fields that Weir ignores or cannot run.
package manifest

import (
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/manifest/internal/support"
	"github.com/weirflow/weir/spec/manifest/internal/validate"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/spec/textfile"
)

type Source struct {
	Name string
	Data []byte
}

// Purpose says whether the files must be complete by themselves.
type Purpose int

const (
	// Lint requires all that a reference names to be among the files.
	Lint Purpose = iota
	// Run allows a reference to name what the cluster stores.
	Run
)

// Options say how to load.
type Options struct {
	Purpose Purpose
	// Library, if set, has all that references may name besides the files' own objects, which come first.
	Library spec.Library
	// OnlyWorkflowsRun lets templates and CronWorkflows name what Library lacks, since objects may be stored in any order.
	OnlyWorkflowsRun bool
	// Defaults, if set, are the operator's workflowDefaults. Checks take them into account, but they are not merged into the Bundle.
	Defaults *spec.WorkflowSpec

	// Expand, if set, is told a file's size with its aliases and templateDefaults expanded, before they are. If it fails, the file is read no further.
	Expand func(Size) error

	// Stubs will replace some templates, which may therefore have fields that Weir does not run.
	Stubs stub.Set
	// WorkflowsOf, if set, names the only source whose Workflows are read.
	WorkflowsOf string
	// SkipWorkflows passes over each Workflow, with a warning.
	SkipWorkflows bool

	// The rest override the fields of every Workflow before it is validated.
	Parameters []Parameter

	Entrypoint, Name, GenerateName string
	Labels                         map[string]string
	FailFastStrategy               string
}

// Size is what the memory for loading a file depends on.
type Size = document.Size

// Estimate returns about the size of a file, without parsing it. It knows nothing of aliases.
func Estimate(data []byte) Size { return document.Estimate(data) }

// Fault is one error or warning about a file.
type Fault = textfile.Fault

// Bundle is the objects of some files. They are fit for use only if it has no errors.
type Bundle struct {
	Workflows                []*spec.Workflow
	WorkflowTemplates        []*spec.WorkflowTemplate
	ClusterWorkflowTemplates []*spec.ClusterWorkflowTemplate
	CronWorkflows            []*spec.CronWorkflow
	ConfigMaps               []*spec.ConfigMap
	Secrets                  []*spec.Secret
	PersistentVolumeClaims   []*spec.PersistentVolumeClaim

	// Faults are in the order of the sources, and then of their positions.
	Faults []Fault
}

// Errors returns the faults that are not warnings.
func (b *Bundle) Errors() []Fault { return textfile.Errors(b.Faults) }

// Warnings returns the faults that do not stand in the way of a run.
func (b *Bundle) Warnings() []Fault {
	return slices.DeleteFunc(slices.Clone(b.Faults), func(f Fault) bool { return !f.Warning })
}

// ParsePodPatch reads a podSpecPatch, in YAML or JSON, whose tags have been rendered.
// It refuses by name whatever Weir neither honours nor may ignore.
func ParsePodPatch(text string) (*spec.PodPatch, error) { return support.ParsePodPatch(text) }

// ReadDefaults reads an operator's workflowDefaults: one document with a part of a spec. If there is no document, it returns nil.
func ReadDefaults(source Source) (defaults *spec.WorkflowSpec, errors []Fault) {
	file := document.Parse(source.Name, source.Data)
	if len(file.Documents) > 1 {
		file.Documents[1].Errorf("the defaults are one document, and this is a second")
	} else if len(file.Documents) == 1 {
		defaults = decodeDefaults(file.Documents[0])
	}
	return defaults, textfile.Errors(file.Faults())
}

func decodeDefaults(at document.Position) *spec.WorkflowSpec {
	if !at.Field("spec").Exists() {
		at.Errorf("expected the key spec, as in `spec: {parallelism: 10}`")
		return nil
	}
	dropStatus(at)
	if metadata := at.Field("metadata"); metadata.Exists() {
		metadata.Key().Errorf("the defaults have no metadata: put labels and annotations in spec.workflowMetadata")
	}
	template := document.Decode[spec.WorkflowTemplate](at)
	support.Check(template, at, nil)
	validate.Defaults(&template.Spec, at.Field("spec"))
	return &template.Spec
}
