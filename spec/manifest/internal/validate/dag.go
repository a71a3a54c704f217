package validate

import (
	"maps"
	"strings"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

// checkDAG checks a DAG template's body and returns the scope after all its tasks.
func (s scope) checkDAG(d *spec.DAG, at position) scope {
	checkFailFastStrategy(d.FailFastStrategy, at.Field("failFastStrategy"))
	s.checkTags(at.Field("target"))
	tasks := at.Field("tasks")
	if len(d.Tasks) == 0 {
		tasks.Errorf("a dag needs at least one task")
	}

	s.calls = newCallSet("task")
	s.calls.damaged = len(d.Tasks) == 0
	usesDepends := false
	for i := range d.Tasks {
		s.addCall(&d.Tasks[i].Call, tasks.Index(i), i)
		usesDepends = usesDepends || d.Tasks[i].Depends != ""
	}
	s.calls.graph = make(graph, len(d.Tasks))
	for i, c := range s.calls.list {
		checkDependencyStyle(&d.Tasks[i], c.at, usesDepends)
		s.calls.addDependencies(&d.Tasks[i], c)
	}
	if !lang.HasTag(d.Target) {
		for name := range strings.FieldsSeq(d.Target) {
			s.calls.find(name, at.Field("target"))
		}
	}
	for _, c := range s.calls.list {
		s.checkCall(c)
	}
	return s
}

// checkDependencyStyle enforces Argo's rules on mixing depends, dependencies and continueOn in one DAG.
func checkDependencyStyle(task *spec.DAGTask, at position, usesDepends bool) {
	if usesDepends && len(task.Dependencies) > 0 {
		at.Field("dependencies").Errorf("a dag cannot mix depends and dependencies: write depends: %q",
			strings.Join(task.Dependencies, " && "))
	}
	if usesDepends && task.ContinueOn != nil {
		at.Field("continueOn").Errorf("a dag that uses depends cannot use continueOn: let others depend on %[1]s.Failed or %[1]s.Errored",
			task.Name)
	}
	if (usesDepends || len(task.Dependencies) > 0) && strings.IndexAny(task.Name, "0123456789") == 0 {
		at.Field("name").Errorf("the task name %q may not start with a digit when depends or dependencies is used", task.Name)
	}
}

// find returns the call with the given name. If there is none, it reports that and returns nil.
func (all *callSet) find(name string, at position) *call {
	c := all.byName[name]
	if c == nil && !all.damaged {
		at.Errorf("there is no %s named %q%s", all.noun, name, at.Suggest(name, maps.Keys(all.byName)))
	}
	return c
}

func (all *callSet) addDependencies(task *spec.DAGTask, c *call) {
	edge := func(name string, at position) *call {
		dependency := all.find(name, at)
		if dependency == nil {
			all.incomplete = true
		} else {
			all.graph[c.rank] = append(all.graph[c.rank], dependency.rank)
		}
		return dependency
	}
	dependencies, at := c.at.Field("dependencies"), c.at.Field("depends")
	all.incomplete = all.incomplete || dependencies.Damaged() || at.Damaged()
	for i, name := range task.Dependencies {
		edge(name, dependencies.Index(i))
	}
	if task.Depends == "" {
		return
	}
	depends, err := lang.ParseDepends(task.Depends)
	if err != nil {
		at.Errorf("invalid depends %q: %v", task.Depends, err)
		all.incomplete = true
		return
	}
	for _, operand := range depends.Operands() {
		overItems := operand.Result == lang.ResultAnySucceeded || operand.Result == lang.ResultAllFailed
		if dependency := edge(operand.Task, at); dependency != nil && overItems && !dependency.Looped() {
			at.Errorf("%s.%s needs a task that loops, and %[1]s has no withItems, withParam or withSequence", operand.Task, operand.Result)
		}
	}
}

// ancestorCheck is a reference from one task to another. report is called if the first does not depend on the second.
type ancestorCheck struct {
	pair
	report func()
}

// checkGraph reports cycles, and references to tasks that may not have run. It is called after all other checks of the template,
// so that one pass over the graph answers for all references.
func (all *callSet) checkGraph() {
	order, cycles := all.graph.sort()
	for _, cycle := range cycles {
		first := all.list[cycle[0]].at
		at := first.Field("dependencies")
		if !at.Exists() {
			at = first.Field("depends")
		}
		reportCycle(at, cycle, func(i int) string { return all.list[i].Name })
	}
	if all.incomplete || len(cycles) > 0 {
		return
	}
	pairs := lists.Map(all.ancestorChecks, func(a ancestorCheck) pair { return a.pair })
	for i, holds := range all.graph.reaches(order, pairs) {
		if !holds {
			all.ancestorChecks[i].report()
		}
	}
}

func reportCycle(at position, cycle []int, name func(int) string) {
	if len(cycle) == 1 {
		at.Errorf("%q depends on itself", name(cycle[0]))
		return
	}
	var path strings.Builder
	for _, vertex := range cycle {
		path.WriteString(name(vertex) + " -> ")
	}
	at.Errorf("the dependencies form a cycle: %s%s", &path, name(cycle[0]))
}
