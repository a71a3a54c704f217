package oracle

import (
	"encoding/json"
	"maps"
	"path"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// source is a workflow as it was submitted. Each spec is compiled by itself, so that nothing here relies on the linker.
type source struct {
	*program.Program
	annotations map[string]string
	// lenders are the stored templates as they were then, by the prefix of the keys that they lend.
	lenders map[string]*program.Program
}

const (
	namespacedLender = "namespaced/" + generate.Stored + "/"
	clusterLender    = "cluster/" + generate.Stored + "/"
)

func lenderOf(clusterScope bool) string {
	if clusterScope {
		return clusterLender
	}
	return namespacedLender
}

// Template returns the template that a step names.
func (s source) Template(key string) *program.Template {
	home := s.Program
	lender, name := path.Split(key)
	if lender != "" {
		home = s.lenders[lender]
	}
	if home == nil || home.Template(name) == nil {
		panic("a step runs the template " + key + ", which its workflow was not submitted with")
	}
	return home.Template(name)
}

// sourceOf reads a spec with the templates that are stored now, and reports whether all that it refers to are.
func (o *Oracle) sourceOf(namespace string, w *spec.WorkflowSpec) (_ source, whole bool) {
	s := source{lenders: map[string]*program.Program{namespacedLender: o.stored[namespace], clusterLender: o.stored[""]}}
	if ref := w.WorkflowTemplateRef; ref != nil {
		s.Program = s.lenders[lenderOf(ref.ClusterScope)]
		return s, s.Program != nil
	}
	s.Program, whole = compile(w), true
	need := func(ref *spec.TemplateRef, hooks map[string]spec.Hook) {
		whole = whole && (ref == nil || s.lenders[lenderOf(ref.ClusterScope)] != nil)
		for hook := range maps.Values(hooks) {
			whole = whole && (hook.TemplateRef == nil || s.lenders[lenderOf(hook.TemplateRef.ClusterScope)] != nil)
		}
	}
	need(nil, w.Hooks)
	for i := range w.Templates {
		for call := range w.Templates[i].Calls {
			need(call.TemplateRef, call.Hooks)
		}
	}
	return s, whole
}

// Linking is told when a server links a user's spec, which may be many plans before the submission is applied.
// linked is nil if the server refused. It reports whether that was right.
func (o *Oracle) Linking(metadata spec.ObjectMeta, w *spec.WorkflowSpec, linked *program.Program) bool {
	s, whole := o.sourceOf(metadata.Namespace, w)
	s.annotations = metadata.Annotations
	o.linked[linked] = s
	return whole == (linked != nil)
}

// checkEdition holds a new allocation to the template that its workflow was submitted with, whatever has been stored since.
func (o *Oracle) checkEdition(a *structs.Allocation, s *structs.Step) {
	if s.Boundary != 0 {
		if home, _ := path.Split(o.After.Step(s.Workflow, s.Boundary).Template); !strings.HasPrefix(s.Template, home) {
			o.breach("%s is called from %s, but runs %s", o.name(s), home, s.Template)
		}
	}
	t := o.templateOf(a.Workflow, a.Step)
	var got, want string
	if t.HTTP != nil && a.Task.Request != nil {
		got, want = a.Task.Request.URL, t.HTTP.URL
	} else if t.HTTP == nil && a.Task.Request == nil {
		got, want = Main(a.Task).Command[1], mainOf(t).Command[1]
	}
	if got != want || got == "" {
		o.breach("%s runs %q, but was submitted with %q", o.name(s), got, want)
	}
}

func compile(w *spec.WorkflowSpec) *program.Program {
	compiled, err := program.Compile(w)
	if err != nil {
		panic(err) // it was generated
	}
	return compiled
}

func specOf[S any](object *structs.Object) *S {
	s := new(S)
	if err := json.Unmarshal(object.JSON, s); err != nil {
		panic(err) // it was generated
	}
	return s
}
