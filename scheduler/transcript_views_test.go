package scheduler_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/agent/view"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/state/why"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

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
	for header := range s.world.View().Workflows(structs.ArchiveOf(structs.AllNamespaces), 0) {
		now["archive "+header.Name] = string(header.Phase)
	}
	changes := map[string]string{}
	for name := range s.told {
		changes[name] = "gone"
	}
	for name, state := range now {
		changes[name] = state
		if s.told[name] == state {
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
		for _, a := range node.Outputs.Artifacts {
			text += " @" + a.Name
			if a.Deleted {
				text += "(deleted)"
			}
		}
		if node.Outputs.Result != nil {
			text += " result=" + *node.Outputs.Result
		}
	}
	if node.MemoizationStatus != nil && node.MemoizationStatus.Hit {
		text += " hit"
	}
	if node.Daemoned {
		text += " daemoned"
	}
	if ref := node.TemplateRef; ref != nil {
		text += " ref=" + ref.Name + "/" + ref.Template
	}
	if node.TemplateScope != "" && !strings.HasPrefix(node.TemplateScope, "local/") {
		text += " scope=" + node.TemplateScope
	}
	if node.Note != "" {
		text += " note=" + node.Note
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
	delete(counts, structs.TableChunks.String()) // their number depends on the size of plans
	return fmt.Sprintf("%v, and %d allocations to clean up\n", counts, cleaned)
}

func (s *story) why(ref structs.WorkflowRef) string {
	v := s.world.View()
	w := why.Explain(v, v.WorkflowByName(ref))
	lines := slices.Concat([]string{w.Summary}, w.Cycles, w.Notes)
	for _, wait := range w.Waits {
		if wait.Reason != structs.WaitChild {
			lines = append(lines, "  "+wait.DisplayName+" "+wait.Text)
		}
		if wait.Like > 0 {
			lines = append(lines, fmt.Sprintf("  and %d more", wait.Like))
		}
	}
	return fmt.Sprintf("%s\nstuck: %t\n", strings.Join(lines, "\n"), w.Stuck)
}

func (s *story) locks() (text string) {
	v := s.world.View()
	names := func(users []msg.LockUser) (list []string) {
		for _, u := range users {
			list = append(list, strings.TrimSuffix(u.Workflow+"/"+u.Step, "/"))
		}
		return list
	}
	for lock := range v.Locks("") {
		d := why.DescribeLock(v.Reader, lock)
		text += fmt.Sprintf("%s: limit %d, holders %v, queue %v\n", d.Name, d.Limit, names(d.Holders), names(d.Waiters))
	}
	return cmp.Or(text, "no locks\n")
}
