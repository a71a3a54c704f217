// Package validate finds the mistakes in decoded objects: all that would otherwise surface only
// while a workflow runs. Each check takes a value and the place where it is written.
package validate

import (
	"cmp"
	"maps"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/structs/limits"
)

type place = document.Position

// The longest names. A workflow's must fit in a label, and a cron workflow's children add a timestamp to its name.
const (
	maxWorkflowName = 63
	maxCronName     = 52
	maxObjectName   = 253
)

// Workflow checks a workflow.
func Workflow(w *spec.Workflow, at place, library *Library) {
	metadata(&w.Metadata, at.Field("metadata"), maxWorkflowName, true)
	checkSpec(newSource(&w.Spec, at.Field("spec"), w.Metadata.Namespace), library, false)
}

// StoredTemplate checks a WorkflowTemplate or a ClusterWorkflowTemplate.
func StoredTemplate(t *spec.Workflow, at place, library *Library) {
	metadata(&t.Metadata, at.Field("metadata"), maxWorkflowName, false)
	checkSpec(newSource(&t.Spec, at.Field("spec"), t.Metadata.Namespace), library, true)
}

// Defaults checks an operator's workflowDefaults. Like a stored template, they may leave values and references open.
func Defaults(s *spec.WorkflowSpec, at place) {
	checkSpec(newSource(s, at, ""), &Library{Partial: true}, true)
}

// ConfigMap checks a ConfigMap.
func ConfigMap(m *spec.ConfigMap, at place) {
	metadata(&m.Metadata, at.Field("metadata"), maxObjectName, false)
	size := entryKeys(at, "data", "binaryData") + valueBytes(m.Data) + valueBytes(m.BinaryData)
	at.Field("data").Check(limits.ConfigMapBytes.Check("the data", size))
	for key, at := range at.Field("binaryData").Members {
		if _, both := m.Data[key]; both {
			at.Key().Errorf("the key %q is in data too", key)
		}
	}
}

// Secret checks a Secret.
func Secret(s *spec.Secret, at place) {
	metadata(&s.Metadata, at.Field("metadata"), maxObjectName, false)
	size := entryKeys(at, "data", "stringData") + valueBytes(s.Values())
	at.Field("data").Check(limits.SecretBytes.Check("the data", size))
	for _, field := range []string{"data", "stringData"} {
		for _, at := range at.Field(field).Members {
			if !at.Exists() {
				at.Warnf(`YAML reads no value here, so the entry is empty: put the value in quotes, or write ""`)
			}
		}
	}
}

// Claim checks a PersistentVolumeClaim.
func Claim(c *spec.PersistentVolumeClaim, at place) {
	metadata(&c.Metadata, at.Field("metadata"), maxObjectName, false)
	claimSpec(&c.Spec, at.Field("spec"))
}

// entryKeys checks the keys of a ConfigMap or a Secret, and returns their size.
func entryKeys(object place, fields ...string) (size int) {
	for _, field := range fields {
		for key, at := range object.Field(field).Members {
			if !spec.IsEntryKey(key) {
				at.Key().Errorf("the key %s is not valid: use letters, digits, '-', '_' and '.'", at.Key().Describe())
			}
			size += len(key)
		}
	}
	return size
}

func valueBytes[T string | []byte](entries map[string]T) (size int) {
	for _, value := range entries {
		size += len(value)
	}
	return size
}

func metadata(m *spec.ObjectMeta, at place, maxName int, mayGenerate bool) {
	switch {
	case m.Name != "":
		if len(m.Name) > maxName {
			at.Field("name").Errorf("the name has %d characters, and at most %d are allowed", len(m.Name), maxName)
		} else {
			at.Field("name").Check(spec.ValidName(m.Name))
		}
	case !mayGenerate && m.GenerateName != "":
		at.Field("generateName").Key().Errorf("metadata.name is required: only a Workflow gets a generated name")
	case !mayGenerate:
		at.Field("name").Errorf("metadata.name is required")
	case m.GenerateName == "":
		at.Field("name").Errorf("metadata.name or metadata.generateName is required")
	case spec.ValidName(m.GeneratedName("x")) != nil:
		at.Field("generateName").Errorf("%q is not a valid generateName: use lower-case letters, digits, '-' and '.', "+
			"and start with a letter or digit", m.GenerateName)
	}
	if m.Namespace != "" {
		at.Field("namespace").Check(spec.ValidNamespace(m.Namespace))
	}
	labels(m.Labels, at.Field("labels"))
	weirAnnotations(m.Annotations, at.Field("annotations"))
}

func labels(labels map[string]string, at place) {
	faults := 0
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		err := cmp.Or(unlessTagged(key, spec.ValidLabelKey), unlessTagged(labels[key], spec.ValidLabelValue))
		// Finding a key's place is a search, which is wasted on a fault that is not shown.
		if err != nil && faults <= limits.FileErrors.Max {
			faults++
			at.Field(key).Check(err)
		}
	}
}

func weirAnnotations(annotations map[string]string, at place) {
	const strategy, hold, lease = spec.AnnotationFailFastStrategy, spec.AnnotationHoldLocks, spec.AnnotationLease
	failFastStrategy(spec.FailFastStrategy(annotations[strategy]), at.Field(strategy))
	literal(at.Field(hold), hold, annotations[hold], "true", "false")
	duration(at, lease, annotations[lease], spec.ParseLease)
}

// CronWorkflow checks a CronWorkflow.
func CronWorkflow(c *spec.CronWorkflow, at place, library *Library) {
	metadata(&c.Metadata, at.Field("metadata"), maxCronName, false)
	s, at := &c.Spec, at.Field("spec")
	if len(s.AllSchedules()) == 0 {
		at.Field("schedules").Errorf("a CronWorkflow needs at least one entry in schedules")
	}
	for i, text := range s.Schedules {
		at.Field("schedules").Index(i).Check(spec.ValidSchedule(text))
	}
	if s.Schedule != "" {
		at.Field("schedule").Check(spec.ValidSchedule(s.Schedule))
	}
	_, err := s.Location()
	at.Field("timezone").Check(err)
	oneOf(at.Field("concurrencyPolicy"), "concurrencyPolicy", s.ConcurrencyPolicy,
		spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyReplace)
	atLeast(at, "startingDeadlineSeconds", s.StartingDeadlineSeconds, 0)
	atLeast(at, "successfulJobsHistoryLimit", s.SuccessfulJobsHistoryLimit, 0)
	atLeast(at, "failedJobsHistoryLimit", s.FailedJobsHistoryLimit, 0)
	when(s.When, at.Field("when"))
	if stop := s.StopStrategy; stop != nil {
		require(at.Field("stopStrategy"), "stopStrategy", "expression", stop.Expression)
		if _, err := lang.ExpressionReferences(stop.Expression); stop.Expression != "" {
			at.Field("stopStrategy").Field("expression").Check(err)
		}
	}
	if m := s.WorkflowMetadata; m != nil {
		labels(m.Labels, at.Field("workflowMetadata").Field("labels"))
		weirAnnotations(m.Annotations, at.Field("workflowMetadata").Field("annotations"))
	}
	if !at.Field("workflowSpec").Exists() {
		at.Field("workflowSpec").Errorf("a CronWorkflow needs workflowSpec")
		return
	}
	checkSpec(newSource(&s.WorkflowSpec, at.Field("workflowSpec"), c.Metadata.Namespace), library, false)
}
