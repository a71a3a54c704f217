package lang

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs/limits"
)

// doubled binds v0 to seed, and each of v1 to v60 to step of the one before.
func doubled(seed, step string) string {
	text := "let v0 = " + seed + "; "
	for i := range 60 {
		text += fmt.Sprintf("let v%d = %s; ", i+1, strings.ReplaceAll(step, "@", fmt.Sprint("v", i)))
	}
	return text
}

func TestBudgets(t *testing.T) {
	testenv.Slow(t)
	const kb, mb = "repeat('x', 1000)", "repeat('x', 1000000)"
	for limit, expressions := range map[limits.Limit][]string{
		limits.ExpressionNodes: {
			"1" + strings.Repeat("+1", 10_000),
			strings.Repeat("(", 100_000) + "1" + strings.Repeat(")", 100_000),
			strings.Repeat("!", 100_000) + "true",
		},
		limits.ExpressionDepth: {
			"let m = {}; sprig.set(m, 'self', m)",
			"reduce(1..5000, [#acc], 0)",
		},
		limits.ExpressionBytes: {
			"1..1000000000",
			"-9000000000000000000..9000000000000000000",
			"repeat(" + mb + ", 1000000)",
			"sprig.repeat(1000000000, 'ab')",
			"sprig.until(1000000000)",
			"sprig.untilStep(9223372036854775806, 9223372036854775807, 5)",
			"sprig.seq(1000000000)",
			"sprig.seq(0, -1, -1000000000)",
			"sprig.indent(1000000, repeat('\\n', 100000))",
			"sprig.randAlpha(1000000000)",
			"sprig.wrapWith(1, " + kb + ", " + mb + ")",
			"replace(" + mb + ", 'x', " + kb + ")",
			"sprig.replace('', " + kb + ", " + mb + ")",
			"sprig.mustRegexReplaceAll('x', repeat('x', 10000), " + mb + ")",
			"sprig.regexReplaceAll('.+', " + mb + ", repeat('$0', 1000))",
			"join(map(1..10000, ''), " + mb + ")",
			"sprig.join(" + mb + ", 1..10000)",
			"split(repeat(" + mb + ", 10), '')",
			"fromJSON('[' + repeat('{},', 1000000) + '1]')",
			doubled("'x'", "@ + @") + "v60",
			"reduce(1..100, #acc + #acc, 'x')",
			"reduce(1..100, toJSON(#acc), '\"')",
			"map(1..1000000, ({a: #}))",
			"jsonpath(toJson(1..10000), '$..$')",
			"jsonpath(repeat('[', 900) + repeat(']', 900), '$..*..*..*')",
		},
		limits.ExpressionOperations: {
			"let r = 1..10000; all(r, all(r, all(r, true)))",
			"let r = 1..10000; map(r, len(filter(r, # < 0)))",
			"let r = 1..10000; reduce(r, #acc + reduce(r, #acc + #, 0), 0)",
			"let r = 1..100000; count(r, -1 in r)",
			"let r = 1..100000; map(r, sum(r))",
			"let s = " + mb + "; count(1..100000, s contains 'y')",
			doubled("1", "[@, @]") + "v60",
			doubled("1", "[@, @]") + "v60 == v60",
			doubled("1", "[@, @]") + "nope[v60]",
			doubled("1", "[@, @]") + "flatten(v60)",
			"uniq(1..100000)",
			"jsonpath(repeat('[', 9) + repeat(']', 9), '$' + repeat('[0' + repeat(',0', 99) + ']', 8))",
			"sprig.mustUniq(1..100000)",
			mb + " matches repeat('[a-z]{1000}', 10)",
			"sprig.regexFindAll('x*y|x', repeat('x', 100000), -1)",
			"jsonpath(toJson(1..1000), '$[?($[?($[?(@ < 0)])])]')",
			"jsonpath(toJson(1..10000), '$[?($ == 1)]')",
			"jsonpath(toJson(1..10000), '$[?(-1 in $)]')",
			"jsonpath(toJson(1..10000), '$[*].$[:].x')",
			"jsonpath(toJson(fromPairs(map(1..20000, [string(#), 1]))), '$[?($.x)]')",
			"jsonpath(toJson([" + mb + "]), '$[?(@ =~ \"[a-z]{1000}y\")]')",
			"jsonpath(toJson([" + mb + ", '[a-z]{1000}y']), '$[?(@ =~ $[1])]')",
			"jsonpath(toJson(1..10000), '$[?(' + repeat('!', 3000) + '@)]')",
			"jsonpath(toJson(1..10000), '$[?(' + repeat('ain', 1000) + 'a)]')",
			"jsonpath('[1]', '$[?(' + repeat('1 == ', 60) + '1)]')",
			"jsonpath('[1]', '$[?(' + repeat('(', 4000) + '1' + repeat(')', 4000) + ')]')",
			"jsonpath('[1]', '$' + repeat('[?(@', 1500) + repeat(')]', 1500))",
		},
	} {
		for _, expression := range expressions {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := NewEvaluator().Value(expression, nil)
			runtime.ReadMemStats(&after)
			wantLimit(t, expression[max(len(expression)-80, 0):], err, limit)
			if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 6*uint64(limits.ExpressionBytes.Max) {
				t.Errorf("%s: refused only after allocating %d MiB", excerpt(expression), allocated>>20)
			}
		}
	}
}

func TestTagsShareOneBudget(t *testing.T) {
	const tag = "{{=len(1..1000000)}}"
	e := NewEvaluator()
	_, err := e.Render(strings.Repeat(tag, 10), nil)
	wantLimit(t, tag, err, limits.ExpressionBytes)
	if got, err := e.Render(tag, nil); err != nil || got.Text != "1000000" {
		t.Errorf("the next text: %v, %v", got, err)
	}
}

func TestBudgetsAllowLargeOrdinaryWork(t *testing.T) {
	var rows []string
	for i := range 20_000 {
		rows = append(rows, fmt.Sprintf(`{"id":%d,"name":"row %[1]d"}`, i))
	}
	s := Vars{"rows": "[" + strings.Join(rows, ",") + "]"}
	for expression, want := range map[string]string{
		"len(toJson(map(1..100000, string(#))))":                        "788896",
		"let r = fromJSON(rows); count(0..19999, r[#].id < len(r) / 2)": "10000",
		"len(jsonpath(rows, '$[?(@.id >= 10000)].name'))":               "10000",
		`jsonpath(rows, '$[?(@.id > 5 && @.name == "row 77")][0].id')`:  "77",
		`len(jsonpath(rows, '$[?(@.name =~ "^row 1.$")]'))`:             "10",
		"len(jsonpath(rows, '$..id'))":                                  "20000",
		"len(sprig.regexFindAll('row [0-9]+', rows, -1))":               "20000",
		"count(fromJSON(rows), .name matches '^row 1[0-9]$')":           "10",
		"sortBy(fromJSON(rows), -.id)[0].name":                          "row 19999",
	} {
		if got, err := NewEvaluator().Value(expression, s); err != nil || got != want {
			t.Errorf("%s: got %q, %v; want %s", expression, got, err, want)
		}
	}
}
