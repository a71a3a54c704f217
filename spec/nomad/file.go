package nomad

import (
	"fmt"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/textfile"
	"github.com/weirflow/weir/structs/limits"
)

// file is a jobspec and the faults found in it so far.
type file struct {
	name   string
	data   []byte
	faults []manifest.Fault
	errors int
	// copied counts the bytes of the constraints that tasks have been given.
	copied int
}

func (f *file) errorf(at hcl.Range, format string, args ...any) {
	if f.errors > limits.FileErrors.Max {
		return
	}
	f.errors++
	message := fmt.Sprintf(format, args...)
	if err := limits.FileErrors.Check("the number of errors", f.errors); err != nil {
		message = err.Error() + "; no more are shown"
	}
	f.faults = append(f.faults, f.fault(at, message, false))
}

func (f *file) check(at hcl.Range, err error) {
	if err != nil {
		f.errorf(at, "%v", err)
	}
}

// warn gives each warning once, at its first place.
func (f *file) warn(at hcl.Range, message string) {
	for _, fault := range f.faults {
		if fault.Message == message {
			return
		}
	}
	f.faults = append(f.faults, f.fault(at, message, true))
}

func (f *file) fault(at hcl.Range, message string, warning bool) manifest.Fault {
	return manifest.Fault{File: f.name, Line: max(at.Start.Line, 1), Column: max(at.Start.Column, 1), Message: message, Warning: warning}
}

// parse returns the file's top level, or nil if its syntax is wrong.
func (f *file) parse() *block {
	f.check(hcl.Range{}, limits.JobBytes.Check("the job", len(f.data)))
	if f.errors > 0 {
		return nil
	}
	text, tokens, fault := textfile.DecodeHCL(f.data)
	if fault != nil {
		f.errorf(hcl.Range{Start: hcl.Pos{Line: fault.Line, Column: fault.Column}}, "%s", fault.Message)
		return nil
	}
	f.data = text
	f.screen(tokens)
	if f.errors > 0 {
		return nil
	}
	parsed, diagnostics := hclsyntax.ParseConfig(f.data, f.name, hcl.InitialPos)
	for _, d := range diagnostics {
		var at hcl.Range
		if d.Subject != nil {
			at = *d.Subject
		}
		f.errorf(at, "%s: %s", d.Summary, d.Detail)
	}
	if f.errors > 0 {
		return nil
	}
	return &block{file: f, title: "the file", body: parsed.Body.(*hclsyntax.Body)}
}

// screen refuses what would let the parser recurse without bound, since nothing recovers from a stack overflow.
func (f *file) screen(tokens hclsyntax.Tokens) {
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
		if f.errors > 0 {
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
