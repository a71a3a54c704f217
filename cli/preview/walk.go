package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/spec/stub"
)

// Nested templates multiply steps, and parameters that repeat each other multiply text.
const (
	mostSteps     = 5000
	mostTextBytes = 256 << 10
)

type walk struct {
	Options
	program *program.Program
	objects library
	lang    *lang.Evaluator
	globals scope
	// around are the keys of the templates that the walk is in.
	around []string
	steps  int
}

// call previews a call that stands in the template with the key home.
func (w *walk) call(call *program.Call, home string, s scope) *Step {
	if call.Looped() {
		return w.loop(call, home, s)
	}
	return w.instance(call, home, s)
}

// instance previews one run of a call, with its hooks.
func (w *walk) instance(call *program.Call, home string, s scope) *Step {
	w.steps++
	step := &Step{Name: call.Name}
	t := w.template(step, call, home, s)
	if condition := w.render(step, call.When, s); call.When != "" {
		step.When = condition.text
		if condition.known {
			runs, err := lang.When(condition.text)
			step.fail(err)
			step.Runs = &runs
			if !runs {
				return step
			}
		}
	}
	if t != nil {
		takesGlobals := call == w.program.Entry || call.Name == spec.ExitHook && len(call.Arguments.Parameters) == 0
		w.body(step, t, w.bodyScope(step, call.Call, t.Template, s, takesGlobals))
	}
	for _, hook := range call.Hooks {
		hooked := w.instance(&hook.Call, home, s)
		hooked.When = w.render(hooked, hook.Expression, s).text
		step.Hooks = append(step.Hooks, hooked)
	}
	return step
}

// template names a step's template, and returns it if it is known.
func (w *walk) template(step *Step, call *program.Call, home string, s scope) *program.Template {
	key := call.InlineKey
	if key == "" {
		name, ref := w.render(step, call.Template, s), call.TemplateRef
		step.Template = name.text
		if ref != nil {
			object, template := w.render(step, ref.Name, s), w.render(step, ref.Template, s)
			ref = &spec.TemplateRef{Name: object.text, Template: template.text, ClusterScope: ref.ClusterScope}
			step.Template, name.known = ref.Name+"/"+ref.Template, object.known && template.known
		}
		if !name.known {
			step.Cut = "its template is not known yet"
			return nil
		}
		var err error
		key, err = w.program.Resolve(home, name.text, ref)
		if err != nil {
			step.fail(err)
			return nil
		}
	}
	t := w.program.Template(key)
	step.Type = string(t.Body())
	if stub.Is(t.Template) {
		step.Type = typeStub
	}
	return t
}

func (w *walk) body(step *Step, t *program.Template, s scope) {
	text := func(source string) string { return w.render(step, source, s).text }
	step.Inputs = map[string]string{}
	for _, p := range t.Inputs.Parameters {
		step.Inputs[p.Name] = s["inputs.parameters."+p.Name].text
	}
	if t.RetryStrategy != nil {
		step.Retries = cmp.Or(text(string(t.RetryStrategy.Limit)), "unlimited")
	}
	switch {
	case step.Type == typeStub:
	case t.Suspend != nil:
		step.Duration = text(t.Suspend.Duration)
	case t.HTTP != nil:
		step.Request = cmp.Or(text(t.HTTP.Method), "GET") + " " + text(t.HTTP.URL)
	case !t.Body().IsGroup():
		step.Containers = containers(t.Template, text)
	case slices.Contains(w.around, t.Key):
		step.Cut = "recursion"
	default:
		w.around = append(w.around, t.Key)
		w.group(step, t, s)
		w.around = w.around[:len(w.around)-1]
	}
}

func (w *walk) group(step *Step, t *program.Template, s scope) {
	for _, call := range slices.Concat(slices.Concat(t.Groups...), w.targeted(step, t, s)) {
		if w.full(step) {
			return
		}
		child := w.call(call, t.Key, s)
		step.Steps = append(step.Steps, child)
		if t.DAG == nil {
			child.Group = call.Group + 1
			continue
		}
		task := t.DAG.Tasks[slices.IndexFunc(t.DAG.Tasks, func(task spec.DAGTask) bool { return task.Name == call.Name })]
		child.Depends = cmp.Or(task.Depends, strings.Join(task.Dependencies, " && "))
	}
}

func (w *walk) full(step *Step) bool {
	if w.steps >= mostSteps {
		step.Cut = fmt.Sprintf("a preview ends at %d steps", mostSteps)
	}
	return w.steps >= mostSteps
}

// targeted returns the tasks that lead to a DAG's target, or all if that is not known.
func (w *walk) targeted(step *Step, t *program.Template, s scope) []*program.Call {
	if t.DAG == nil {
		return nil
	}
	target := w.render(step, t.DAG.Target, s)
	if !target.known {
		return t.Tasks
	}
	selection, err := t.Select(target.text)
	step.fail(err)
	if err != nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Tasks), func(call *program.Call) bool { return !selection.Runs[call.Position] })
}

func containers(t *spec.Template, text func(string) string) (all []Container) {
	texts := func(sources []string) (list []string) {
		for _, source := range sources {
			list = append(list, text(source))
		}
		return list
	}
	add := func(name string, c *spec.Container) {
		env := map[string]string{}
		for _, v := range c.Env {
			if v.ValueFrom == nil {
				env[text(v.Name)] = text(v.Value)
			}
		}
		all = append(all, Container{Name: text(name), Image: text(c.Image), Env: env, Command: texts(c.Command), Args: texts(c.Args)})
	}
	for _, c := range t.InitContainers {
		add(c.Name, &c.Container)
	}
	if t.Main() != nil {
		add("", t.Main())
	}
	if t.Script != nil {
		all[len(all)-1].Source = text(t.Script.Source)
	}
	for i := 0; t.ContainerSet != nil && i < len(t.ContainerSet.Containers); i++ {
		add(t.ContainerSet.Containers[i].Name, &t.ContainerSet.Containers[i].Container)
	}
	for _, c := range t.Sidecars {
		add(c.Name, &c.Container)
	}
	return all
}
