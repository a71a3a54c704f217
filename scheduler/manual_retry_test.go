package scheduler_test

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// rerunTemplates are added to each case's. The task gate fails until the parameter code is 0.
const rerunTemplates = `
  - {name: gate, container: {command: [exit, "{{workflow.parameters.code}}"]}}
  - {name: uses, container: {command: [echo, "{{workflow.parameters.code}}"]}}
  - {name: server, daemon: true, container: {command: [wait]}}
  - name: client
    inputs: {parameters: [{name: text}]}
    container: {command: [exit, "{{workflow.parameters.code}}"], env: [{name: TO, value: "{{inputs.parameters.text}}"}]}
  - name: set
    inputs: {parameters: [{name: text}]}
    container: {command: [echo, "{{inputs.parameters.text}}"]}
    outputs:
      parameters: [{name: p, globalName: g, valueFrom: {path: /p}}]
      artifacts: [{name: a, globalName: g, path: /a}]`

// with is the arguments of a call that passes one text.
func with(text string) string {
	return fmt.Sprintf("arguments: {parameters: [{name: text, value: %q}]}", text)
}

// rerunCase is a workflow that fails, and is then run again.
type rerunCase struct {
	// spec is further fields of the spec, and main the body of the entrypoint. more are other templates.
	spec, main string
	more       []string
	// before and between are files that are applied before each run.
	before, between string
	// set is the parameters of the rerun, as NAME=VALUE with spaces between. The default is code=0, and "-" is none.
	set      string
	memoized bool
	// format1 takes from the rows all that the first release did not store, and archived has the retry bring them back.
	format1, archived bool

	// want lists the tasks that the rerun starts, by their short names in the order of the alphabet. A text after = is what a client is given.
	want string
	// globals, if set, is the workflow's outputs at the end.
	globals string
}

// rerun plays one case.
type rerun struct {
	*story
	started []string
	seen    map[structs.AllocationID]bool
	servers int
}

func newRerun(t *testing.T, harsh bool) *rerun {
	r := &rerun{seen: map[structs.AllocationID]bool{}}
	r.story = newStory(t, func(w *sim.World) {
		if harsh {
			w.PlanRows = 1
		}
		w.AfterPlan = func(plan *structs.Plan) error {
			for _, row := range plan.Puts {
				if a, ok := row.(*structs.Allocation); ok && !r.seen[a.ID] {
					r.seen[a.ID] = true
					r.started = append(r.started, describeStart(w.View(), a))
				}
			}
			w.Now = w.Now.Add(time.Microsecond) // the order of events says which value of a global output a step has read
			if !harsh {
				return nil
			}
			w.NewLeader()
			return w.Restore()
		}
	})
	return r
}

func describeStart(v *state.View, a *structs.Allocation) string {
	text := v.Workflow(a.Workflow).DisplayName(v.Step(a.Workflow, a.Step))
	for _, entry := range a.Task.Env {
		if to, ok := strings.CutPrefix(entry, "TO="); ok {
			text += "=" + to
		}
	}
	return text
}

// play runs the tasks to the end. Each daemon becomes ready at an address of its own, and every suspend step is approved.
func (r *rerun) play(ref structs.WorkflowRef) {
	for r.runTasks(); ; r.runTasks() {
		v := r.world.View()
		i := slices.IndexFunc(r.world.Allocations(), func(a *structs.Allocation) bool { return a.Task.Daemon && !v.Step(a.Workflow, a.Step).Ready })
		if i >= 0 {
			r.servers++
			a := r.world.Allocations()[i]
			r.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, Ready: true, Address: fmt.Sprint("ip", r.servers)}})
			continue
		}
		header := v.WorkflowByName(ref)
		waiters := slices.Collect(v.Waiters(structs.PersonQueue(header.ID)))
		if len(waiters) == 0 {
			return
		}
		for _, waiter := range waiters {
			r.started = append(r.started, header.DisplayName(v.Step(header.ID, waiter.Step)))
		}
		r.do(msg.ResumeEvent{WorkflowRef: ref})
	}
}

// toFormat1 rewrites the rows as the first release would have left them.
func (r *rerun) toFormat1() {
	withoutBases := func(parameters []structs.Parameter) []structs.Parameter {
		parameters = slices.Clone(parameters)
		for i := range parameters {
			parameters[i].Basis = 0
		}
		return parameters
	}
	var puts, deletes []structs.Row
	for s := range state.All[*structs.Step](r.world.View().Reader) {
		s = new(*s)
		s.Fingerprint, s.Published, s.Inputs, s.Outputs = 0, 0, withoutBases(s.Inputs), withoutBases(s.Outputs)
		s.InputArtifacts = slices.Clone(s.InputArtifacts)
		for i, a := range s.InputArtifacts {
			s.InputArtifacts[i] = a.WithRawData(func(v structs.Value) string { return r.world.View().Text(s.Workflow, v) })
		}
		if s.Items != nil {
			s.Items = new(*s.Items)
			s.Items.Basis, s.Items.Room = 0, 0
		}
		puts = append(puts, s)
	}
	for g := range state.All[*structs.Global](r.world.View().Reader) {
		if g.Replaced {
			deletes = append(deletes, g)
		} else {
			puts = append(puts, &structs.Global{Workflow: g.Workflow, Name: g.Name, Value: g.Value, Artifact: g.Artifact})
		}
	}
	if err := r.world.Edit(puts, deletes); err != nil {
		r.t.Fatal(err)
	}
}

func (c rerunCase) check(t *testing.T, harsh bool) {
	r, ref := newRerun(t, harsh), structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}
	apply := func(file string) {
		if file == "" {
			return
		}
		if refusal := r.do(r.load(file)...); refusal != "" {
			t.Fatal(refusal)
		}
	}
	apply(c.before)
	apply(fmt.Sprintf(`metadata: {name: w}
spec:
  entrypoint: main
  arguments: {parameters: [{name: code, value: "1"}, {name: list, value: '["a","b","c"]'}, {name: id, value: "{{=sprig.uuidv4()}}"}]}
  %s
  templates:
  - %s%s%s`, c.spec, strings.Join(append([]string{"{name: main, " + c.main + "}"}, c.more...), "\n  - "), rerunTemplates, commonTemplates))
	r.play(ref)
	if first := r.world.View().WorkflowByName(ref); !first.Phase.Bad() {
		t.Fatalf("the first run is %s", first.Phase)
	}
	apply(c.between)
	if c.format1 {
		r.toFormat1()
	}
	if c.archived {
		r.do(msg.CollectEvent{})
	}

	var parameters []structs.NamedText
	for pair := range strings.FieldsSeq(cmp.Or(c.set, "code=0")) {
		if name, text, ok := strings.Cut(pair, "="); ok {
			parameters = append(parameters, structs.NamedText{Name: name, Text: text})
		}
	}
	r.started, r.world.Now = nil, r.world.Now.Add(time.Minute)
	var event msg.Event = msg.RetryEvent{WorkflowRef: structs.WorkflowRef{Namespace: ref.Namespace, Name: ref.Name, Archived: c.archived}, Parameters: parameters}
	if c.memoized {
		event, ref.Name = r.memoized(ref, "again", parameters), "again"
	}
	if refusal := r.do(event); refusal != "" {
		t.Fatal(refusal)
	}
	r.play(ref)

	header := r.world.View().WorkflowByName(ref)
	slices.Sort(r.started)
	if got := strings.Join(r.started, " "); got != c.want || !header.Phase.Finished() {
		t.Errorf("the rerun is %s (%s), and has started\n  %s\nwant\n  %s", header.Phase, header.Message, got, c.want)
	}
	var globals []string
	for g := range r.world.View().Globals(header.ID) {
		if g.Artifact != nil {
			globals = append(globals, "@"+header.DisplayName(r.world.View().Step(header.ID, g.Artifact.Origin)))
		} else {
			globals = append(globals, g.Value.Text)
		}
	}
	if got := cmp.Or(strings.Join(globals, " "), "none"); c.globals != "" && got != c.globals {
		t.Errorf("the global outputs are %s, want %s", got, c.globals)
	}
}

func checkReruns(t *testing.T, cases map[string]rerunCase) {
	t.Parallel()
	for name, c := range cases {
		t.Run(name, func(t *testing.T) { c.check(t, false) })
		t.Run(name+", in the smallest plans", func(t *testing.T) {
			testenv.Slow(t)
			c.check(t, true)
		})
	}
}

// beside is a step group of some calls and the gate.
func beside(calls ...string) string {
	return "steps: [[" + strings.Join(calls, ", ") + ", {name: gate, template: gate}]]"
}

const (
	code     = "{{workflow.parameters.code}}"
	takes    = "inputs: {parameters: [{name: text}]}"
	passedOn = "{{inputs.parameters.text}}"
)

func TestARetryWithParametersRepeatsOnlyWhatWouldBeGivenSomethingElse(t *testing.T) {
	siblings := beside("{name: plain, template: ok}", "{name: direct, template: uses}", "{name: input, template: say, "+with(code)+"}",
		"{name: other, template: say, "+with("{{workflow.parameters.list}}")+"}")
	list := beside("{name: each, template: say, withParam: '{{workflow.parameters.list}}', " + with("{{item}}") + "}")
	checkReruns(t, map[string]rerunCase{
		"siblings":          {main: siblings, want: "direct gate input"},
		"from the archive":  {main: siblings, archived: true, want: "direct gate input"},
		"the same value":    {main: siblings, set: "code=1", want: "gate"},
		"of format 1":       {main: siblings, format1: true, want: "direct gate input"},
		"an earlier group":  {main: "steps: [[{name: early, template: uses}], [{name: gate, template: gate}]]", want: "gate"},
		"the task of a DAG": {main: "dag: {tasks: [{name: task, template: uses}, {name: gate, template: gate}]}", want: "gate"},
		"a large raw artifact, of format 1": {
			main: beside("{name: same, template: raw}"), format1: true, want: "gate",
			more: []string{"{name: raw, inputs: {artifacts: [{name: a, path: /a, raw: {data: " + sharedText + "}}]}, container: {command: [echo]}}"},
		},
		"an expression with the same result": {
			main: beside("{name: same, template: say, " + with("{{=len(workflow.parameters.code)}}") + "}"), want: "gate",
		},
		"the same beside the workflow's name": {
			main: beside("{name: same, template: say, "+with("{{workflow.name}} {{=len(workflow.parameters.code)}}")+"}", "{name: script, template: script}",
				"{name: other, template: say, "+with("{{=workflow.parameters.code}} {{workflow.name}} {{=1}}")+"}",
				"{name: mixed, template: say, "+with("{{=workflow.parameters.code + workflow.name}} {{=1}}")+"}"),
			more: []string{"{name: script, container: {command: [echo, '{{=len(workflow.parameters.code)}} {{pod.name}}']}}"},
			want: "gate mixed other",
		},
		"when": {
			main: beside("{name: starts, template: ok, when: '"+code+" == 0'}", "{name: stays, template: ok, when: '"+code+" < 2'}",
				"{name: ends, template: set, when: '"+code+" == 1', "+with("x")+"}"),
			want: "gate starts", globals: "none",
		},
		"a template chosen by a tag": {
			main: beside("{name: chosen, template: 't" + code + "'}"), want: "chosen gate",
			more: []string{"{name: t0, container: {command: [echo]}}", "{name: t1, container: {command: [echo]}}"},
		},
		"another item":            {main: list, set: `code=0 list=["a","x","c"]`, want: "each(1:x) gate"},
		"fewer items":             {main: list, set: `code=0 list=["a"]`, want: "gate"},
		"more items":              {main: list, set: `code=0 list=["a","b","c","d"]`, want: "each(3:d) gate"},
		"more items, of format 1": {main: list, format1: true, set: `code=0 list=["a","b","c","d"]`, want: "each(0:a) each(1:b) each(2:c) each(3:d) gate"},
		"more templates, from the archive": {
			main: beside("{name: each, template: nested, withSequence: {count: '{{=3 - int(workflow.parameters.code)}}'}}"), archived: true, want: "gate inner",
			more: []string{"{name: nested, steps: [[{name: inner, template: ok}]]}"},
		},
		"a condition on an outcome, which still holds": {
			main: "steps: [[{name: first, template: ok}], [{name: gate, template: gate}, {name: second, template: ok, " +
				"when: '{{steps.first.status}} == Succeeded && {{steps.first.exitCode}} == 0 && " + code + " < 2'}]]",
			want: "gate",
		},
		"the status of a daemon": {
			main: "steps: [[{name: server, template: server}], [{name: gate, template: gate}, {name: told, template: say, " + with("{{steps.server.status}}") + "}]]",
			want: "gate server",
		},
		"no items":      {main: list, set: `code=0 list=[]`, want: "gate"},
		"items at last": {main: beside("{name: each, template: ok, withSequence: {count: '{{=1 - int(workflow.parameters.code)}}'}}"), want: "each(0:0) gate"},
		"a loop in a DAG": {
			main: "dag: {tasks: [{name: each, template: exits, withItems: [0, '" + code + "', 0], " + with("{{item}}") + "}]}",
			more: []string{"{name: exits, " + takes + ", container: {command: [exit, '" + passedOn + "']}}"}, want: "each(1:0)",
		},
		"nested steps": {
			main: beside("{name: nested, template: nested, " + with(code) + "}"), want: "after gate user",
			more: []string{"{name: nested, " + takes + ", steps: [[{name: before, template: ok}], [{name: user, template: say, " + with(passedOn) +
				"}, {name: beside, template: ok}], [{name: after, template: ok}]]}"},
		},
		"a nested DAG": {
			main: beside("{name: nested, template: nested}"), want: "after gate user(0)",
			more: []string{
				"{name: nested, dag: {tasks: [{name: user, template: retried}, {name: after, template: ok, depends: user}, {name: apart, template: ok}]}}",
				"{name: retried, retryStrategy: {limit: 1}, container: {command: [echo, '" + code + "']}}",
			},
		},
		"an input that nothing reads": {
			main: beside("{name: nested, template: nested, " + with(code) + "}"), want: "gate",
			more: []string{"{name: nested, " + takes + ", steps: [[{name: inner, template: ok}]]}"},
		},
		"only the output of a template": {
			main: beside("{name: nested, template: nested}"), want: "gate", globals: "0",
			more: []string{"{name: nested, steps: [[{name: inner, template: ok}]], outputs: {parameters: [{name: p, globalName: g, valueFrom: {parameter: '" + code + "'}}]}}"},
		},
		"a nested template that failed": {
			main: "steps: [[{name: nested, template: nested}]]", want: "gate",
			more: []string{"{name: nested, steps: [[{name: charge, template: ok}], [{name: gate, template: gate}]]}"},
		},
		"requests": {
			main: beside("{name: fixed, template: fixed}", "{name: asks, template: asks}"), want: "asks gate",
			more: []string{"{name: fixed, http: {url: 'http://127.0.0.1/200'}}", "{name: asks, http: {url: 'http://127.0.0.1/200', body: '" + code + "'}}"},
		},
		"suspend steps": {
			main: beside("{name: fixed, template: ask, "+with("x")+"}", "{name: asks, template: ask, "+with(code)+"}"), want: "asks gate",
			more: []string{"{name: ask, " + takes + ", suspend: {}}"},
		},
		"artifacts": {
			main: beside("{name: fixed, template: load, arguments: {artifacts: [{name: in, raw: {data: x}}]}}",
				"{name: nested, template: nested, arguments: {artifacts: [{name: in, raw: {data: '"+code+"'}}]}}"),
			more: []string{
				"{name: load, inputs: {artifacts: [{name: in, path: /in}]}, container: {command: [echo]}}",
				"{name: nested, inputs: {artifacts: [{name: in}]}, steps: [[{name: inner, template: load, arguments: {artifacts: [{name: in, from: '{{inputs.artifacts.in}}'}]}}]]}",
			},
			want: "gate inner",
		},
		"where outputs go": {
			main: beside("{name: saves, template: saves}"), want: "gate saves",
			more: []string{"{name: saves, archiveLocation: {s3: {endpoint: e, bucket: 'b" + code + "', key: k}}, container: {command: [echo]}, outputs: {artifacts: [{name: a, path: /a}]}}"},
		},
		"how a task is run": {
			main: beside("{name: sized, template: sized}", "{name: patched, template: patched}", "{name: told, template: told}"), want: "gate told",
			more: []string{
				"{name: sized, timeout: '1" + code + "s', container: {command: [echo]}}",
				`{name: patched, podSpecPatch: '{"terminationGracePeriodSeconds": 1` + code + `}', container: {command: [echo]}}`,
				`{name: told, podSpecPatch: '{"containers": [{"name": "main", "env": [{"name": "C", "value": "` + code + `"}]}]}', container: {command: [echo]}}`,
			},
		},
	})
}

func TestAMemoizedResubmissionAsksOfEveryStep(t *testing.T) {
	const (
		names   = "{{workflow.name}} {{workflow.uid}} {{workflow.creationTimestamp}} {{=sprig.upper(workflow.name)}} {{=sprig.now()}} {{workflow.parameters.id}}"
		objects = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: c}\ndata: {a: %s, b: same}\n---\napiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {a: %[1]s, b: same}"
	)
	before := func(call string) string { return "steps: [[" + call + "], [{name: gate, template: gate}]]" }
	named := rerunCase{
		memoized: true, want: "gate",
		main: before("{name: nested, template: nested, when: \"'{{workflow.name}}' != ''\", withItems: ['{{workflow.name}}'], " + with(names+" {{item}}") + "}"),
		more: []string{
			"{name: nested, " + takes + ", steps: [[{name: inner, template: inner, " + with(passedOn+" {{pod.name}} {{retries}}") + "}]]," +
				" outputs: {parameters: [{name: p, valueFrom: {parameter: '" + passedOn + "'}}]}}",
			"{name: inner, inputs: {parameters: [{name: text}], artifacts: [{name: in, path: /in, raw: {data: '{{workflow.name}}'}}]}, retryStrategy: {limit: 1}," +
				" container: {command: [echo, '" + passedOn + "', '{{node.name}}'], env: [{name: P, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}}",
		},
	}
	namedInFormat1 := named
	namedInFormat1.format1, namedInFormat1.set = true, "-"
	reads := func(name, source string) string {
		return "{name: " + name + ", container: {command: [echo], " + source + "}, volumes: [{name: v, configMap: {name: c}}]}"
	}
	checkReruns(t, map[string]rerunCase{
		"an earlier group":              {memoized: true, main: before("{name: early, template: uses}, {name: plain, template: ok}"), want: "early gate"},
		"an earlier group, of format 1": {memoized: true, format1: true, main: before("{name: early, template: uses}, {name: plain, template: ok}"), want: "early gate"},
		"what depends on a change": {
			memoized: true, want: "after gate user",
			main: "dag: {tasks: [{name: user, template: uses}, {name: after, template: ok, depends: user}, {name: apart, template: ok}, {name: gate, template: gate}]}",
		},
		"what names the run":              named,
		"what names the run, in format 1": namedInFormat1,
		"a name and a parameter":          {memoized: true, main: before("{name: both, template: say, " + with("{{workflow.name}}"+code) + "}"), want: "both gate"},
		"a global output that was set again": {
			memoized: true, want: "gate", globals: "2 @two",
			main: before("{name: one, template: set, " + with("1") + "}], [{name: reads, template: say, when: '{{workflow.outputs.parameters.g}} == 1', " +
				with("{{workflow.outputs.parameters.g}}") + "}], [{name: two, template: set, " + with("2") + "}"),
		},
		"ConfigMaps and Secrets": {
			memoized: true, set: "-", before: fmt.Sprintf(objects, "old"), between: fmt.Sprintf(objects, "new"),
			main: before("{name: ca, template: ca}, {name: cb, template: cb}, {name: sa, template: sa}, {name: sb, template: sb}, {name: all, template: all}, {name: files, template: files}"),
			more: []string{
				reads("ca", "env: [{name: V, valueFrom: {configMapKeyRef: {name: c, key: a}}}]"), reads("cb", "env: [{name: V, valueFrom: {configMapKeyRef: {name: c, key: b}}}]"),
				reads("sa", "env: [{name: V, valueFrom: {secretKeyRef: {name: s, key: a}}}]"), reads("sb", "env: [{name: V, valueFrom: {secretKeyRef: {name: s, key: b}}}]"),
				reads("all", "envFrom: [{secretRef: {name: s}}]"), reads("files", "volumeMounts: [{name: v, mountPath: /v}]"),
			},
			want: "all ca files gate sa",
		},
	})
}

func TestAFingerprintSaysNothingOfASecretsValue(t *testing.T) {
	fingerprint := func(value string) structs.Fingerprint {
		s := newStory(t, func(*sim.World) {})
		s.do(s.load("apiVersion: v1\nkind: Secret\nmetadata: {name: s}\nstringData: {k: " + value + "}")...)
		s.do(s.load(bigWorkflow("w", "container: {command: [echo, $(k)], envFrom: [{secretRef: {name: s}}]}"))...)
		a := s.world.Allocations()[0]
		return s.world.View().Step(a.Workflow, a.Step).Fingerprint
	}
	if one, other := fingerprint("one"), fingerprint("other"); one == 0 || one != other {
		t.Errorf("two values give the fingerprints %x and %x", one, other)
	}
}

func TestARetryStartsDaemonsAgain(t *testing.T) {
	ip := func(tag string) string { return with("{{" + tag + ".ip}}") }
	const server = "{name: server, template: server}"
	client := "{name: client, template: client, " + ip("steps.server") + "}"
	simple := "steps: [[" + server + "], [{name: charge, template: ok}], [" + client + "]]"
	checkReruns(t, map[string]rerunCase{
		"but not the steps between":  {main: simple, want: "client=ip2 server"},
		"without parameters":         {main: simple, set: "-", want: "client=ip2 server"},
		"in a memoized resubmission": {main: simple, memoized: true, want: "client=ip2 server"},
		"from the archive":           {main: simple, archived: true, want: "client=ip2 server"},
		"and the steps that used one": {
			main:    "steps: [[" + server + "], [{name: early, template: uses}], [{name: seed, template: say, " + ip("steps.server") + "}], [{name: after, template: ok}], [" + client + "]]",
			format1: true, want: "after client=ip2 seed server",
		},
		"beside the step that failed": {main: "steps: [[" + server + ", {name: gate, template: gate}], [" + client + "]]", want: "client=ip2 gate server"},
		"around a nested template": {
			main: "steps: [[" + server + "], [{name: nested, template: nested, " + with("http://{{steps.server.ip}}") + "}]]",
			more: []string{"{name: nested, " + takes + ", dag: {tasks: [{name: charge, template: ok}, {name: seed, template: say, " + with(passedOn) +
				"}, {name: client, template: client, depends: 'charge && seed', " + with(passedOn) + "}]}}"},
			want: "client=http://ip2 seed server",
		},
		"inside one": {
			main: "dag: {tasks: [{name: done, template: done}, {name: nested, template: nested, depends: done}]}",
			more: []string{"{name: done, steps: [[{name: other, template: server}]]}", "{name: nested, " + simple + "}"}, want: "client=ip3 server",
		},
		"of a DAG, if they serve what runs again": {
			main: "dag: {tasks: [" + server + ", {name: charge, template: ok, depends: server}, {name: client, template: client, depends: charge, " + ip("tasks.server") + "}," +
				" {name: unrelated, template: server, depends: charge}, {name: its-client, template: say, depends: unrelated, " + ip("tasks.unrelated") + "}]}",
			want: "client=ip3 server",
		},
		"of a DAG, if they serve a step that used another": {
			main: "dag: {tasks: [{name: a, template: server}, {name: b, template: server}, {name: client, template: client, depends: b, " + with("x") + "}," +
				" {name: both, template: say, depends: 'a && b', " + ip("tasks.b") + "}]}",
			want: "a b both client=x",
		},
		"of a DAG, if no task depends on them": {
			main: "dag: {tasks: [" + server + ", {name: monitor, template: server, depends: server}, {name: gate, template: gate}]}", want: "gate monitor server",
		},
		"one after another": {
			main: "steps: [[" + server + "], [{name: proxy, template: proxy, " + ip("steps.server") + "}], [{name: charge, template: ok}], [{name: client, template: client, " + ip("steps.proxy") + "}]]",
			more: []string{"{name: proxy, daemon: true, retryStrategy: {limit: 1}, " + takes + ", container: {command: [wait], env: [{name: TO, value: '" + passedOn + "'}]}}"},
			want: "client=ip4 proxy(0)=ip3 server",
		},
		"of a loop": {
			main: "steps: [[{name: each, template: server, withItems: [a, b]}], [{name: gate, template: gate}]]", want: "each(0:a) each(1:b) gate",
		},
		"unless only the exit handler runs": {spec: "onExit: gate", main: "steps: [[" + server + "]]", want: "w.onExit"},
	})
}

func TestARetryTakesBackTheGlobalOutputsOfWhatItResets(t *testing.T) {
	const once = "when: '" + code + " == 1'"
	reads := "{name: client, template: client, " + with("{{=workflow.outputs.parameters.g ?? 'unset'}}") + "}"
	overwritten := rerunCase{
		main: "steps: [[{name: one, template: set, " + with("1") + "}], [{name: two, template: set, " + with("2") + "}], [{name: gate, template: gate, continueOn: {failed: true}}, " +
			reads + ", {name: three, template: set, withItems: [a, b], " + once + ", " + with("3") + "}]]",
		want: "client=2 gate", globals: "2 @two",
	}
	inFormat1, archived, memoized := overwritten, overwritten, overwritten
	inFormat1.format1, archived.archived, memoized.memoized = true, true, true
	checkReruns(t, map[string]rerunCase{
		"that a kept step had set before": overwritten,
		"in format 1":                     inFormat1,
		"from the archive":                archived,
		"in a memoized resubmission":      memoized,
		"of the exit handler": {
			spec: "onExit: bye", main: "steps: [[" + reads + "]]", want: "client=unset", globals: "none",
			more: []string{"{name: bye, steps: [[{name: last, template: set, " + once + ", " + with("late") + "}]]}"},
		},
		"of an earlier attempt": {
			main: "steps: [[{name: one, template: set, " + with("1") + "}], [{name: tried, template: tried}], [" + reads + "]]",
			more: []string{"{name: tried, retryStrategy: {limit: 1}, steps: [[{name: two, template: set, " + once + ", " + with("2") + "}, {name: gate, template: gate}]]}"},
			want: "client=1 gate", globals: "1 @one",
		},
		"of the step that failed": {
			main: "steps: [[{name: one, template: set, " + with("1") + "}], [{name: fails, template: fails, " + with("{{workflow.outputs.parameters.g}}") + "}]]",
			more: []string{"{name: fails, " + takes + ", container: {command: [exit, '1'], env: [{name: TO, value: '" + passedOn + "'}]}," +
				" outputs: {parameters: [{name: p, globalName: g, value: spoilt}]}}"},
			set: "-", want: "fails=1",
		},
		"which a reopened template does not take for its input": {
			main: "steps: [[{name: one, template: set, " + with("1") + "}], [{name: nested, template: nested, " + with("{{workflow.outputs.parameters.g}}") + "}]]",
			more: []string{"{name: nested, " + takes + ", steps: [[{name: two, template: set, " + with("2") + "}], [{name: client, template: client, " + with(passedOn) + "}]]}"},
			want: "client=1", globals: "2 @two",
		},
	})
}

func TestARerunRepeatsTheReadersOfAGlobalOutputThatItTakesBack(t *testing.T) {
	// Each call gets a template of its own. Under a parallelism of 1 these run in order, though none depends on another.
	inOrder := func(c rerunCase, calls ...string) rerunCase {
		var branches []string
		for i, call := range calls {
			branches = append(branches, fmt.Sprintf("{name: b%d, template: b%[1]d}", i))
			c.more = append(c.more, fmt.Sprintf("{name: b%d, steps: [[{name: other, template: ok}, %s]]}", i, call))
		}
		c.main = "parallelism: 1, " + beside(branches...)
		return c
	}
	const g, again = "{{workflow.outputs.parameters.g}}", "changes gate reads"
	changes, stays := "{name: changes, template: set, "+with(code)+"}", "{name: stays, template: set, "+with("1")+"}"
	reads := "{name: reads, template: say, " + with(g) + "}"
	checkReruns(t, map[string]rerunCase{
		"in an argument":             inOrder(rerunCase{want: again}, changes, reads),
		"in a memoized resubmission": inOrder(rerunCase{want: again, memoized: true}, changes, reads),
		"of format 1":                inOrder(rerunCase{want: again, format1: true}, changes, reads),
		"unless it was set later":    inOrder(rerunCase{want: "changes gate"}, stays, reads, changes),
		"unless it was replaced":     inOrder(rerunCase{want: "changes gate"}, changes, stays, reads),
		"in a condition":             inOrder(rerunCase{want: again}, changes, "{name: reads, template: ok, when: '"+g+" == 0'}"),
		"in a list":                  inOrder(rerunCase{want: "changes each(0:0) gate"}, changes, "{name: each, template: ok, withParam: '["+g+"]'}"),
		"in a task's own text": inOrder(rerunCase{want: again, more: []string{"{name: reads, container: {command: [echo, '" + g + "']}}"}},
			changes, "{name: reads, template: reads}"),
		"as an artifact": inOrder(rerunCase{want: again, more: []string{"{name: reads, inputs: {artifacts: [{name: a, path: /a}]}, container: {command: [echo]}}"}},
			changes, "{name: reads, template: reads, arguments: {artifacts: [{name: a, from: '{{workflow.outputs.artifacts.g}}'}]}}"),
		"in a template's outputs, and so on": inOrder(rerunCase{
			want: again, globals: "0 @changes 0",
			more: []string{"{name: copies, steps: [[{name: inner, template: ok}]], outputs: {parameters: [{name: p, globalName: h, valueFrom: {parameter: '" + g + "'}}]}}"},
		}, changes, "{name: copies, template: copies}", "{name: reads, template: say, "+with("{{workflow.outputs.parameters.h}}")+"}"),
	})
}

func TestARerunRepeatsAHookThatWouldBeGivenSomethingElse(t *testing.T) {
	owner := func(hook string) string { return "{name: owner, template: ok, hooks: {exit: {" + hook + "}}}" }
	first := func(call string) string {
		return "steps: [[" + call + "], [{name: after, template: ok}], [{name: gate, template: gate}]]"
	}
	sets := owner("template: set, " + with(code))
	same := owner("template: say, " + with("{{steps.owner.status}} {{steps.owner.finishedAt}} {{workflow.status}} {{workflow.name}}"))
	checkReruns(t, map[string]rerunCase{
		"but not its owner":       {main: beside(sets), want: "gate owner.onExit", globals: "0 @owner.onExit"},
		"of format 1":             {main: beside(sets), format1: true, want: "gate owner.onExit"},
		"and what waited for it":  {main: first(sets), memoized: true, want: "after gate owner.onExit", globals: "0 @owner.onExit"},
		"not in an earlier group": {main: first(sets), want: "gate"},
		"not if it is the same":   {main: first(same), memoized: true, want: "gate"},
		"not if its expression failed": {
			main: first("{name: owner, template: ok, hooks: {bad: {template: ok, expression: 'int(steps.owner.status) > 0'}}}"), memoized: true, want: "gate",
		},
		"and no other hook": {
			main: beside("{name: owner, template: ok, hooks: {exit: {template: ok}, done: {template: uses, expression: steps.owner.status == 'Succeeded'}," +
				" began: {template: uses, expression: steps.owner.status == 'Running'}}}"),
			want: "gate owner.hooks.done",
		},
		"with all its steps": {
			main: beside(owner("template: nested")), more: []string{"{name: nested, steps: [[{name: one, template: ok}, {name: two, template: uses}]]}"},
			want: "gate one two",
		},
		"of a loop's items": {
			main: beside("{name: each, template: ok, withItems: [a, b], hooks: {exit: {template: uses}}}"), want: "each(0:a).onExit each(1:b).onExit gate",
		},
		"in a DAG": {
			main:     "dag: {tasks: [" + sets + ", {name: after, template: ok, depends: owner}, {name: apart, template: ok}, {name: gate, template: gate}]}",
			memoized: true, want: "after gate owner.onExit",
		},
		"or has used a daemon": {
			main: "steps: [[{name: server, template: server}], [" + owner("template: say, "+with("{{steps.server.ip}}")) + "], [{name: gate, template: gate}]]",
			set:  "-", want: "gate owner.onExit server",
		},
	})
}

func TestARetryRunsAHandledFailureThatStillFailsItsDAG(t *testing.T) {
	checkReruns(t, map[string]rerunCase{"through a skipped task": {
		main: "dag: {tasks: [{name: gate, template: gate}, {name: handler, template: ok, depends: gate.Failed}, {name: page, template: ok, depends: gate.Failed, when: 'false'}]}",
		want: "gate",
	}})
}

func TestTheNextRetryMakesUpForAComparisonThatWasStopped(t *testing.T) {
	r, ref := newRerun(t, true), structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}
	r.do(r.load("metadata: {name: w}\nspec:\n  entrypoint: main\n  arguments: {parameters: [{name: code, value: '1'}]}\n  templates:\n  - {name: main, " +
		beside("{name: plain, template: ok}", "{name: direct, template: uses}") + "}" + rerunTemplates + commonTemplates)...)
	r.play(ref)
	retry := msg.RetryEvent{WorkflowRef: ref, Parameters: []structs.NamedText{{Name: "code", Text: "0"}}}
	r.started = nil
	r.do(retry, msg.ShutdownEvent{WorkflowRef: ref, Strategy: structs.ShutdownTerminate})
	r.do(msg.RetryEvent{WorkflowRef: ref})
	r.play(ref)
	if want := []string{"direct", "gate"}; !slices.Equal(r.started, want) {
		t.Errorf("the retries have started %q, want %q", r.started, want)
	}
}

func TestAHugeLoopIsComparedInBoundedPlans(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const items = 20_000
	var plans, largest int
	s := newStory(t, func(w *sim.World) {
		w.Unchecked = true
		w.AfterPlan = func(plan *structs.Plan) error {
			plans, largest = plans+1, max(largest, len(plan.Puts)+len(plan.Deletes))
			return nil
		}
	})
	ref := structs.WorkflowRef{Namespace: sim.Namespace, Name: "w"}
	list := "[" + repeated(items-1, func(i int) string { return fmt.Sprint(i, ",") }) + code + "]"
	s.do(s.load("metadata: {name: w}\nspec:\n  entrypoint: main\n  arguments: {parameters: [{name: code, value: '1'}]}\n  templates:\n  - {name: main, " +
		beside("{name: each, template: set, withParam: '"+list+"', "+with("{{item}}")+"}") + "}" + rerunTemplates + commonTemplates)...)
	s.runTasks()

	plans, largest = 0, 0
	s.do(msg.RetryEvent{WorkflowRef: ref, Parameters: []structs.NamedText{{Name: "code", Text: "0"}}})
	if started := len(s.world.Allocations()); started != 2 || largest > limits.PlanRows || plans < 3 || plans > items/100 {
		t.Errorf("the retry started %d tasks in %d plans, the largest of %d rows", started, plans, largest)
	}
}
