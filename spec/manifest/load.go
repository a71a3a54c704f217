package manifest

import (
	"cmp"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/manifest/internal/support"
	"github.com/weirflow/weir/spec/manifest/internal/validate"
	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

// Load reads files of YAML or JSON. References resolve across them.
func Load(sources []Source, o Options) *Bundle {
	l := &loader{Options: o, bundle: &Bundle{}}
	// When running without its library, a reference may name what the cluster already stores.
	l.library = validate.Library{Partial: o.Purpose == Run && o.Library == nil, Stored: o.Library, Defaults: o.Defaults}
	for _, file := range l.load(sources) {
		l.bundle.Faults = append(l.bundle.Faults, file.Faults()...)
	}
	return l.bundle
}

// load fills the bundle's lists and validates them. It returns each source as parsed, with its faults.
func (l *loader) load(sources []Source) []*document.File {
	files := make([]*document.File, len(sources))
	for i, source := range sources {
		l.source = i
		l.ignoreWorkflows = l.WorkflowsOf != "" && l.WorkflowsOf != source.Name
		file := document.Parse(source.Name, source.Data)
		if err := l.expand(file); err != nil {
			file.Errorf(textfile.Start, "%v", err)
			file.Documents = nil
		}
		// A document that could not be parsed may be the one that a reference names.
		l.library.Partial = l.library.Partial || file.Failed()
		if len(file.Documents) == 0 && !file.Failed() {
			file.Warn(textfile.Start, "the file is empty")
		}
		for _, at := range file.Documents {
			l.loadDocument(at, "")
		}
		files[i] = file
	}
	for _, check := range l.checks {
		check()
	}
	return files
}

// expand tells Options.Expand of a file's size.
func (l *loader) expand(file *document.File) error {
	if l.Expand == nil {
		return nil
	}
	// A copy of the templateDefaults shares most of its memory with the others, so four of its values count as one.
	const sharing = 4
	copied := 0
	for _, at := range file.Documents {
		for _, s := range [...]document.Position{at.Field("spec"), at.Field("spec").Field("workflowSpec")} {
			values := 0
			for range s.Field("templateDefaults").Strings {
				values++
			}
			for range s.Field("templates").Entries {
				copied += values
			}
		}
	}
	return l.Expand(Size{Values: file.Expanded.Values + min(copied, limits.YAMLNodes.Max)/sharing, Bytes: file.Expanded.Bytes})
}

// loader is the state of one call of Load or Compat.
type loader struct {
	Options
	bundle  *Bundle
	library validate.Library
	partial *validate.Library // see libraryForStored
	checks  []func()          // run after all files are read, since a reference may name a later object

	// uses collects the fields that each source sets, for Compat. It is nil otherwise.
	uses   [][]support.Use
	source int // the index of the source being read
	// ignoreWorkflows is set while a source other than WorkflowsOf is read.
	ignoreWorkflows bool
}

// loadDocument reads an object or a list. implied is the kind that the list around it gives its items, if any.
func (l *loader) loadDocument(at document.Position, implied string) {
	if !at.IsObject() && !at.IsList() {
		at.Errorf("expected an object such as a Workflow, with metadata and spec")
		return
	}
	if items, ok := listItems(at); ok {
		for item := range items.Entries {
			l.loadDocument(item, strings.TrimSuffix(at.Field("kind").Text(), "List"))
		}
		return
	}
	kind, ok := kindOf(at, implied)
	if l.uses != nil {
		kindAt := at.Field("kind")
		l.uses[l.source] = append(l.uses[l.source], support.SurveyKind(cmp.Or(kind, kindAt.Text()), kindAt)...)
	}
	if !ok || kind == spec.KindWorkflow && l.ignoreWorkflows {
		return
	}
	if kind == spec.KindWorkflow && l.SkipWorkflows {
		at.Warnf("a Workflow is skipped, since apply only stores objects; `weir submit` starts it")
		return
	}
	dropStatus(at)

	b := l.bundle
	switch kind {
	case spec.KindWorkflow:
		w := decodeObject(l, at, &b.Workflows)
		w.APIVersion, w.Kind, w.Metadata = spec.ArgoVersion, kind, withoutServerFields(w.Metadata)
		l.warnOfUnusedOverrides(w, at)
		l.applyOverrides(w)
		l.deferCheck(func() { validate.Workflow(w, at, &l.library) })
	case spec.KindWorkflowTemplate:
		l.addStoredTemplate((*spec.Workflow)(decodeObject(l, at, &b.WorkflowTemplates)), kind, at)
	case spec.KindClusterWorkflowTemplate:
		l.addStoredTemplate((*spec.Workflow)(decodeObject(l, at, &b.ClusterWorkflowTemplates)), kind, at)
	case spec.KindCronWorkflow:
		c := decodeObject(l, at, &b.CronWorkflows)
		c.APIVersion, c.Kind, c.Metadata = spec.ArgoVersion, kind, withoutServerFields(c.Metadata)
		l.deferCheck(func() { validate.CronWorkflow(c, at, l.libraryForStored()) })
	case spec.KindConfigMap:
		m := decodeObject(l, at, &b.ConfigMaps)
		m.APIVersion, m.Kind, m.Metadata = spec.CoreVersion, kind, withoutServerFields(m.Metadata)
		validate.ConfigMap(m, at)
	case spec.KindSecret:
		at.Conceal("metadata")
		s := decodeObject(l, at, &b.Secrets)
		s.APIVersion, s.Kind, s.Metadata = spec.CoreVersion, kind, withoutServerFields(s.Metadata)
		delete(s.Metadata.Annotations, lastApplied)
		validate.Secret(s, at)
	case spec.KindPersistentVolumeClaim:
		c := decodeObject(l, at, &b.PersistentVolumeClaims)
		c.APIVersion, c.Kind, c.Metadata = spec.CoreVersion, kind, withoutServerFields(c.Metadata)
		validate.Claim(c, at)
	}
}

// lastApplied is where kubectl keeps a copy of the whole object. Annotations are shown to all who may list Secrets.
const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

func (l *loader) deferCheck(check func()) { l.checks = append(l.checks, check) }

// decodeObject decodes an object, reports the fields that are not honoured, and adds it to a list.
func decodeObject[T any](l *loader, at document.Position, list *[]*T) *T {
	object := document.Decode[T](at)
	metadata := at.Field("metadata")
	names := spec.ObjectMeta{Name: metadata.Field("name").Text(), GenerateName: metadata.Field("generateName").Text()}
	support.Check(object, at, func(template string) bool { return l.Stubs.For(names, template) != nil })
	if l.uses != nil {
		l.uses[l.source] = append(l.uses[l.source], support.Survey(object, at)...)
	}
	*list = append(*list, object)
	return object
}

func (l *loader) addStoredTemplate(t *spec.Workflow, kind string, at document.Position) {
	t.APIVersion, t.Kind, t.Metadata = spec.ArgoVersion, kind, withoutServerFields(t.Metadata)
	l.library.Add(t, at)
	l.deferCheck(func() { validate.StoredTemplate(t, at, l.libraryForStored()) })
}

// libraryForStored returns the library that templates and CronWorkflows are checked against. With OnlyWorkflowsRun, that is a
// copy in which an unknown name is not a fault.
func (l *loader) libraryForStored() *validate.Library {
	if !l.OnlyWorkflowsRun {
		return &l.library
	}
	if l.partial == nil {
		l.partial = new(l.library)
		l.partial.Partial = true
	}
	return l.partial
}

// withoutServerFields returns the metadata without what a server had added to it.
func withoutServerFields(m spec.ObjectMeta) spec.ObjectMeta {
	return spec.ObjectMeta{
		Name: m.Name, GenerateName: m.GenerateName, Namespace: m.Namespace, Labels: m.Labels, Annotations: m.Annotations,
	}
}

// listItems returns the items of a list of objects, as kubectl and argo print one, or false if the document is not a list.
func listItems(at document.Position) (document.Position, bool) {
	if at.IsList() {
		return at, true
	}
	kind, items := at.Field("kind").Text(), at.Field("items")
	if !strings.HasSuffix(kind, "List") && (kind != "" || !items.IsList()) {
		return at, false
	}
	if !items.IsList() {
		items.Errorf("a %s needs a list of items", kind)
	}
	return items, true
}

// kindOf returns an object's kind, and whether Weir runs that kind. If the object names none, the kind comes from the list
// around it, or else from its fields.
func kindOf(at document.Position, implied string) (string, bool) {
	kind := cmp.Or(at.Field("kind").Text(), implied)
	switch {
	case kind != "":
		if runs := support.CheckKind(kind, at.Field("kind")); !runs {
			return "", false
		}
	case at.Field("spec").Exists():
		kind = spec.KindWorkflow
	case at.Field("stringData").Exists():
		kind = spec.KindSecret
	case at.Field("data").Exists():
		kind = spec.KindConfigMap
	default:
		at.Errorf("the document has no kind, and neither a Workflow's spec nor a ConfigMap's data")
		return "", false
	}

	want := spec.CoreVersion
	if strings.Contains(kind, "Workflow") {
		want = spec.ArgoVersion
	}
	if version := at.Field("apiVersion"); version.Text() != "" && version.Text() != want {
		version.Errorf("the apiVersion of a %s is %s, not %q", kind, want, version.Text())
	}
	return kind, true
}

// dropStatus removes the status that an exported object carries, with a warning.
func dropStatus(object document.Position) {
	object.Remove(func(key string, at document.Position) bool {
		if key == "status" {
			at.Key().Warnf("status is ignored: it describes the object where it came from")
		}
		return key == "status"
	})
}
