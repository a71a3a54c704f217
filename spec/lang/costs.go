package lang

import (
	"math"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strings"
)

// accessors are the functions that only pick out a part of their first argument, so its size costs nothing.
var accessors = map[string]bool{"first": true, "last": true, "get": true, "type": true, "sprig.get": true, "sprig.hasKey": true}

// loopCost is the cost of one round of a loop, apart from its body.
func loopCost(name string) cost {
	switch name {
	case "map", "filter":
		return cost{bytes: elementBytes}
	case "groupBy":
		return cost{operations: 4, bytes: 2 * entryBytes}
	case "sortBy":
		return cost{operations: 16, bytes: 2 * elementBytes}
	}
	return cost{}
}

// arguments gives access to a call's arguments for estimating its cost. It tolerates wrong types, which the function reports.
type arguments []any

func (a arguments) at(i int) any {
	if i >= len(a) {
		return nil
	}
	return a[i]
}

func (a arguments) text(i int) string {
	text, _ := a.at(i).(string)
	return text
}

func (a arguments) number(i int) float64 {
	if n := number(a.at(i)); !math.IsNaN(n) {
		return n
	}
	return math.MaxInt64
}

func (a arguments) length(i int) float64 {
	switch v := reflect.ValueOf(a.at(i)); v.Kind() {
	case reflect.String, reflect.Slice, reflect.Array, reflect.Map:
		return float64(v.Len())
	default:
		return 0
	}
}

// count is how often argument part occurs in argument text.
func (a arguments) count(text, part int) float64 {
	return float64(strings.Count(a.text(text), a.text(part)))
}

// chargeCall charges for the work of a call, and checks that its result is likely to fit.
func (e *Evaluator) chargeCall(name string, args arguments) error {
	if _, text := args.at(0).(string); name == "len" && !text {
		return nil
	}
	var size cost
	for _, arg := range args {
		c, err := e.measure(arg)
		if err != nil {
			return err
		}
		size = size.plus(c)
	}
	name = strings.Replace(name, "sprig.must", "sprig.", 1)
	if name == "matches" || strings.HasPrefix(strings.ToLower(name), "sprig.regex") {
		return e.chargeRegexpCall(strings.ToLower(name), args)
	}
	if err := e.checkFits(cost{bytes: max(size.bytes, resultBytes(name, args))}); err != nil {
		return err
	}
	const callOperations = 2
	return e.spend(cost{operations: callOperations + extraWork(name, args, size.operations)})
}

// resultBytes estimates the size of a result before the call, for the functions that can return far more than they are given.
func resultBytes(name string, a arguments) float64 {
	switch strings.ToLower(name) {
	case "..":
		return (a.number(1) - a.number(0)) * elementBytes
	case "repeat":
		return a.length(0) * a.number(1)
	case "sprig.repeat":
		return a.number(0) * a.length(1)
	case "replace":
		return capCount(a.count(0, 1), a, 3) * a.length(2)
	case "sprig.replace":
		return a.count(2, 0) * a.length(1)
	case "join", "sprig.join":
		return a.length(0) * a.length(1)
	case "split", "splitafter":
		return capCount(a.count(0, 1), a, 2) * elementBytes
	case "sprig.splitlist":
		return a.count(1, 0) * elementBytes
	case "sprig.split":
		return a.count(1, 0) * 2 * entryBytes
	case "sprig.splitn":
		return capCount(a.count(2, 0), a, 1) * 2 * entryBytes
	case "sprig.indent", "sprig.nindent":
		return a.number(0) * float64(1+strings.Count(a.text(1), "\n"))
	case "sprig.wrapwith":
		return (1 + 2*a.length(2)/max(a.number(0), 1)) * a.length(1)
	case "sprig.until":
		return rangeBytes(0, a.number(0), 1)
	case "sprig.untilstep":
		return rangeBytes(a.number(0), a.number(1), a.number(2))
	case "sprig.seq":
		if len(a) == 3 {
			return 4 * rangeBytes(a.number(0), a.number(2), a.number(1))
		}
		return 4 * rangeBytes(a.number(0), a.number(1), 1)
	case "sprig.randalpha", "sprig.randalphanum", "sprig.randascii", "sprig.randnumeric", "sprig.randbytes":
		return 4 * a.number(0)
	case "sprig.shuffle":
		return 8 * a.length(0)
	case "fromjson", "sprig.fromjson", "jsonpath":
		return decodedBytes(a.text(0))
	case "tojson", "sprig.tojson", "sprig.toprettyjson", "sprig.torawjson", "sprig.quote":
		return 6 * a.length(0) // an escape is six bytes
	}
	return 0
}

// capCount caps count by an optional argument, which means no cap if it is negative.
func capCount(count float64, a arguments, i int) float64 {
	if i < len(a) && a.number(i) >= 0 {
		return min(count, a.number(i))
	}
	return count
}

// rangeBytes is the size of a list of numbers. Near the limits of int, sprig's loop would overflow and never stop.
func rangeBytes(from, to, step float64) float64 {
	if math.Abs(to)+math.Abs(step) >= math.MaxInt64 {
		return math.MaxInt64
	}
	return math.Abs(to-from) / max(math.Abs(step), 1) * elementBytes
}

// decodedBytes estimates the memory that a JSON text takes once it is decoded.
func decodedBytes(text string) float64 {
	count := func(mark string) float64 { return float64(strings.Count(text, mark)) }
	return (count(",")+2*count("["))*elementBytes + count("{")*mapBytes
}

// extraWork estimates the work of a function beyond reading its arguments once. read is the work of that reading.
func extraWork(name string, a arguments, read float64) float64 {
	const zoneOperations = 500 // a zone is read from a file
	switch strings.ToLower(name) {
	case "uniq", "sprig.uniq":
		return a.length(0) * read / 2
	case "sprig.without", "sprig.mulf", "sprig.divf":
		return float64(len(a)) * (read + float64(len(a)*len(a)))
	case "trim", "sprig.trimall":
		return a.length(0) * a.length(1) / bytesPerOperation
	case "sort", "median", "sprig.sortalpha", "keys", "values", "topairs", "sprig.keys", "sprig.values":
		return read * math.Log2(a.length(0)+1) / 2
	case "fromjson", "sprig.fromjson", "jsonpath":
		return decodedBytes(a.text(0)) / entryBytes
	case "sprig.deepcopy", "sprig.merge", "sprig.mergeoverwrite", "sprig.shuffle":
		return 16 * read
	case "sprig.semver", "sprig.semvercompare":
		return 256 * read
	case "timezone", "sprig.dateinzone", "sprig.date_in_zone", "sprig.htmldateinzone":
		return zoneOperations
	case "date":
		if len(a) >= 3 {
			return zoneOperations
		}
	}
	return 0
}

// chargePattern charges for compiling a regular expression and for one search of
// textBytes. It returns the number of states, each of which may have to look at each byte.
func (b *budget) chargePattern(pattern string, textBytes int) (states float64, err error) {
	const parseOperations, compileOperations = 8, 4 // for each byte, and for each state
	if err := b.spend(cost{operations: parseOperations * float64(len(pattern))}); err != nil {
		return 0, err
	}
	if tree, err := syntax.Parse(pattern, syntax.Perl); err == nil { // otherwise its user reports the fault
		states = countStates(tree)
	}
	return states, b.spend(cost{operations: states * (compileOperations + readCost(textBytes).operations)})
}

func countStates(tree *syntax.Regexp) float64 {
	states := 1.0
	if tree.Op == syntax.OpLiteral {
		states = float64(len(tree.Rune))
	}
	for _, sub := range tree.Sub {
		states += countStates(sub)
	}
	return states * float64(max(tree.Min, tree.Max, 1))
}

// chargeRegexpCall is chargeCall for `matches` and for sprig's regex functions. name is in lower case.
func (e *Evaluator) chargeRegexpCall(name string, a arguments) error {
	pattern, text := a.text(0), a.text(1)
	switch name {
	case "sprig.regexquotemeta":
		return nil
	case "matches":
		pattern, text = text, pattern
	}
	states, err := e.chargePattern(pattern, len(text))
	if err != nil || len(a) < 3 { // those with a third argument look for every match
		return err
	}
	re, err := regexp.Compile(pattern)
	if err != nil {
		return err
	}
	found, err := e.countMatches(re, states, text)
	if err != nil {
		return err
	}
	groups := float64(strings.Count(a.text(2), "$"))
	return e.checkFits(cost{bytes: found*(elementBytes+a.length(2)) + groups*float64(len(text))})
}

// countMatches counts the matches in text and charges for what their searches read. Each search
// may run on to the end before it settles for a short match, so the total can be quadratic.
func (b *budget) countMatches(re *regexp.Regexp, states float64, text string) (found float64, err error) {
	// Each later search starts a byte early and skips it, so that ^ and \b see what went before.
	later, err := regexp.Compile(`(?s:.)(?:` + re.String() + `)`)
	if err != nil {
		return float64(len(text) + 1), b.spend(cost{operations: states * float64(len(text)) * readCost(len(text)).operations})
	}
	for at := 0; at < len(text); re = later {
		rest := strings.NewReader(text[at:])
		match := re.FindReaderIndex(rest)
		if err := b.spend(cost{operations: 2 + states*readCost(len(text)-at-rest.Len()).operations}); err != nil {
			return 0, err
		}
		if match == nil {
			break
		}
		found++
		if re == later {
			at += max(match[1]-1, 1)
		} else {
			at = max(match[1]-1, 0)
		}
	}
	return found + 1, nil
}
