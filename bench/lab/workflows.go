package lab

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
)

// Workflow is a workflow's file, and how many tasks it runs. Unless the caller brings its own template, each runs /bin/true.
type Workflow struct {
	File  []byte
	Tasks int
}

const trueTask = `{"name": "t", "container": {"command": ["/bin/true"]}}`

func workflow(tasks int, entrypoint string, templates ...string) Workflow {
	return Workflow{fmt.Appendf(nil, `{"metadata": {"generateName": "bench-"}, "spec": {"entrypoint": %q, "templates": [%s]}}`, entrypoint, strings.Join(templates, ",")), tasks}
}

// In returns the workflow with its tasks in an image.
func (w Workflow) In(image string) Workflow {
	w.File = bytes.ReplaceAll(w.File, []byte(`"container": {`), fmt.Appendf(nil, `"container": {"image": %q, `, image))
	return w
}

// joined returns n items with commas between them.
func joined(n int, item func(i int) string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, ",")
}

// OneTask is the smallest workflow.
func OneTask() Workflow { return workflow(1, "t", trueTask) }

// Chain runs n steps one after another.
func Chain(n int) Workflow {
	steps := joined(n, func(i int) string { return fmt.Sprintf(`[{"name": "s%d", "template": "t"}]`, i) })
	return workflow(n, "main", `{"name": "main", "steps": [`+steps+`]}`, trueTask)
}

// FanOut runs n steps at once.
func FanOut(n int) Workflow { return fanOutOf(n, trueTask) }

// fanOutOf is FanOut with the given template, which must be named t.
func fanOutOf(n int, task string) Workflow {
	return workflow(n, "main", fmt.Sprintf(`{"name": "main", "steps": [[{"name": "each", "template": "t", "withSequence": {"count": %d}}]]}`, n), task)
}

// Layers is a DAG of n tasks in layers of 20, each of which depends on two of the layer before.
func Layers(n int) Workflow {
	const width = 20
	tasks := joined(n, func(i int) string {
		depends := ""
		if above := i - width; above >= 0 {
			depends = fmt.Sprintf(`, "dependencies": ["s%d", "s%d"]`, above, above-above%width+(above+1)%width)
		}
		return fmt.Sprintf(`{"name": "s%d", "template": "t"%s}`, i, depends)
	})
	return workflow(n, "main", `{"name": "main", "dag": {"tasks": [`+tasks+`]}}`, trueTask)
}

// Queue is a fan-out whose n steps all need one semaphore with four permits.
func Queue(n int) Workflow {
	w := fanOutOf(n, `{"name": "t", "container": {"command": ["/bin/true"]}, "synchronization": {"semaphores": [{"configMapKeyRef": {"name": "bench", "key": "limit"}}]}}`)
	w.File = append(w.File, "\n---\n"+`{"kind": "ConfigMap", "metadata": {"name": "bench"}, "data": {"limit": "4"}}`...)
	return w
}

// Make returns the seconds that `make -j2` takes to run /bin/true n times, one after another or all at once.
func (l *Lab) Make(n int, chained bool) float64 { return l.MakeWith("/bin/true", n, chained) }

// MakeWith is Make for another command, which must name its program by an absolute path.
func (l *Lab) MakeWith(command string, n int, chained bool) float64 {
	var all, rules bytes.Buffer
	for i := range n {
		fmt.Fprintf(&all, " t%d", i)
		fmt.Fprintf(&rules, "t%d:", i)
		if chained && i > 0 {
			fmt.Fprintf(&rules, " t%d", i-1)
		}
		rules.WriteString("\n\t@" + command + "\n")
	}
	cmd := exec.CommandContext(l.Ctx, "make", "-r", "-j2", "-f", "-")
	// The environment is empty, because under `make bench` it would pass on the outer make's flags.
	cmd.Dir, cmd.Env, cmd.Stdin = l.Dir(), []string{}, strings.NewReader(fmt.Sprintf("all:%s\n%s", &all, &rules))
	return Timed(func() { Check(cmd.Run()) })
}
