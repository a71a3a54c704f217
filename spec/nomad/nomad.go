// Package nomad turns a Nomad batch job into a workflow. Start at Load. docs/workflows/nomad.md lists what a job may hold.
//
// The entrypoint runs all groups at once. A group is a loop over its count, and each item runs the group's tasks at once.
package nomad

import (
	"regexp"
	"slices"
	"strconv"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

// Load reads a jobspec in HCL. The workflow is nil unless all the faults are warnings.
// It is ready to compile, and has names that a manifest could not, such as those with underscores.
func Load(name string, data []byte) (*spec.Workflow, []textfile.Fault) {
	f := &file{Report: textfile.Report{File: name}, data: data}
	var workflow *spec.Workflow
	if root := f.parse(); root != nil {
		if job := root.only("job", true); job != nil {
			workflow = readJob(job)
		}
		root.refuseRest()
	}
	if f.Failed() {
		return nil, f.Faults()
	}
	return workflow, f.Faults()
}

// TaskRef identifies one copy of a task in a job. Index counts the copies of the group from 0.
type TaskRef struct {
	Group string
	Index int
	Task  string
}

// taskPath matches the path of a task's step, such as [0].web(2:2)[0].server.
var taskPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\[0\]\.(` + word + `)\((\d+):\d+\)\[0\]\.(` + word + `)$`)
})

// Locate returns the task that a step runs. path is the step's name without the workflow's. ok is false if the step is not a
// task of a job.
func Locate(path string) (task TaskRef, ok bool) {
	match := taskPath().FindStringSubmatch(path)
	if match == nil {
		return task, false
	}
	index, err := strconv.Atoi(match[2])
	return TaskRef{Group: match[1], Index: index, Task: match[3]}, err == nil
}

// file is a jobspec and the faults found in it so far.
type file struct {
	textfile.Report
	data   []byte
	warned []string
	// constraintBytes is the size of all the copies of constraints that tasks have been given.
	constraintBytes int
}

func startOf(r hcl.Range) textfile.Point {
	return textfile.Point{Line: max(r.Start.Line, 1), Column: max(r.Start.Column, 1)}
}

func (f *file) errorf(at hcl.Range, format string, args ...any) {
	f.Errorf(startOf(at), format, args...)
}

func (f *file) check(at hcl.Range, err error) {
	if err != nil {
		f.errorf(at, "%v", err)
	}
}

// warn gives each warning only once, where it first applies.
func (f *file) warn(at hcl.Range, message string) {
	if !slices.Contains(f.warned, message) {
		f.warned = append(f.warned, message)
		f.Warn(startOf(at), message)
	}
}

// parse returns the file's top level, or nil if its syntax is wrong.
func (f *file) parse() *block {
	f.check(hcl.Range{}, limits.JobBytes.Check("the job", len(f.data)))
	if f.Failed() {
		return nil
	}
	text, tokens, fault := textfile.DecodeHCL(f.data)
	if fault != nil {
		f.Errorf(fault.Point, "%s", fault.Message)
		return nil
	}
	f.data = text
	f.checkTokens(tokens)
	if f.Failed() {
		return nil
	}
	parsed, diagnostics := hclsyntax.ParseConfig(f.data, f.File, hcl.InitialPos)
	for _, d := range diagnostics {
		var at hcl.Range
		if d.Subject != nil {
			at = *d.Subject
		}
		f.errorf(at, "%s: %s", d.Summary, d.Detail)
	}
	if f.Failed() {
		return nil
	}
	return &block{file: f, title: "the file", body: parsed.Body.(*hclsyntax.Body)}
}

// checkTokens refuses operators and deep nesting, over which the parser would recurse without bound. Go cannot recover from a
// stack overflow.
func (f *file) checkTokens(tokens hclsyntax.Tokens) {
	var open []hclsyntax.TokenType
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenMinus, hclsyntax.TokenBang, hclsyntax.TokenQuestion, hclsyntax.TokenStar, hclsyntax.TokenTemplateControl:
			f.errorf(token.Range, "Weir does not evaluate %q: write the value out", token.Bytes)
			return
		}
		if closer, opens := closers[token.Type]; opens {
			open = append(open, closer)
		} else if last := len(open) - 1; last >= 0 && open[last] == token.Type {
			open = open[:last]
		}
		f.check(token.Range, limits.JobDepth.Check("the nesting", len(open)))
		if f.Failed() {
			return
		}
	}
}

var closers = map[hclsyntax.TokenType]hclsyntax.TokenType{
	hclsyntax.TokenOBrace:         hclsyntax.TokenCBrace,
	hclsyntax.TokenOBrack:         hclsyntax.TokenCBrack,
	hclsyntax.TokenOParen:         hclsyntax.TokenCParen,
	hclsyntax.TokenTemplateInterp: hclsyntax.TokenTemplateSeqEnd,
}
