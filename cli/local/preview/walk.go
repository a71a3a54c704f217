package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/scheduler/eval"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// Nested templates multiply steps, and parameters that repeat each other multiply text.
const (
	maxSteps     = 5000
	maxTextBytes = 256 << 10
	// maxValueBytes bounds the large parameters and lists of all steps together.
	maxValueBytes = 64 << 20
)

// walker goes through a workflow's calls, depth first. Where the scheduler would add a step's row it adds one too,
// with only the fields that the evaluator reads.
type walker struct {
	*eval.DryRun
	// maxItems is how many of a loop's items are listed.
	maxItems int
	// enclosing are the keys of the templates that the walk is in.
	enclosing []string
	// listed counts the steps so far, without the loops themselves.
	listed int
}

// newRow adds a row below parent. boundary is the steps or DAG row whose template holds the call, if any.
func (w *walker) newRow(parent, boundary structs.Seq) *structs.Step {
	w.Header.LastSeq++
	row := &structs.Step{Workflow: w.Header.ID, Seq: w.Header.LastSeq, Parent: parent, Boundary: boundary}
	w.Draft.Put(row)
	return row
}

// call previews a step, a DAG task, a hook or the entrypoint.
func (w *walker) call(row *structs.Step, call *program.Call) *Step {
	if call.Looped() {
		return w.loop(row, call)
	}
	return w.instance(row, call)
}

// loop lists a looped call's first items. If they are not known, or its condition rules them all out, one step with the tag {{item}} stands for them.
func (w *walker) loop(row *structs.Step, call *program.Call) *Step {
	step := &Step{Name: call.Name, Type: typeLoop}
	row.Kind = structs.KindLoop
	w.OnProblem = func(error) {} // Loop renders the source too, and knows which of its problems count.
	over, known := readable(w.loopSource(row, call))
	w.OnProblem = step.addProblem
	loop, err := w.Loop(row, call)
	if known {
		step.addProblem(err)
	}
	if !known || err != nil || (loop.Count == 0 && loop.Skipped != eval.NoItems) {
		step.Over, step.Steps = over, []*Step{w.instance(w.newRow(row.Seq, row.Boundary), call)}
		return step
	}
	row.Items, step.Items = loop.Items, &loop.Count
	for i := range loop.Count {
		if w.tooLong() != "" || i == w.maxItems {
			step.Cut = cmp.Or(w.tooLong(), fmt.Sprintf("%d more", loop.Count-i))
			break
		}
		item := w.newRow(row.Seq, row.Boundary)
		item.Position = i
		child := w.instance(item, call)
		child.Name += limits.Shorten(text(w.ItemSuffix(row, i)), 200)
		step.Steps = append(step.Steps, child)
	}
	return step
}

// loopSource renders the withParam or the withSequence that decides a loop's length. The length of withItems is always known.
func (w *walker) loopSource(row *structs.Step, call *program.Call) string {
	s := call.WithSequence
	if s == nil {
		return w.RenderCall(row, call.WithParam)
	}
	var parts []string
	add := func(field, source string) {
		if source != "" {
			parts = append(parts, field+" "+w.RenderCall(row, source))
		}
	}
	add("start", string(s.Start))
	add("end", string(s.End))
	add("count", string(s.Count))
	if _, known := readable(w.RenderCall(row, s.Format)); !known {
		add("format", s.Format)
	}
	return "the sequence of " + strings.Join(parts, ", ")
}

// tooLong says why no more steps are listed, once the preview is as large as it may be.
func (w *walker) tooLong() string {
	switch {
	case w.listed >= maxSteps:
		return fmt.Sprintf("a preview ends at %d steps", maxSteps)
	case w.Header.Bytes+w.Header.SplicedBytes >= maxValueBytes:
		return fmt.Sprintf("a preview ends at %d MiB of values", maxValueBytes>>20)
	}
	return ""
}

// instance previews one run of a call, with its hooks.
func (w *walker) instance(row *structs.Step, call *program.Call) *Step {
	w.listed++
	step := &Step{Name: call.Name}
	w.OnProblem = step.addProblem
	w.chooseTemplate(step, row, call)
	condition, known := readable(w.RenderCall(row, call.When))
	step.When = condition
	if call.When != "" && known {
		skipped, err := w.When(row, call)
		if skipped != "" {
			step.Problems = nil // A run does not look for the template of a step that it skips.
		}
		step.addProblem(err)
		step.Runs = new(skipped == "" && err == nil)
		if !*step.Runs {
			return step
		}
	}
	if row.Template != "" {
		w.body(step, row, call)
	}
	for _, hook := range call.Hooks {
		hookRow := w.newRow(row.Seq, row.Boundary)
		hookRow.Role = structs.RoleHook
		hookStep := w.instance(hookRow, &hook.Call)
		w.OnProblem = hookStep.addProblem
		hookStep.When = text(w.RenderCall(hookRow, hook.Expression))
		step.Hooks = append(step.Hooks, hookStep)
	}
	return step
}

// chooseTemplate names a step's template and, if that is known, gives it to the row.
func (w *walker) chooseTemplate(step *Step, row *structs.Step, call *program.Call) {
	name := w.RenderCall(row, call.Template)
	if ref := call.TemplateRef; ref != nil {
		name = w.RenderCall(row, ref.Name) + "/" + w.RenderCall(row, ref.Template)
	}
	var known bool
	step.Template, known = readable(name)
	if !known {
		step.Cut = "its template is not known yet"
		return
	}
	key, err := w.TemplateKey(row, call)
	if err != nil {
		step.addProblem(err)
		return
	}
	row.Template = key
	t := w.Template(row)
	step.Type = string(t.Body())
	if stub.Is(t.Template) {
		step.Type = typeStub
	}
	if t.Body().IsPod() || t.HTTP != nil {
		row.Kind = structs.KindPod
	}
}

// body previews what a step's template does.
func (w *walker) body(step *Step, row *structs.Step, call *program.Call) {
	if err := w.SetInputs(row, call); err != nil {
		step.addProblem(err)
		return
	}
	step.Inputs = w.values(row.Inputs)
	t := w.Template(row)
	render := func(source string) string { return text(w.RenderBody(row, source)) }
	if t.RetryStrategy != nil {
		step.Retries = cmp.Or(render(string(t.RetryStrategy.Limit)), "unlimited")
	}
	switch {
	case step.Type == typeStub:
		return
	case t.Suspend != nil:
		step.Duration = render(t.Suspend.Duration)
	case t.HTTP != nil:
		step.Request = cmp.Or(render(t.HTTP.Method), "GET") + " " + render(t.HTTP.URL)
	case !t.Body().IsGroup():
		step.Containers = containers(t.Template, render)
	case slices.Contains(w.enclosing, t.Key):
		step.Cut = "recursion"
	default:
		w.enclosing = append(w.enclosing, t.Key)
		w.children(step, row, t)
		w.enclosing = w.enclosing[:len(w.enclosing)-1]
	}
}

// children previews the calls of a steps or DAG template.
func (w *walker) children(step *Step, row *structs.Step, t *program.Template) {
	calls := slices.Concat(t.Groups...)
	if t.DAG != nil {
		calls = w.targeted(step, row)
	}
	for _, call := range calls {
		step.Cut = w.tooLong()
		if step.Cut != "" {
			return
		}
		child := w.call(w.newRow(row.Seq, row.Seq), call)
		step.Steps = append(step.Steps, child)
		if t.DAG == nil {
			child.Group = call.Group + 1
			continue
		}
		task := t.DAG.Tasks[slices.IndexFunc(t.DAG.Tasks, func(task spec.DAGTask) bool { return task.Name == call.Name })]
		child.Depends = cmp.Or(task.Depends, strings.Join(task.Dependencies, " && "))
	}
}

// targeted returns the tasks that lead to a DAG's target, or all if that is not known.
func (w *walker) targeted(step *Step, row *structs.Step) []*program.Call {
	t := w.Template(row)
	target, known := readable(w.RenderBody(row, t.DAG.Target))
	if !known {
		return t.Tasks
	}
	selection, err := t.Select(target)
	if err != nil {
		step.addProblem(err)
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Tasks), func(call *program.Call) bool { return !selection.Runs[call.Position] })
}

// containers lists a template's commands in the order in which they start.
func containers(t *spec.Template, render func(string) string) (all []Container) {
	for _, c := range t.Containers() {
		shown := Container{Image: render(c.Image), Env: map[string]string{}, Command: lists.Map(c.Command, render), Args: lists.Map(c.Args, render)}
		for _, v := range c.Env {
			if v.ValueFrom == nil {
				shown.Env[render(v.Name)] = render(v.Value)
			}
		}
		if c != t.Main() {
			shown.Name = render(c.Name)
		} else if t.Script != nil {
			shown.Source = render(t.Script.Source)
		}
		all = append(all, shown)
	}
	return all
}

// values returns the texts of parameters by name.
func (w *walker) values(parameters []structs.Parameter) map[string]string {
	values := map[string]string{}
	for _, p := range parameters {
		values[p.Name] = text(lang.Rendered{Text: w.Draft.Text(w.Header.ID, p.Value), Late: p.Late}.AsWritten())
	}
	return values
}

// readable returns a rendered text as the preview shows it, and reports whether all of it is known.
func readable(rendered string) (text string, known bool) {
	text, known = eval.Readable(rendered)
	return limits.Shorten(text, maxTextBytes), known
}

// text is readable for a caller that does not care whether all is known.
func text(rendered string) string {
	text, _ := readable(rendered)
	return text
}
