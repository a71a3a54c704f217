package scheduler_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/scheduler/sim"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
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
	s.do(structs.RegisterEvent{Node: structs.Node{ID: nodeID, Name: "one", MaxTasks: 128, Labels: map[string]string{"disk": "ssd"}}})
	return s
}

func (s *story) do(events ...structs.Event) (refusals string) {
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

func (s *story) load(file string) []structs.Event {
	s.t.Helper()
	events, err := sim.Load([]byte(file))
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
	args := map[string]string{"workflow": "w"}
	for _, arg := range d.CmdArgs {
		args[arg.Key] = strings.Join(arg.Vals, ",")
	}
	ref := structs.WorkflowRef{Namespace: sim.Namespace, Name: args["workflow"]}
	var said string
	switch d.Cmd {
	case "run", "submit":
		spec := "  " + strings.ReplaceAll(d.Input, "\n", "\n  ")
		said = s.do(s.load(fmt.Sprintf("metadata: {name: %s}\nspec:\n  entrypoint: main\n%s%s", ref.Name, spec, commonTemplates))...)
	case "apply":
		said = s.do(s.load(d.Input)...)
	case "node":
		s.do(structs.RegisterEvent{Node: structs.Node{
			ID: structs.NodeID(args["name"]), Name: args["name"], MaxTasks: s.number(args["tasks"]), Labels: map[string]string{"disk": args["disk"]},
		}})
	case "exit":
		a := s.allocation(args["step"])
		s.do(s.end(a, s.number(cmp.Or(args["code"], "0")), args["out"]))
	case "lose":
		a := s.allocation(args["step"])
		s.do(structs.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, End: &structs.TaskEnd{Error: "the task was lost"}}})
	case "sleep":
		s.sleep(args["for"])
	case "stop":
		said = s.do(structs.ShutdownEvent{WorkflowRef: ref, Strategy: structs.ShutdownStop})
	case "terminate":
		said = s.do(structs.ShutdownEvent{WorkflowRef: ref, Strategy: structs.ShutdownTerminate})
	case "delete":
		said = s.do(structs.DeleteEvent{WorkflowRef: ref})
	case "edges":
		return s.edges(ref)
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

// sleep lets time pass, stopping at each timer.
func (s *story) sleep(text string) {
	d, err := time.ParseDuration(text)
	if err != nil {
		s.t.Fatal(err)
	}
	for end := s.world.Now.Add(d); s.world.Now < end; {
		s.world.Now = structs.Earliest(end, s.world.WakeAt())
		s.do()
		s.runTasks()
	}
}

func (s *story) nameOf(a *structs.Allocation) string {
	v := s.world.View()
	return view.StepName(v.Workflow(a.Workflow), v.Step(a.Workflow, a.Step))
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

func (s *story) end(a *structs.Allocation, code int, out string) structs.Event {
	end := &structs.TaskEnd{ExitCode: &code, Result: out}
	for _, file := range a.Task.Outputs {
		value := structs.OutputValue{Name: file.Name, Value: out}
		if out == "" {
			value.Problem = "there is no file " + file.Path
		}
		end.Outputs = append(end.Outputs, value)
	}
	return structs.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now, End: end}}
}

// runTasks plays the nodes until every task has ended or waits.
func (s *story) runTasks() {
	for {
		var reports []structs.Event
		for _, a := range s.world.Allocations() {
			s.tasks[plainName(s.nameOf(a))] = a.Task
			verb, rest := a.Task.Command[0], strings.Join(slices.Concat(a.Task.Command[1:], a.Task.Args), " ")
			switch {
			case a.Stop && verb != "linger":
				reports = append(reports, s.end(a, 143, ""))
			case verb == "echo":
				reports = append(reports, s.end(a, 0, rest))
			case verb == "exit":
				reports = append(reports, s.end(a, s.number(rest), ""))
			case s.world.View().Step(a.Workflow, a.Step).RanAt == 0:
				reports = append(reports, structs.ReportEvent{Node: a.Node, Report: structs.AllocationReport{ID: a.ID, StartedAt: s.world.Now}})
			}
		}
		if len(reports) == 0 {
			return
		}
		s.do(reports...)
	}
}

func (s *story) get(header *structs.Workflow) *api.Workflow {
	w, err := view.Workflow(s.world.View().Detail(header, true))
	if err != nil {
		s.t.Fatal(err)
	}
	return w
}

// news lists, by name, what has changed since the last command.
func (s *story) news() string {
	now := map[string]string{}
	for header := range s.world.View().Workflows(structs.AllNamespaces, 0) {
		w := s.get(header)
		now["workflow "+header.Name] = describe(api.NodeStatus{Phase: w.Status.Phase, Message: w.Status.Message, Outputs: w.Status.Outputs})
		for _, node := range w.Status.Nodes {
			now[node.Name] = node.Type + " " + describe(node)
		}
	}
	changes := map[string]string{}
	for name := range s.told {
		changes[name] = "gone"
	}
	for name, state := range now {
		if changes[name] = state; s.told[name] == state {
			delete(changes, name)
		}
	}
	s.told = now
	var lines string
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		lines += name + ": " + changes[name] + "\n"
	}
	return cmp.Or(lines, "no change\n")
}

func describe(node api.NodeStatus) string {
	text := string(node.Phase)
	if node.Outputs != nil {
		for _, p := range node.Outputs.Parameters {
			text += fmt.Sprintf(" %s=%s", p.Name, p.Value)
		}
		if node.Outputs.Result != nil {
			text += " result=" + *node.Outputs.Result
		}
	}
	if node.Message != "" {
		text += " | " + node.Message
	}
	return text
}

func (s *story) edges(ref structs.WorkflowRef) string {
	nodes := s.get(s.world.View().WorkflowByName(ref)).Status.Nodes
	var lines []string
	for _, node := range nodes {
		var next []string
		for _, id := range node.Children {
			next = append(next, nodes[id].DisplayName)
		}
		if len(next) > 0 {
			slices.Sort(next)
			lines = append(lines, node.Name+" -> "+strings.Join(next, ", ")+"\n")
		}
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}

func (s *story) task(step string) string {
	for _, name := range slices.Sorted(maps.Keys(s.tasks)) {
		if task := s.tasks[name]; strings.HasSuffix(name, step) {
			env := slices.DeleteFunc(slices.Clone(task.Env), func(e string) bool { return strings.HasPrefix(e, "WEIR_") })
			return fmt.Sprintf("%s: %q\n%s\n", task.Name, slices.Concat(task.Command, task.Args), strings.Join(env, "\n"))
		}
	}
	return "no such task\n"
}

// rows counts what is stored of workflows.
func (s *story) rows() string {
	counts := map[string]int{}
	for row := range s.world.View().Rows() {
		if table := row.Table(); table != structs.TableCluster && table != structs.TableVersions && table != structs.TableNodes {
			counts[table.String()]++
		}
	}
	var cleaned int
	for cleanup := range state.All[*structs.Cleanup](s.world.View().Reader) {
		cleaned += len(cleanup.Allocations)
	}
	delete(counts, structs.TableCleanups.String())
	return fmt.Sprintf("%v, and %d allocations to clean up\n", counts, cleaned)
}
