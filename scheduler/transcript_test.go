package scheduler_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// TestTranscripts runs the stories in testdata; testdata/README.md lists their commands.
// Each is told twice, since the size of plans, new leaders and restores must not change it.
// `go test ./scheduler -run Transcripts/plain -rewrite` updates them.
func TestTranscripts(t *testing.T) {
	settings := map[string]func(*sim.World){
		"plain": func(*sim.World) {},
		"harsh": func(w *sim.World) {
			w.PlanRows = 1
			w.AfterPlan = func(*structs.Plan) error {
				w.NewLeader()
				return w.Restore()
			}
		},
	}
	for name, set := range settings {
		t.Run(name, func(t *testing.T) {
			if name == "harsh" {
				testenv.Slow(t)
			}
			datadriven.Walk(t, "testdata/stories", func(t *testing.T, path string) {
				var s *story
				datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
					if d.Cmd == "run" {
						s = newStory(t, set)
					}
					return s.tell(d)
				})
			})
		})
	}
}

type story struct {
	t     testing.TB
	world *sim.World
	told  map[string]string
	tasks map[string]*structs.Task
}

const nodeID = "n1"

func newStory(t testing.TB, set func(*sim.World)) *story {
	s := &story{t: t, world: sim.NewWorld(), tasks: map[string]*structs.Task{}}
	set(s.world)
	s.do(msg.RegisterEvent{Node: structs.Node{ID: nodeID, Name: "one", Abilities: sim.Able, MaxTasks: 128, Labels: map[string]string{"disk": "ssd"}}})
	return s
}

func (s *story) do(events ...msg.Event) (refusals string) {
	s.t.Helper()
	outcomes, err := s.world.Do(events...)
	if err != nil {
		s.t.Fatal(err)
	}
	for _, outcome := range outcomes {
		if outcome.Err != nil {
			refusals += fmt.Sprintf("refused (%s): %s\n", outcome.Err.Code, outcome.Err.Message)
		}
	}
	return refusals
}

func (s *story) load(file string) []msg.Event {
	s.t.Helper()
	events, err := s.world.Load([]byte(file))
	if err != nil {
		s.t.Fatal(err)
	}
	return events
}

// commonTemplates end every workflow of a story whose last key is its list of templates.
const commonTemplates = `
  - {name: ok, container: {command: [echo]}}
  - {name: bad, container: {command: [exit, "1"]}}
  - {name: wait, container: {command: [wait]}}
  - name: say
    inputs: {parameters: [{name: text}]}
    container: {command: [echo, "{{inputs.parameters.text}}"]}
    outputs: {parameters: [{name: text, valueFrom: {path: /text}}]}
`

func (s *story) tell(d *datadriven.TestData) string {
	args := map[string]string{"workflow": "w", "namespace": sim.Namespace}
	for _, arg := range d.CmdArgs {
		args[arg.Key] = strings.Join(arg.Vals, ",")
	}
	ref := structs.WorkflowRef{Namespace: args["namespace"], Name: args["workflow"], Archived: d.HasArg("archived")}
	var said string
	switch d.Cmd {
	case "run", "submit":
		if limit, ok := args["pool"]; ok {
			s.do(msg.LimitEvent{Namespace: sim.Namespace, Lock: "pool", Limit: s.number(limit)})
		}
		body := "  " + strings.ReplaceAll(d.Input, "\n", "\n  ")
		said = s.do(s.load(fmt.Sprintf("metadata: {name: %s, namespace: %s}\nspec:\n  entrypoint: main\n%s%s",
			ref.Name, ref.Namespace, body, commonTemplates))...)
	case "apply":
		said = s.do(s.load(d.Input)...)
	case "node", "leave", "silence", "health", "images", "drain", "purge":
		said = s.do(s.nodeEvent(d, args))
	case "pause", "unpause":
		s.do(msg.PauseEvent{Paused: d.Cmd == "pause"})
	case "exit":
		a := s.allocation(args["step"])
		s.do(s.end(a, s.number(cmp.Or(args["code"], "0")), args["out"]))
	case "lose":
		a := s.allocation(args["step"])
		s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, End: &structs.TaskEnd{Error: "the task was lost"}}})
	case "refuse":
		a := s.allocation(args["step"])
		end := &structs.TaskEnd{Error: cmp.Or(args["cause"], "the disk is full"), NeverStarted: true, Interrupted: d.HasArg("declined")}
		s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, End: end}})
	case "interrupt":
		a := s.allocation(args["step"])
		end := &structs.TaskEnd{ExitCode: new(143), Error: "the agent shut down", Interrupted: true}
		s.do(msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, End: end}})
	case "sleep":
		s.sleep(args["for"])
	case "stop":
		said = s.do(msg.ShutdownEvent{WorkflowRef: ref, Strategy: structs.ShutdownStop})
	case "terminate":
		said = s.do(msg.ShutdownEvent{WorkflowRef: ref, Strategy: structs.ShutdownTerminate})
	case "delete":
		said = s.do(msg.DeleteEvent{WorkflowRef: ref})
	case "suspend":
		said = s.do(msg.SuspendEvent{WorkflowRef: ref})
	case "resume":
		said = s.do(msg.ResumeEvent{WorkflowRef: ref})
	case "set":
		setting := structs.Setting{Selector: selectorOf(args), Phase: structs.Phase(args["phase"]), Outputs: parametersOf(args)}
		said = s.do(msg.SetEvent{WorkflowRef: ref, Setting: setting})
	case "retry":
		said = s.do(msg.RetryEvent{WorkflowRef: ref, RestartSuccessful: args["step"] != "", Selector: selectorOf(args), Parameters: parametersOf(args)})
	case "memoized":
		said = s.do(s.memoized(ref, args["as"], parametersOf(args)))
	case "limit":
		said = s.do(msg.LimitEvent{Namespace: sim.Namespace, Lock: args["lock"], Limit: s.number(args["to"])})
	case "gc":
		s.do(msg.CollectEvent{})
	case "where":
		return s.where()
	case "nodes":
		return s.nodes()
	case "why":
		return s.why(ref)
	case "locks":
		return s.locks()
	case "edges":
		return s.edges(ref)
	case "orders":
		return s.orders(args["step"])
	case "cleanups":
		return s.cleanups()
	case "tell":
		s.do(s.interim(s.allocation(args["step"]), args))
	case "task":
		return s.task(args["step"])
	case "rows":
		return s.rows()
	default:
		s.t.Fatalf("%s: no such command: %s", d.Pos, d.Cmd)
	}
	s.runTasks()
	return said + s.news()
}

func (s *story) number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return n
}

func (s *story) duration(text string) time.Duration {
	d, err := time.ParseDuration(text)
	if err != nil {
		s.t.Fatal(err)
	}
	return d
}

// sleep lets time pass, stopping at each timer.
func (s *story) sleep(text string) {
	for end := s.world.Now.Add(s.duration(text)); s.world.Now < end; {
		s.world.Now = structs.Earliest(end, s.world.WakeAt())
		s.do()
		s.runTasks()
	}
}

func (s *story) nameOf(a *structs.Allocation) string {
	v := s.world.View()
	return v.Workflow(a.Workflow).StepName(v.Step(a.Workflow, a.Step))
}

func (s *story) allocation(step string) *structs.Allocation {
	for _, a := range s.world.Allocations() {
		if strings.HasSuffix(plainName(s.nameOf(a)), step) {
			return a
		}
	}
	s.t.Fatalf("no running task is named %s", step)
	return nil
}

// plainName spells "a(1:x)(0)" as "a/1:x/0", since arguments cannot hold parentheses.
var plainName = strings.NewReplacer("(", "/", ")", "").Replace

func (s *story) end(a *structs.Allocation, code int, out string) msg.Event {
	end := &structs.TaskEnd{ExitCode: &code, Result: out}
	for _, file := range a.Task.Outputs {
		value := structs.OutputValue{Name: file.Name, Value: out}
		if out == "" {
			value.Problem = "there is no file " + file.Path
		}
		end.Outputs = append(end.Outputs, value)
	}
	for _, order := range a.Task.Artifacts {
		saved := structs.SavedArtifact{Artifact: order.Artifact, Missing: out == ""}
		saved.Folder = strings.HasSuffix(order.Path, "dir")
		end.Artifacts = append(end.Artifacts, saved)
	}
	if a.Task.Log != nil {
		end.Artifacts = append(end.Artifacts, structs.SavedArtifact{Artifact: a.Task.Log.Artifact})
	}
	if a.Task.Request != nil && code == 0 {
		end.Response = &structs.HTTPResponse{Status: s.number(path.Base(a.Task.Request.URL)), Headers: map[string][]string{"Kind": {"text"}}}
	}
	return msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, End: end}}
}

// runTasks plays the nodes until every task has ended or waits.
func (s *story) runTasks() {
	for {
		var reports []msg.Event
		for _, a := range s.world.Allocations() {
			s.tasks[plainName(s.nameOf(a))] = a.Task
			if !s.world.View().Node(a.Node).Connected() {
				continue
			}
			words := slices.Concat(a.Task.Command, a.Task.Args)
			if a.Task.Request != nil {
				words = []string{"echo", "answer"}
			} else if a.Task.Set {
				words = []string{"wait"}
			}
			verb, rest := words[0], strings.Join(words[1:], " ")
			switch {
			case a.Stop && verb == "hold":
				reports = append(reports, msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, End: &structs.TaskEnd{NeverStarted: true}}})
			case a.Stop && verb != "linger":
				reports = append(reports, s.end(a, 143, ""))
			case verb == "echo":
				reports = append(reports, s.end(a, 0, rest))
			case verb == "exit":
				reports = append(reports, s.end(a, s.number(rest), ""))
			case s.world.View().Step(a.Workflow, a.Step).RanAt == 0 && verb != "pull" && verb != "hold":
				reports = append(reports, msg.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now}})
			}
		}
		if len(reports) == 0 {
			return
		}
		s.do(reports...)
	}
}

func selectorOf(args map[string]string) string {
	if args["step"] == "" {
		return ""
	}
	return "displayName=" + args["step"]
}

func parametersOf(args map[string]string) []structs.NamedText {
	if name, text, ok := strings.Cut(args["p"], ":"); ok {
		return []structs.NamedText{{Name: name, Text: text}}
	}
	return nil
}

func (s *story) memoized(ref structs.WorkflowRef, name string, parameters []structs.NamedText) msg.Event {
	must := func(err error) {
		if err != nil {
			s.t.Fatal(err)
		}
	}
	v := s.world.View()
	header := v.WorkflowByName(ref)
	first, err := program.Load(v.Spec(header.ID).JSON)
	must(err)
	for _, p := range parameters {
		first.Spec.SetParameter(p.Name, p.Text)
	}
	event := msg.SubmitEvent{Namespace: ref.Namespace, Metadata: spec.ObjectMeta{Name: name}, Program: first}
	event.JSON, err = json.Marshal(first.Spec)
	must(err)
	event.Copy, err = archive.Copy(v, header, s.world.PlanRows)
	must(err)
	event.Copy.NewParameters = len(parameters) > 0
	return event
}
