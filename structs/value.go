package structs

// Value is a piece of text. A short one is in Text; a long one is in the LargeValue row that Hash names.
type Value struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	Text string
	Hash string
	// Flaw, if set, is why a task's result has no text.
	Flaw Flaw
}

// InlineValueBytes is the length above which a value is stored apart.
const InlineValueBytes = 256

// LargeValue is stored once for each workflow, however many steps use it. Reader.Text returns its whole text.
type LargeValue struct {
	Workflow WorkflowID
	Hash     string
	// Rest is the text, without the parts that Splices name.
	Rest    string   `codec:"Text"`
	Splices []Splice `codec:",omitempty"`
}

// Bytes is roughly the room that the value's content takes.
func (v *LargeValue) Bytes() int { return len(v.Rest) + 40*len(v.Splices) }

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
	Basis      Basis
}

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
	// Step is the step that set the value, and At is that step's Published. Format 1 recorded neither.
	Step Seq
	At   Time
	// Replaced marks an earlier value, which counts again if a retry resets the steps that set the later ones.
	Replaced bool
}

func (*Global) Table() Table { return TableGlobals }

// Key sorts a workflow's replaced values after its current ones, and the latest value of a name first.
func (g *Global) Key() string {
	if g.Replaced {
		return string(key(g.ReplacedKey()).descending(int64(g.At)).descending(int64(g.Step)))
	}
	k := newKey().number(uint64(g.Workflow)).text(g.Name)
	if g.Artifact != nil {
		k = k.text("artifact")
	}
	return string(k)
}

// ReplacedKey is the prefix of the keys of the output's replaced values.
func (g *Global) ReplacedKey() string {
	kind := "parameter"
	if g.Artifact != nil {
		kind = "artifact"
	}
	return string(newKey().number(uint64(g.Workflow)).text("\xff" + kind).text(g.Name))
}

// AsReplaced returns the row that keeps the value once there is a later one.
func (g *Global) AsReplaced() *Global {
	replaced := *g
	replaced.Replaced = true
	return &replaced
}

func (g *Global) After(other *Global) bool {
	return g.At > other.At || (g.At == other.At && g.Step > other.Step)
}

// Globals lists the step's outputs that have a globalName. A retry step only repeats those of its last attempt, and has none.
func (s *Step) Globals() (globals []*Global) {
	if s.Kind == KindRetry {
		return nil
	}
	for i := range s.OutputArtifacts {
		if name := s.OutputArtifacts[i].GlobalName; name != "" {
			a := s.OutputArtifacts[i]
			a.Name, a.GlobalName = name, ""
			globals = append(globals, &Global{Workflow: s.Workflow, Name: name, Artifact: &a, Step: s.Seq, At: s.Published})
		}
	}
	for _, p := range s.Outputs {
		if p.GlobalName != "" {
			globals = append(globals, &Global{Workflow: s.Workflow, Name: p.GlobalName, Value: p.Value, Step: s.Seq, At: s.Published})
		}
	}
	return globals
}
