// Package validate finds the mistakes in decoded objects that would otherwise show only while a workflow runs.
//
// Each check takes a value and `at`, the position where it is written, and reports its faults through that position. A value
// that holds a tag is left to be checked at run time. Start at checkSpec in workflow.go. scope.go checks the variables that tags use.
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

type position = document.Position

// The longest names. A workflow's must fit in a label, and a cron workflow's children add a timestamp to its name.
const (
	maxWorkflowName = 63
	maxCronName     = 52
	maxObjectName   = 253
)

func Workflow(w *spec.Workflow, at position, library *Library) {
	checkMetadata(&w.Metadata, at.Field("metadata"), maxWorkflowName, true)
	checkSpec(newSource(&w.Spec, at.Field("spec"), w.Metadata.Namespace), library, false)
}

// StoredTemplate checks a WorkflowTemplate or a ClusterWorkflowTemplate.
func StoredTemplate(t *spec.Workflow, at position, library *Library) {
	checkMetadata(&t.Metadata, at.Field("metadata"), maxWorkflowName, false)
	checkSpec(newSource(&t.Spec, at.Field("spec"), t.Metadata.Namespace), library, true)
}

// Defaults checks an operator's workflowDefaults. Like a stored template, they may leave values and references open.
func Defaults(s *spec.WorkflowSpec, at position) {
	checkSpec(newSource(s, at, ""), &Library{Partial: true}, true)
}

func ConfigMap(m *spec.ConfigMap, at position) {
	checkMetadata(&m.Metadata, at.Field("metadata"), maxObjectName, false)
	size := checkEntryKeys(at, "data", "binaryData") + valueBytes(m.Data) + valueBytes(m.BinaryData)
	at.Field("data").Check(limits.ConfigMapBytes.Check("the data", size))
	for key, at := range at.Field("binaryData").Members {
		if _, both := m.Data[key]; both {
			at.Key().Errorf("the key %q is in data too", key)
		}
	}
}

func Secret(s *spec.Secret, at position) {
	checkMetadata(&s.Metadata, at.Field("metadata"), maxObjectName, false)
	size := checkEntryKeys(at, "data", "stringData") + valueBytes(s.Values())
	at.Field("data").Check(limits.SecretBytes.Check("the data", size))
	for _, field := range []string{"data", "stringData"} {
		for _, at := range at.Field(field).Members {
			if !at.Exists() {
				at.Warnf(`YAML reads no value here, so the entry is empty: put the value in quotes, or write ""`)
			}
		}
	}
}

func Claim(c *spec.PersistentVolumeClaim, at position) {
	checkMetadata(&c.Metadata, at.Field("metadata"), maxObjectName, false)
	checkClaimSpec(&c.Spec, at.Field("spec"))
}

// checkEntryKeys checks the keys of a ConfigMap or a Secret, and returns their size.
func checkEntryKeys(object position, fields ...string) (size int) {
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

// checkMetadata checks an object's name, namespace, labels and annotations. mayGenerate allows generateName.
func checkMetadata(m *spec.ObjectMeta, at position, maxName int, mayGenerate bool) {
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
	checkLabels(m.Labels, at.Field("labels"))
	checkWeirAnnotations(m.Annotations, at.Field("annotations"))
}

func checkLabels(labels map[string]string, at position) {
	faults := 0
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		err := cmp.Or(unlessTagged(key, spec.ValidLabelKey), unlessTagged(labels[key], spec.ValidLabelValue))
		// Finding a key's position takes a search, which is wasted on a fault that will not be shown.
		if err != nil && faults <= limits.FileErrors.Max {
			faults++
			at.Field(key).Check(err)
		}
	}
}

func checkWeirAnnotations(annotations map[string]string, at position) {
	const strategy, hold, lease = spec.AnnotationFailFastStrategy, spec.AnnotationHoldLocks, spec.AnnotationLease
	checkFailFastStrategy(spec.FailFastStrategy(annotations[strategy]), at.Field(strategy))
	checkOneOfUntagged(at.Field(hold), hold, annotations[hold], "true", "false")
	checkDuration(at, lease, annotations[lease], spec.ParseLease)
	if ports := annotations[spec.AnnotationPorts]; ports != "" && !lang.HasTag(ports) {
		_, err := spec.ParsePorts(ports)
		at.Field(spec.AnnotationPorts).Check(err)
	}
}

func CronWorkflow(c *spec.CronWorkflow, at position, library *Library) {
	checkMetadata(&c.Metadata, at.Field("metadata"), maxCronName, false)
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
	checkOneOf(at.Field("concurrencyPolicy"), "concurrencyPolicy", s.ConcurrencyPolicy,
		spec.ConcurrencyAllow, spec.ConcurrencyForbid, spec.ConcurrencyReplace)
	checkAtLeast(at, "startingDeadlineSeconds", s.StartingDeadlineSeconds, 0)
	checkAtLeast(at, "successfulJobsHistoryLimit", s.SuccessfulJobsHistoryLimit, 0)
	checkAtLeast(at, "failedJobsHistoryLimit", s.FailedJobsHistoryLimit, 0)
	checkWhen(s.When, at.Field("when"))
	if stop := s.StopStrategy; stop != nil {
		require(at.Field("stopStrategy"), "stopStrategy", "expression", stop.Expression)
		if _, err := lang.ExpressionReferences(stop.Expression); stop.Expression != "" {
			at.Field("stopStrategy").Field("expression").Check(err)
		}
	}
	if m := s.WorkflowMetadata; m != nil {
		checkLabels(m.Labels, at.Field("workflowMetadata").Field("labels"))
		checkWeirAnnotations(m.Annotations, at.Field("workflowMetadata").Field("annotations"))
	}
	if !at.Field("workflowSpec").Exists() {
		at.Field("workflowSpec").Errorf("a CronWorkflow needs workflowSpec")
		return
	}
	checkSpec(newSource(&s.WorkflowSpec, at.Field("workflowSpec"), c.Metadata.Namespace), library, false)
}
