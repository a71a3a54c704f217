package nomad

import (
	"slices"
	"strconv"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs/limits"
)

const (
	entrypoint = "job"
	// indexInput is the input that tells the templates of a group and its tasks which copy they are.
	indexInput = "index"
	indexTag   = "{{inputs.parameters." + indexInput + "}}"
)

// readJob converts a job block to a workflow.
func readJob(job *block) *spec.Workflow {
	defer job.refuseRest()
	if kind := job.attribute("type"); kind == nil {
		job.errorf(job.at, `the job needs type = "batch": without a type it is a service, and Weir runs only batch jobs`)
	} else if text, ok := kind.literal(); ok && text != "batch" {
		kind.refuse("Weir runs only batch jobs, not %q", text)
	}
	if region := job.attribute("region"); region != nil {
		if text, ok := region.literal(); ok && text != "global" {
			job.warn(region.at, "region is ignored: a cluster is one region")
		}
	}
	if datacenters := job.attribute("datacenters"); datacenters != nil {
		if slices.ContainsFunc(datacenters.list(), func(v *value) bool { text, ok := v.literal(); return ok && text != "*" }) {
			job.warn(datacenters.at, "datacenters is ignored: a task may run on any node")
		}
	}

	constraints := withConstraints(spec.NodeSelectorTerm{}, job)
	var calls []spec.Call
	var templates []spec.Template
	for _, group := range job.named("group") {
		call, more := readGroup(job.label, group, constraints)
		calls = append(calls, call)
		templates = append(templates, more...)
	}
	return &spec.Workflow{
		APIVersion: spec.ArgoVersion, Kind: spec.KindWorkflow, Metadata: spec.ObjectMeta{Name: job.label},
		Spec: spec.WorkflowSpec{
			Entrypoint: entrypoint,
			Templates:  slices.Insert(templates, 0, spec.Template{Name: entrypoint, Steps: [][]spec.Call{calls}}),
		},
	}
}

// readGroup returns the loop that runs a group, and the templates of the group and its tasks.
func readGroup(job string, group *block, constraints spec.NodeSelectorTerm) (spec.Call, []spec.Template) {
	defer group.refuseRest()
	constraints = withConstraints(constraints, group)
	count := 1
	if v := group.attribute("count"); v != nil {
		count = v.number()
		group.check(v.at, limits.LoopItems.Check("count", count))
	}
	inputs := spec.Inputs{Parameters: []spec.Parameter{{Name: indexInput}}}
	name := entrypoint + "." + group.label

	var calls []spec.Call
	var tasks []spec.Template
	for _, task := range group.named("task") {
		template := spec.Template{Name: name + "." + task.label, Inputs: inputs}
		template.Affinity = affinity(constraints, task)
		template.Container = readTask(job, group.label, task)
		tasks = append(tasks, template)
		calls = append(calls, spec.Call{Name: task.label, Template: template.Name, Arguments: indexArgument(indexTag)})
	}
	own := spec.Template{Name: name, Inputs: inputs, Steps: [][]spec.Call{calls}}
	if len(tasks) > 1 {
		// As in Nomad, a failed task takes the others of its allocation with it.
		own.FailFastStrategy = spec.FailFastStop
	}
	return spec.Call{
		Name: group.label, Template: name, Arguments: indexArgument("{{item}}"),
		WithSequence: &spec.Sequence{Count: spec.IntOrString(strconv.Itoa(count))},
	}, slices.Insert(tasks, 0, own)
}

func indexArgument(tag string) spec.Arguments {
	return spec.Arguments{Parameters: []spec.Parameter{{Name: indexInput, Value: new(spec.Text(tag))}}}
}
