package nomad_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/nomad"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// start submits a job to the real scheduler and returns the tasks that it orders.
func start(t *testing.T, job string) map[nomad.TaskRef]*structs.Task {
	t.Helper()
	workflow, faults := nomad.Load("f", []byte(job))
	if workflow == nil {
		t.Fatal(faults)
	}
	stored, err := json.Marshal(&workflow.Spec)
	if err != nil {
		t.Fatal(err)
	}
	compiled, err := program.Compile(&workflow.Spec)
	if err != nil {
		t.Fatal(err)
	}
	world := sim.NewWorld()
	if _, err := world.Do(
		msg.RegisterEvent{Node: structs.Node{ID: "n", Name: "n", Abilities: sim.Able, MaxTasks: 100}},
		msg.SubmitEvent{Namespace: sim.Namespace, Metadata: workflow.Metadata, JSON: stored, Program: compiled},
	); err != nil {
		t.Fatal(err)
	}
	tasks := map[nomad.TaskRef]*structs.Task{}
	for _, a := range world.Allocations() {
		path := world.View().Step(a.Workflow, a.Step).Path
		place, ok := nomad.Locate(path)
		if !ok {
			t.Fatalf("cannot locate %q", path)
		}
		tasks[place] = a.Task
	}
	return tasks
}

func withTask(body string) string {
	return "job \"j\" {\ntype = \"batch\"\ngroup \"g\" {\ntask \"t\" {\n" + body + "\n}\n}\n}\n"
}

func TestEveryCopyOfEveryTaskStartsAtOnce(t *testing.T) {
	tasks := start(t, `
job "night_shift" {
  type = "batch"
  group "job" {
    count = 2
    task "cut_up" {
      driver = "exec"
      env {
        PART = "part-${NOMAD_ALLOC_INDEX}"
        SIZE = 10
      }
      config {
        command = "split"
        args    = ["${PART}", "${NOMAD_ALLOC_NAME}", 7]
      }
    }
    task "watch" {
      driver = "docker"
      config {
        image   = "alpine:3"
        command = "true"
      }
    }
  }
  group "none" {
    count = 0
    task "t" {
      driver = "raw_exec"
      config { command = "false" }
    }
  }
}`)
	got := map[nomad.TaskRef]string{}
	for place, task := range tasks {
		got[place] = fmt.Sprint(task.Image, task.Command, task.Args, slices.Contains(task.Env, "SIZE=10"))
	}
	want := map[nomad.TaskRef]string{
		{Group: "job", Index: 0, Task: "cut_up"}: "[split] [part-0 night_shift.job[0] 7] true",
		{Group: "job", Index: 1, Task: "cut_up"}: "[split] [part-1 night_shift.job[1] 7] true",
		{Group: "job", Index: 0, Task: "watch"}:  "alpine:3[true] [] false",
		{Group: "job", Index: 1, Task: "watch"}:  "alpine:3[true] [] false",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTextReachesTheTaskAsWritten(t *testing.T) {
	for written, want := range map[string]string{
		`{{workflow.name}} {{item}} {{=1+1}}`: "",
		`{{{.State}}} {{ {{{{ }}`:             "",
		`$(NOMAD_JOB_NAME) $$ $$(X) $`:        "",
		`$${HOME}`:                            "${HOME}",
		`{${NOMAD_JOB_NAME}{`:                 "{j{",
	} {
		if want == "" {
			want = written
		}
		task := start(t, withTask(fmt.Sprintf("driver = \"exec\"\nenv { V = %q }\nconfig {\ncommand = %[1]q\nargs = [%[1]q]\n}", written)))[nomad.TaskRef{Group: "g", Task: "t"}]
		if task == nil || task.Command[0] != want || task.Args[0] != want || !slices.Contains(task.Env, "V="+want) {
			t.Errorf("%s: got %+v", written, task)
		}
	}
}

const runnable = "driver = \"exec\"\nconfig { command = \"true\" }\n"

func TestResourcesBecomeRequests(t *testing.T) {
	for body, want := range map[string]map[string]spec.Quantity{
		"cpu = 500\nmemory = 64": {"cpu": "200m", "memory": "64Mi"},
		"cpu = 1":                {"cpu": "1m"},
		"cores = 2\ndevice \"nvidia/gpu\" { count = 2 }\ndevice \"example.org/fpga\" {}": {"cpu": "2", "nvidia.com/gpu": "2", "example.org/fpga": "1"},
	} {
		workflow, faults := nomad.Load("f", []byte(withTask(runnable+"resources {\n"+body+"\n}")))
		if len(faults) > 0 {
			t.Fatal(faults)
		}
		if diff := cmp.Diff(spec.Resources{Requests: want}, workflow.Spec.Templates[2].Container.Resources); diff != "" {
			t.Error(diff)
		}
	}
	workflow, faults := nomad.Load("f", []byte(withTask(runnable+"resources { memory_max = 128 }")))
	if r := workflow.Spec.Templates[2].Container.Resources; len(faults) != 1 || !faults[0].Warning || len(r.Requests)+len(r.Limits) > 0 {
		t.Errorf("memory_max gave %v and %v", r, faults)
	}
}

func constraint(attribute, operator, value string) string {
	return fmt.Sprintf("constraint {\nattribute = %q\noperator = %q\nvalue = %q\n}\n", attribute, operator, value)
}

func TestATaskHasTheConstraintsAroundIt(t *testing.T) {
	job := strings.NewReplacer(
		"group", "constraint {\nattribute = \"${attr.kernel.name}\"\nvalue = \"linux\"\n}\ngroup",
		"task \"t", constraint("${node.unique.name}", "!=", "n1")+"task \"t",
	).Replace(withTask(runnable + constraint("${meta.rack-id}", "is_set", "") +
		"}\ntask \"u\" {\n" + runnable + constraint("${attr.unique.hostname}", "=", "Big")))
	workflow, faults := nomad.Load("f", []byte(job))
	if len(faults) > 0 {
		t.Fatal(faults)
	}
	for i, own := range []string{"{rack-id Exists []}", "{kubernetes.io/hostname In [big]}"} {
		want := "[{[{kubernetes.io/os In [linux]} " + own + "] [{metadata.name NotIn [n1]}]}]"
		if got := fmt.Sprint(workflow.Spec.Templates[2+i].Affinity.Required().NodeSelectorTerms); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestCopiesOfConstraintsAreBounded(t *testing.T) {
	job := "job \"j\" {\ntype = \"batch\"\n" + constraint("${meta.a}", "=", strings.Repeat("x", 500_000)) + "group \"g\" {\n"
	for i := range 40 {
		job += fmt.Sprintf("task \"t%d\" {\n%s}\n", i, runnable)
	}
	if _, faults := nomad.Load("f", []byte(job+"}\n}\n")); len(faults) != 1 || !strings.Contains(faults[0].Message, "request-bytes") {
		t.Error(faults)
	}
}

func TestRefusalsOfPlacement(t *testing.T) {
	for body, want := range map[string]string{
		constraint("${attr.os.name}", "=", "x"):                    `f:8:13: Weir does not know the attribute "${attr.os.name}"`,
		constraint("meta.a", "=", "x"):                             `does not know the attribute "meta.a"`,
		constraint("${meta.a}", "regexp", "x"):                     `f:9:12: Weir does not run the operator "regexp"`,
		constraint("${meta.a}", "=", "${meta.b}"):                  `value must be a plain value`,
		constraint("${node.unique.name}", "is_set", ""):            `every node has a name`,
		`constraint { attribute = "${meta.a}" }`:                   `constraint needs value`,
		`constraint { distinct_hosts = true }`:                     `Weir does not run "distinct_hosts"`,
		"resources {\ncpu = 1\ncores = 1\n}":                       `cpu or cores, but not both`,
		"resources {\ndevice \"gpu\" {}\n}":                        `as in "nvidia/gpu"`,
		"resources {\ndevice \"nvidia/gpu/t4\" {}\n}":              `is not a valid device name`,
		"resources {\ndevice \"a/b\" {}\ndevice \"a.com/b\" {}\n}": `is there twice`,
		"resources {\ndevice \"a/b\" {\nconstraint {}\n}\n}":       `Weir does not run "constraint" in the device "a/b"`,
	} {
		workflow, faults := nomad.Load("f", []byte(withTask(runnable+body)))
		if got := fmt.Sprint(faults); workflow != nil || !strings.Contains(got, want) {
			t.Errorf("want %s\n got %s", want, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	edited := func(from, to string) string { return strings.Replace(withTask(runnable), from, to, 1) }
	for job, want := range map[string]string{
		"":                                        "f:1:1: the file needs a job block",
		"job \"j\" {":                             "f:1:9: Unclosed configuration block",
		edited(`"batch"`, `"service"`):            `f:2:8: Weir runs only batch jobs, not "service"`,
		edited(`type = "batch"`, ""):              `f:1:1: the job needs type = "batch"`,
		edited(`"j"`, `"a/b"`):                    `f:1:5: "a/b" is not a valid job name`,
		edited(`"t"`, ""):                         "f:4:1: task needs exactly one name",
		edited("task", "cuont = 2\ntask"):         `f:4:1: Weir does not run "cuont" in the group "g"; did you mean "count"?`,
		edited("task", "count = 1.5\ntask"):       "f:4:9: count must be a whole number",
		edited("task", "count = var.n\ntask"):     `f:4:9: count must be a plain value, and Weir does not evaluate "var.n"`,
		edited(`"exec"`, `"java"`):                `f:5:10: Weir does not run the driver "java"`,
		edited(`"exec"`, `"docker"`):              "f:6:1: config needs image",
		edited("command", "image"):                `f:6:1: config needs command`,
		edited(`"true"`, `"${node.unique.id}"`):   `f:6:23: Weir does not evaluate "node.unique.id" in command`,
		edited(`"true"`, `"%{if true}a%{endif}"`): `f:6:21: Weir does not evaluate "%{"`,
		withTask(runnable + "template {}"):        `f:7:1: Weir does not run "template" in the task "t"`,
		withTask(runnable + "env = {}"):           "f:7:1: env is a block",
		withTask(runnable + "config {}"):          `f:7:1: the task "t" may have only one config block`,
		withTask(runnable + "}\ntask \"t\" {"):    `f:8:1: the task "t" is there twice`,
		withTask(runnable) + "variable \"v\" {}":  `f:11:1: Weir does not run "variable" in the file`,
		"a = " + strings.Repeat("[)", 1000):       "exceeds the limit job-depth",
		"a = " + strings.Repeat("!", 1000):        `f:1:5: Weir does not evaluate "!"`,
		`{"Job": {"ID": "j"}}`:                    "f:1:1: the file is JSON or YAML, and must be HCL",
		edited("task", "\u00a0task"):              "f:4:1: the line has a no-break space",
		edited(`"exec"`, "“exec”"):                "Curly quotes",
	} {
		workflow, faults := nomad.Load("f", []byte(job))
		if got := fmt.Sprint(faults); workflow != nil || !strings.Contains(got, want) {
			t.Errorf("want %s\n got %s", want, got)
		}
	}
}

func TestLocateKnowsOnlyTasksOfJobs(t *testing.T) {
	for _, path := range []string{"", "[0].g(0:0)", "[0].a", ".a(1:1)"} {
		if place, ok := nomad.Locate(path); ok {
			t.Errorf("%q: got %v", path, place)
		}
	}
}
