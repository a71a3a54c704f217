package structs

// Timer is something that must happen at an instant: a step is looked at, a request is forgotten, a node's drain is due,
// or, with none of these, a finished workflow expires.
type Timer struct {
	_struct struct{} `codec:",omitempty"` //nolint:unused // read by the codec

	At       Time
	Workflow WorkflowID
	Step     Seq
	Request  string
	Node     NodeID
}

func (*Timer) Table() Table { return TableTimers }
func (t *Timer) Key() string {
	k := newKey().number(uint64(t.At)).number(uint64(t.Workflow)).number(uint64(t.Step)).text(t.Request)
	if t.Node != "" {
		k = k.text(string(t.Node))
	}
	return string(k)
}
