package eval

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/program"
	"github.com/weirflow/weir/structs"
)

// This file finds the daemons whose addresses a task is given. Nothing is stored for that. The task's texts are rendered again,
// and each input that they read is traced to the argument behind it, so an expression cannot hide an address,
// and two daemons with the same one are told apart. Only what other tasks have made, and items, are searched for the address itself.

// DaemonUse is a daemon whose address a task is given.
type DaemonUse struct {
	// Step is the daemon's latest attempt.
	Step *structs.Step
	// Outdated is set if the task has the address of an earlier attempt, and that was another.
	Outdated bool
}

// trace is the state of one search for daemons.
type trace struct {
	uses     []DaemonUse
	followed map[tracedInput]bool
}

type tracedInput struct {
	step structs.Seq
	name string
}

func (t *trace) add(daemon *structs.Step, outdated bool) {
	i := slices.IndexFunc(t.uses, func(use DaemonUse) bool { return use.Step.Seq == daemon.Seq })
	if i < 0 {
		t.uses = append(t.uses, DaemonUse{daemon, outdated})
	} else if outdated {
		t.uses[i].Outdated = true
	}
}

// traced returns the daemons whose addresses are read while read runs. Errors in rendering are left to whatever renders for real.
func (c *Context) traced(read func()) []DaemonUse {
	c.trace = &trace{followed: map[tracedInput]bool{}}
	defer func() { c.trace = nil }()
	read()
	return c.trace.uses
}

// DaemonsGiven returns the daemons whose addresses go into a step's task.
func (c *Context) DaemonsGiven(s *structs.Step) []DaemonUse {
	return c.traced(func() {
		body := c.bodyScope(s)
		for _, text := range c.taggedTexts(c.Template(s)) {
			_, _ = body.render(text)
		}
		for _, a := range s.InputArtifacts {
			if a.Origin == 0 {
				c.searchText(s, lang.Marshal(a.WithRawData(c.text).Location), "")
			}
		}
	})
}

// DaemonsPassed returns the daemons whose addresses are in a Steps or DAG step's inputs.
func (c *Context) DaemonsPassed(boundary *structs.Step) []DaemonUse {
	return c.traced(func() { _, _ = c.bodyScope(boundary).Lookup("inputs.parameters") })
}

func (c *Context) taggedTexts(t *program.Template) []string {
	texts, _ := c.tagged.get(t.Key, func() (texts []string, _ int, _ error) {
		for text := range t.Strings {
			texts = append(texts, text)
		}
		texts = append(texts, c.Program.Spec.PodSpecPatch)
		return slices.DeleteFunc(texts, func(text string) bool { return !lang.HasTag(text) }), 0, nil
	})
	return texts
}

// traceRead follows a variable that the scope has looked up.
func (s *scope) traceRead(name, value string) {
	root, rest, _ := strings.Cut(name, ".")
	field, key, _ := strings.Cut(rest, ".")
	switch {
	case root == "inputs" && field == "parameters":
		s.traceInputs(key, value)
	case root == "item":
		s.searchText(s.item, value, "")
	case root == "workflow" && strings.HasPrefix(rest, "outputs.parameters."):
		if global := s.Draft.Global(s.Header.ID, strings.TrimPrefix(key, "parameters.")); global != nil && s.step(global.Step) != nil {
			maker := s.step(global.Step)
			s.searchText(maker, value, maker.Node)
		}
	case (root == "steps" || root == "tasks") && (key == "ip" || strings.HasPrefix(key, "outputs")):
		_, step := s.sibling(root, field)
		step = s.latestAttempt(step)
		if key == "ip" {
			s.trace.add(step, false)
		} else {
			s.searchText(step, value, step.Node)
		}
	}
}

// traceInputs renders what stands behind one of the body's inputs, or behind all if the name is empty. value is what was read.
func (s *scope) traceInputs(name, value string) {
	arguments := s.Call(s.body).Arguments.Parameters
	for _, input := range s.Template(s.body).Inputs.Parameters {
		key := tracedInput{s.body.Seq, input.Name}
		if (name != "" && name != input.Name) || s.trace.followed[key] {
			continue
		}
		s.trace.followed[key] = true
		from, source := s.bodyScope(s.body), &input
		if argument := spec.FindParameter(arguments, input.Name); argument != nil {
			from, source = s.callScope(s.body), argument
		}
		if text, _, _ := from.source(source); lang.HasTag(text) {
			_, _ = from.renderLate(text)
		}
	}
	for _, use := range s.trace.uses {
		s.trace.add(use.Step, s.hasOutdatedAddress(value, use.Step))
	}
}

// searchText finds the addresses of the daemons around a step in a text. If a task made the text, madeOn is its node.
func (c *Context) searchText(s *structs.Step, text string, madeOn structs.NodeID) {
	for _, daemon := range c.DaemonsAround(s) {
		// On any other node, the maker meant something else by a local address.
		meant := madeOn == "" || madeOn == daemon.Node || !daemon.HasLocalAddress() || daemon.Restarting()
		if outdated := c.hasOutdatedAddress(text, daemon); outdated || (meant && mentions(text, daemon.Address)) {
			c.trace.add(daemon, outdated)
		}
	}
}

// hasOutdatedAddress reports whether a text has the address of one of a daemon's last attempts, and not its present one.
func (c *Context) hasOutdatedAddress(text string, daemon *structs.Step) bool {
	const mostAttempts = 100
	attempt := daemon
	for range mostAttempts {
		attempt = c.step(attempt.Previous)
		if attempt == nil {
			break
		}
		if attempt.Address != daemon.Address && mentions(text, attempt.Address) {
			return !mentions(text, daemon.Address)
		}
	}
	return false
}

// mentions reports whether a text has an address, other than as a part of a longer one.
func mentions(text, address string) bool {
	isDigit := func(at int) bool { return at >= 0 && at < len(text) && text[at] >= '0' && text[at] <= '9' }
	for from := 0; address != ""; from++ {
		i := strings.Index(text[from:], address)
		if i < 0 {
			break
		}
		from += i
		if !isDigit(from-1) && !isDigit(from+len(address)) {
			return true
		}
	}
	return false
}

// DaemonsAround returns the other daemons that the templates around a step have started, innermost first.
// It leaves out those in loops, whose addresses no other step can read.
func (c *Context) DaemonsAround(s *structs.Step) (daemons []*structs.Step) {
	for boundary := c.step(s.Boundary); boundary != nil; boundary = c.step(boundary.Boundary) {
		for _, d := range c.daemonCalls(boundary) {
			c.charge(rowBytes)
			step := c.latestAttempt(c.stepOfCall(boundary, d.call))
			if step != nil && step.Seq != s.Seq && step.Kind == structs.KindPod && c.Template(step).IsDaemon() {
				daemons = append(daemons, step)
			}
		}
	}
	return daemons
}

// latestAttempt returns a retry step's, and any other step itself.
func (c *Context) latestAttempt(s *structs.Step) *structs.Step {
	if s != nil && s.Kind == structs.KindRetry && s.First != 0 {
		return c.step(s.First)
	}
	return s
}

// daemonCall is a call that may start one daemon. Its template is nil if a tag chooses it.
type daemonCall struct {
	call     *program.Call
	template *program.Template
}

func (c *Context) daemonCalls(boundary *structs.Step) []daemonCall {
	t := c.Template(boundary)
	calls, _ := c.daemons.get(t.Key, func() (calls []daemonCall, _ int, _ error) {
		for _, call := range slices.Concat(slices.Concat(t.Groups...), t.Tasks) {
			called := c.Program.Template(c.StaticKey(&structs.Step{Boundary: boundary.Seq}, call))
			if !call.Looped() && (called == nil || called.IsDaemon()) {
				calls = append(calls, daemonCall{call, called})
			}
		}
		return calls, 0, nil
	})
	return calls
}
