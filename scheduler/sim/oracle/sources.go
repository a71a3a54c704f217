package oracle

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/scheduler/sim/generate"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// source is a workflow's spec as it was submitted. The oracle compiles each spec by itself, so that it does not rely on the linker.
type source struct {
	*program.Program
	annotations map[string]string
	// stored has the stored templates as they were at submission, by the prefix that the linker gives their templates' keys.
	stored map[string]*program.Program
}

const (
	namespacedPrefix = "namespaced/" + generate.Stored + "/"
	clusterPrefix    = "cluster/" + generate.Stored + "/"
)

func prefixOf(clusterScope bool) string {
	if clusterScope {
		return clusterPrefix
	}
	return namespacedPrefix
}

// Template returns the template with a key that a step names.
func (s source) Template(key string) *program.Template {
	home := s.Program
	prefix, name := path.Split(key)
	if prefix != "" {
		home = s.stored[prefix]
	}
	if home == nil || home.Template(name) == nil {
		panic("a step runs the template " + key + ", which its workflow was not submitted with")
	}
	return home.Template(name)
}

// sourceOf pairs a spec with the templates that are stored now. resolved is false if it refers to one that is missing.
func (o *Oracle) sourceOf(namespace string, w *spec.WorkflowSpec) (s source, resolved bool) {
	s.stored = map[string]*program.Program{namespacedPrefix: o.stored[namespace], clusterPrefix: o.stored[""]}
	if ref := w.WorkflowTemplateRef; ref != nil {
		s.Program = s.stored[prefixOf(ref.ClusterScope)]
		return s, s.Program != nil
	}
	s.Program = compile(w)
	var refs []*spec.TemplateRef
	hooks := slices.Collect(maps.Values(w.Hooks))
	for i := range w.Templates {
		for call := range w.Templates[i].Calls {
			refs = append(refs, call.TemplateRef)
			hooks = slices.AppendSeq(hooks, maps.Values(call.Hooks))
		}
	}
	for _, hook := range hooks {
		refs = append(refs, hook.TemplateRef)
	}
	return s, !slices.ContainsFunc(refs, func(ref *spec.TemplateRef) bool { return ref != nil && s.stored[prefixOf(ref.ClusterScope)] == nil })
}

// OnLink records that a server has linked a spec, which may be many plans before the submission is applied.
// linked is nil if the server refused. resolved says whether it should have succeeded.
func (o *Oracle) OnLink(metadata spec.ObjectMeta, w *spec.WorkflowSpec, linked *program.Program) (resolved bool) {
	s, resolved := o.sourceOf(metadata.Namespace, w)
	s.annotations = metadata.Annotations
	o.linked[linked] = s
	return resolved
}

// checkTemplate requires that a new allocation runs the template that its workflow was submitted with, whatever was stored since.
func (o *Oracle) checkTemplate(a *structs.Allocation, s *structs.Step) {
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
		got, want = MainTask(a.Task).Command[1], mainContainer(t).Command[1]
		values := map[string]string{}
		o.After.AddCutValues(values, a)
		whole := MainTask(a.Joined(func(hash string) string { return values[hash] }).Task)
		if env := mainContainer(t).Env; len(env) > 0 {
			value := generate.LargeText(want) + whole.Name
			if env[0].ValueFrom != nil {
				value = generate.LargeText(generate.Secret)
			}
			if !slices.Contains(whole.Env, generate.Large+"="+value) {
				o.breach("%s lacks the value of its large variable", o.name(s))
			}
		}
	}
	if got != want || got == "" {
		o.breach("%s runs %q, but was submitted with %q", o.name(s), got, want)
	}
}

func compile(w *spec.WorkflowSpec) *program.Program {
	compiled, err := program.Compile(w)
	if err != nil {
		panic(err) // Generated specs are valid.
	}
	return compiled
}

func specOf[S any](object *structs.Object) *S {
	s := new(S)
	if err := json.Unmarshal(object.JSON, s); err != nil {
		panic(err) // Generated specs are valid.
	}
	return s
}
