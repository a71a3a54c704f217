// Package eval works out the values of a running workflow: variables, conditions, inputs, outputs, loop items and tasks.
// It reads rows and stores large values, but never decides what happens to a step next. That is the scheduler's job.
//
// Callers use the methods of Context. Start reading at scope.go, which gives variables their values, and then at
// call.go and parameters.go, which set a step up. task.go renders what a node runs, and fingerprint.go and compare.go
// decide what a rerun may keep. dryrun.go evaluates a workflow that does not run.
package eval

import (
	"encoding/json"

	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
)

// Context is one workflow at one instant of a pass.
type Context struct {
	Draft  *state.Draft
	Header *structs.Workflow
	Now    structs.Time
	Lang   *lang.Evaluator
	// Work counts the operations spent outside expressions, so that the scheduler can bound the cost of a pass.
	Work *int
	// Stubs is set under `weir run`, the only place where a stub may stand in for a template.
	Stubs bool
	*Memo
	// dryRun is nil in a real run.
	dryRun *DryRun
	// picked collects the artifacts that a from or a fromExpression reads, while one is evaluated.
	picked *[]structs.Artifact
	// restarting is set while CheckDaemonUse checks a step.
	restarting restartedDaemons
	// globals collects the global outputs that are read, while GlobalsRead checks a step.
	globals *[]*structs.Global
	// trace is set while the addresses that a step is given are traced.
	trace *trace
	// candidates are the latest large texts that rendering has read. See share.go.
	candidates []*candidate
}

// charge adds the handling of some text to Work, in the units that expressions use.
func (c *Context) charge(bytes int) { *c.Work += bytes / 16 }

// rowBytes is the length of a text that takes about as long to handle as a row takes to read.
const rowBytes = 256

func (c *Context) step(seq structs.Seq) *structs.Step { return c.Draft.Step(c.Header.ID, seq) }

// Template returns the template that a step runs, or nil if it has none.
func (c *Context) Template(s *structs.Step) *program.Template { return c.Program.Template(s.Template) }

// stubbed reports whether a stub stands in for a step's task. A stub needs none of the settings that real work does.
func (c *Context) stubbed(s *structs.Step) bool { return c.Stubs && stub.Is(c.Template(s).Template) }

// Call returns the call that a step comes from. Loop items and attempts share their parent's. Step groups have none.
func (c *Context) Call(s *structs.Step) *program.Call {
	parent := c.step(s.Parent)
	if s.Role != structs.RoleChild {
		return &c.Call(parent).Hooks[s.Position].Call
	}
	switch parent.Kind {
	case structs.KindTop:
		return c.Program.Entry
	case structs.KindStepGroup:
		return c.Template(c.step(parent.Parent)).Groups[parent.Position][s.Position]
	case structs.KindDAG:
		return c.Template(parent).Tasks[s.Position]
	case structs.KindLoop, structs.KindRetry:
		return c.Call(parent)
	default:
		return nil
	}
}

// stepOfCall returns the step that a Steps or DAG step has started for a call, or nil if there is none yet.
func (c *Context) stepOfCall(boundary *structs.Step, call *program.Call) *structs.Step {
	parent := boundary
	if boundary.Kind == structs.KindSteps && boundary.First != 0 {
		parent = c.step(boundary.First + structs.Seq(call.Group))
	}
	if parent == nil || parent.First == 0 {
		return nil
	}
	return c.step(parent.First + structs.Seq(call.Position))
}

type selectionKey struct{ template, targets string }

// Selection returns the part of a DAG step that runs.
func (c *Context) Selection(dag *structs.Step) (*program.Selection, error) {
	return c.selections.get(selectionKey{dag.Template, dag.Targets}, func() (*program.Selection, int, error) {
		selection, err := c.Template(dag).Select(dag.Targets)
		return selection, 9 * len(c.Template(dag).Tasks), err
	})
}

// Memo keeps what is costly to derive from one workflow's rows. Losing it changes no outcome.
type Memo struct {
	Program      *program.Program
	lists        cache[string, []json.RawMessage]
	aggregates   cache[aggregateKey, string]
	selections   cache[selectionKey, *program.Selection]
	repositories cache[string, repository]      // by the entry's text
	progress     cache[string, bool]            // by template, for progressFile
	digests      cache[string, *templateDigest] // by template
	tagged       cache[string, []string]        // by template, for taggedTexts
	daemons      cache[string, []daemonCall]    // by template
	used         cache[string, struct{}]        // by hash, for isShared
}

// cache remembers results and errors, and empties itself when they take too much memory.
type cache[K comparable, V any] struct {
	entries map[K]cached[V]
	bytes   int
}

type cached[V any] struct {
	value V
	err   error
}

// get returns the entry of a key, which it computes if there is none. compute also says roughly how many bytes its value takes.
func (c *cache[K, V]) get(key K, compute func() (value V, bytes int, err error)) (V, error) {
	const maxBytes, entryBytes = 64 << 20, 4 << 10
	if entry, ok := c.entries[key]; ok {
		return entry.value, entry.err
	}
	value, bytes, err := compute()
	if c.entries == nil || c.bytes > maxBytes {
		c.entries, c.bytes = map[K]cached[V]{}, 0
	}
	c.entries[key] = cached[V]{value, err}
	c.bytes += entryBytes + bytes
	return value, err
}
