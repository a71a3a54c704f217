package structs

// Value is a piece of text. A short one is held in place; a long one is a reference to a LargeValue.
type Value struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Text string
	Hash string
	// Flaw, if set, is why a task's result has no text.
	Flaw Flaw
}

// InlineValueBytes is the length above which a value is stored apart.
const InlineValueBytes = 256

// LargeValue is stored once a workflow, however many steps use it.
type LargeValue struct {
	Workflow WorkflowID
	Hash     string
	Text     string
}

func (*LargeValue) Table() Table  { return TableValues }
func (v *LargeValue) Key() string { return v.Workflow.Key() + v.Hash }

// Parameter is a named input or output.
type Parameter struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Name string
	Value
	// Late marks text from the spec that still holds a tag, such as {{retries}}, which only a later scope can fill.
	Late bool
	// GlobalName is the name under which an output is also the workflow's.
	GlobalName string
}

// FindParameter returns the parameter with the given name, or nil.
func FindParameter(parameters []Parameter, name string) *Parameter {
	for i := range parameters {
		if parameters[i].Name == name {
			return &parameters[i]
		}
	}
	return nil
}

// Global is one of a workflow's output parameters, or with Artifact one of its output artifacts.
type Global struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Workflow WorkflowID
	Name     string
	Value    Value
	Artifact *Artifact
}

func (*Global) Table() Table { return TableGlobals }
func (g *Global) Key() string {
	k := newKey().number(uint64(g.Workflow)).text(g.Name)
	if g.Artifact != nil {
		k = k.text("artifact")
	}
	return string(k)
}
