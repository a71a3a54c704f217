package lang

import (
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/weirflow/weir/structs/limits"
)

// Result is what an operand of `depends` asks of a task.
type Result string

// The results that may follow a task's name. Bare stands for none.
const (
	Bare               Result = ""
	ResultSucceeded    Result = "Succeeded"
	ResultFailed       Result = "Failed"
	ResultErrored      Result = "Errored"
	ResultSkipped      Result = "Skipped"
	ResultOmitted      Result = "Omitted"
	ResultDaemoned     Result = "Daemoned"
	ResultAnySucceeded Result = "AnySucceeded"
	ResultAllFailed    Result = "AllFailed"
)

var results = []string{
	string(ResultSucceeded), string(ResultFailed), string(ResultErrored), string(ResultSkipped),
	string(ResultOmitted), string(ResultDaemoned), string(ResultAnySucceeded), string(ResultAllFailed),
}

// Operand is `task` or `task.Result`.
type Operand struct {
	Task   string
	Result Result
}

// Depends is a parsed `depends` expression. It never changes, so it may be shared.
type Depends struct {
	root     term
	operands []Operand
}

// term is an operand, or a list of terms joined by one operator. With lists, only parentheses make the tree deeper.
type term struct {
	operand Operand
	terms   []term
	all     bool // joined by && and not by ||
	negated bool
}

// ParseDepends parses a `depends` expression. Blank text depends on nothing and always holds.
func ParseDepends(text string) (*Depends, error) {
	p := dependsParser{text: text}
	if p.rest() == "" {
		return &Depends{root: term{all: true}}, nil
	}
	root, err := p.or()
	if err != nil {
		return nil, err
	}
	if p.rest() != "" {
		return nil, p.expected(`"&&" or "||"`)
	}
	return &Depends{root: root, operands: p.operands}, nil
}

// Operands lists the operands as they are written, repeats included. The caller must not change the list.
func (d *Depends) Operands() []Operand { return d.operands }

// Eval gives the expression's value, asking holds about the operands that decide it.
func (d *Depends) Eval(holds func(Operand) bool) bool { return d.root.eval(holds) }

func (t *term) eval(holds func(Operand) bool) bool {
	if t.operand.Task != "" {
		return holds(t.operand) != t.negated
	}
	// The first false term decides a list with &&, and the first true one a list with ||.
	for i := range t.terms {
		if value := t.terms[i].eval(holds); value != t.all {
			return value != t.negated
		}
	}
	return t.all != t.negated
}

// dependsParser parses by recursive descent: || binds least, then &&, then !.
type dependsParser struct {
	text     string
	at       int
	depth    int
	operands []Operand
}

func (p *dependsParser) or() (term, error)  { return p.list("||", p.and) }
func (p *dependsParser) and() (term, error) { return p.list("&&", p.unary) }

// list parses one or more terms with operator between them. next parses each.
func (p *dependsParser) list(operator string, next func() (term, error)) (term, error) {
	t, err := next()
	if err != nil || !p.peek(operator) {
		return t, err
	}
	list := term{terms: []term{t}, all: operator == "&&"}
	for p.peek(operator) {
		p.skip(operator)
		if t, err = next(); err != nil {
			return term{}, err
		}
		list.terms = append(list.terms, t)
	}
	return list, nil
}

func (p *dependsParser) unary() (term, error) {
	negated := false
	for p.peek("!") {
		p.skip("!")
		negated = !negated
	}
	next := p.operand
	if p.peek("(") {
		next = p.group
	}
	t, err := next()
	t.negated = t.negated != negated
	return t, err
}

func (p *dependsParser) group() (term, error) {
	p.skip("(")
	p.depth++
	if err := limits.DependsDepth.Check("the nesting of parentheses", p.depth); err != nil {
		return term{}, p.errorAt(p.at-1, err)
	}
	t, err := p.or()
	if err != nil {
		return term{}, err
	}
	if !p.peek(")") {
		return term{}, p.expected(`"&&", "||" or ")"`)
	}
	p.skip(")")
	p.depth--
	return t, nil
}

func (p *dependsParser) operand() (term, error) {
	p.skipSpaces()
	operand := Operand{Task: p.word()}
	if operand.Task == "" {
		return term{}, p.expected("a task's name")
	}
	if strings.HasPrefix(p.text[p.at:], ".") {
		p.at++
		result := p.word()
		if !slices.Contains(results, result) {
			hint := Suggest(result, results)
			if hint == "" {
				hint = "; the results are " + strings.Join(results, ", ")
			}
			return term{}, p.errorAt(p.at-len(result), fmt.Errorf("unknown result %q%s", excerpt(result), hint))
		}
		operand.Result = Result(result)
	}
	p.operands = append(p.operands, operand)
	return term{operand: operand}, nil
}

// rest returns the text that is yet to be parsed, without the spaces at its start.
func (p *dependsParser) rest() string { return strings.TrimLeft(p.text[p.at:], " \t\r\n") }

func (p *dependsParser) peek(token string) bool { return strings.HasPrefix(p.rest(), token) }

// skip consumes spaces, and then the token that peek has found.
func (p *dependsParser) skip(token string) { p.at = len(p.text) - len(p.rest()) + len(token) }

// word consumes a name, which may be empty.
func (p *dependsParser) word() string {
	start := p.at
	for p.at < len(p.text) && isNameByte(p.text[p.at]) {
		p.at++
	}
	return p.text[start:p.at]
}

func isNameByte(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '-' || c == '_'
}

func (p *dependsParser) skipSpaces() { p.skip("") }

func (p *dependsParser) expected(what string) error {
	p.skipSpaces()
	if p.rest() == "" {
		return p.errorAt(p.at, fmt.Errorf("expected %s, found the end", what))
	}
	at := p.at
	found := p.word()
	if found == "" {
		r, _ := utf8.DecodeRuneInString(p.text[at:])
		found = string(r)
	}
	return p.errorAt(at, fmt.Errorf("expected %s, found %q", what, excerpt(found)))
}

// errorAt adds a column to err. All that parses is ASCII, so a byte offset is a column.
func (p *dependsParser) errorAt(offset int, err error) error {
	return fmt.Errorf("column %d: %w", offset+1, err)
}
