// Package eval works out the values of a running workflow: variables, conditions, inputs, outputs, loop items
// and tasks. It reads rows and adds and counts large values, but changes no step: what happens next is the scheduler's business.
package eval

import (
	"crypto/sha256"
	"strings"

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
	// Work counts the operations spent outside expressions.
	Work *int
	// Stubs is set where stubbed templates count as such.
	Stubs bool
	*Memo
	// dryRun is nil in a real run.
	dryRun *DryRun
	// picked gathers the artifacts that a from or a fromExpression looks at, while one is evaluated.
	picked *[]structs.Artifact
	// restarting is set while Uses judges a step.
	restarting restarting
	// globals gathers the global outputs that are read while GlobalsRead looks at a step.
	globals *[]*structs.Global
}

// charge counts the handling of some text, in the units of expressions.
func (c *Context) charge(bytes int) { *c.Work += bytes / 16 }

// rowBytes is the text that takes about as long to handle as a row takes to read.
const rowBytes = 256

func (c *Context) step(seq structs.Seq) *structs.Step { return c.Draft.Step(c.Header.ID, seq) }

func (c *Context) text(value structs.Value) string { return c.Draft.Text(c.Header.ID, value) }

// Value stores a long text once, and leaves a short one in place.
func (c *Context) Value(text string) structs.Value {
	if len(text) <= structs.InlineValueBytes {
		// A copy, or the row could keep a much longer text alive.
		return structs.Value{Text: strings.Clone(text)}
	}
	c.charge(len(text))
	sum := sha256.Sum256([]byte(text))
	row := &structs.LargeValue{Workflow: c.Header.ID, Hash: string(sum[:20]), Text: text}
	if !c.Draft.Has(row) {
		c.Draft.Put(row)
		c.Header.Bytes += len(text)
	}
	return structs.Value{Hash: row.Hash}
}

// Template returns the template that a step runs, or nil if it has none.
func (c *Context) Template(s *structs.Step) *program.Template { return c.Program.Template(s.Template) }

// stubbed reports whether a stub acts a step. It then takes none of the defaults and settings that real work needs.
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

// invoked returns the step for a call of a Steps or DAG step, or nil if there is none yet.
func (c *Context) invoked(boundary *structs.Step, call *program.Call) *structs.Step {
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
