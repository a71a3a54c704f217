package program

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec/lang"
)

// compileDAG numbers the tasks in the order in which Argo visits them: it takes the tasks that nothing depends on by name, and
// puts each after its dependencies.
func (t *Template) compileDAG() error {
	needs := map[string][]string{}
	needed := map[string]bool{}
	for i := range t.DAG.Tasks {
		task := &t.DAG.Tasks[i]
		call := &Call{Call: &task.Call, Position: -1}
		t.calls[task.Name] = call
		names := slices.Clone(task.Dependencies)
		if task.Depends != "" {
			var err error
			if call.Depends, err = lang.ParseDepends(task.Depends); err != nil {
				return fmt.Errorf("task %s: %w", task.Name, err)
			}
			for _, operand := range call.Depends.Operands() {
				names = append(names, operand.Task)
			}
		}
		slices.Sort(names)
		needs[task.Name] = slices.Compact(names)
		for _, name := range needs[task.Name] {
			needed[name] = true
		}
	}
	for name := range needed {
		if t.calls[name] == nil {
			return fmt.Errorf("there is no task %s", name)
		}
	}

	seen := map[string]bool{}
	var number func(name string)
	number = func(name string) {
		if seen[name] {
			return
		}
		seen[name] = true
		for _, dependency := range needs[name] {
			number(dependency)
		}
		t.calls[name].Position = len(t.Tasks)
		t.Tasks = append(t.Tasks, t.calls[name])
	}
	for _, name := range slices.Sorted(maps.Keys(needs)) {
		if !needed[name] {
			number(name)
		}
	}
	if len(t.Tasks) < len(t.calls) {
		return errCycle
	}
	return t.linkDependencies(needs)
}

var errCycle = errors.New("its tasks depend on each other in a cycle")

// linkDependencies fills in each task's Dependencies, Dependents and Tested. needs has the names that each depends on.
func (t *Template) linkDependencies(needs map[string][]string) error {
	for _, call := range t.Tasks {
		for _, name := range needs[call.Name] {
			dependency := t.calls[name]
			if dependency.Position >= call.Position {
				return errCycle
			}
			call.Dependencies = append(call.Dependencies, dependency.Position)
			dependency.Dependents = append(dependency.Dependents, call.Position)
		}
		slices.Sort(call.Dependencies)
		if call.Depends == nil {
			continue
		}
		for _, operand := range call.Depends.Operands() {
			if tested := t.calls[operand.Task]; operand.Result != lang.Bare {
				if tested.Tested == nil {
					tested.Tested = map[lang.Result]bool{}
				}
				tested.Tested[operand.Result] = true
			}
		}
	}
	return nil
}

// Selection is the part of a DAG that runs.
type Selection struct {
	// Targets are the positions of the tasks that decide the DAG's phase.
	Targets []int
	// Runs says, by position, whether a task is a target or leads to one.
	Runs []bool
}

// Select returns what runs for a rendered dag.target. With none, the targets are the tasks that nothing depends on.
func (t *Template) Select(target string) (*Selection, error) {
	s := &Selection{Runs: make([]bool, len(t.Tasks))}
	for name := range strings.FieldsSeq(target) {
		call := t.calls[name]
		if call == nil {
			return nil, fmt.Errorf("the target %q is not a task of this DAG", name)
		}
		s.Targets = append(s.Targets, call.Position)
	}
	if len(s.Targets) == 0 {
		for _, call := range t.Tasks {
			if len(call.Dependents) == 0 {
				s.Targets = append(s.Targets, call.Position)
			}
		}
	}
	for _, position := range s.Targets {
		s.Runs[position] = true
	}
	for _, call := range slices.Backward(t.Tasks) {
		for _, dependency := range call.Dependencies {
			s.Runs[dependency] = s.Runs[dependency] || s.Runs[call.Position]
		}
	}
	return s, nil
}
