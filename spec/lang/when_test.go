package lang

import (
	"strings"
	"testing"

	"github.com/weirflow/weir/structs/limits"
)

func TestWhen(t *testing.T) {
	for text, want := range map[string]bool{
		" ":                             true,
		"false":                         false,
		"heads == heads":                true,
		"heads == tails":                false,
		`"a b" == 'a b' && a != b`:      true,
		"1 == 1.0":                      true,
		"'1' == 1":                      false,
		"'true' == true":                false,
		"10 > 9 && '10' < '9'":          true,
		"heads =~ ea && heads !~ '^x'":  true,
		"0x10 == 16 && 0xfF == 255":     true,
		"0 == 0.0 && 007 == 7 && 1 > 0": true,
		"a in (a) && 1 IN (1) && 'x y' in ('x y')":            true,
		"a in (b) || a in () || 1 in ('1')":                   false,
		"!(a in (b)) && 3 in (1 + (2)) && true in (a in (a))": true,
		"a in ((a, b)) && a in ((a)) && a =~ '^a'":            true,
		"c in (a, b)":                                       false,
		"b in (a, b)":                                       true,
		"!(7 % 2 == 1) || 2 ** 3 == 9":                      false,
		"-1 < 0 ? true : false":                             true,
		"'2020-01-02' < '2020-01-02 0:01'":                  true,
		"'2020-01-02 03:04' == '2020-01-02T05:04:00+02:00'": true,
	} {
		if got, err := When(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
}

func TestWhenErrors(t *testing.T) {
	for text, words := range map[string]string{
		"heads":           `the string "heads", not true or false`,
		"1 + 1":           "2, not true or false",
		" == heads":       `cannot begin with "=="`,
		"two words == a":  `"words" cannot follow "two"`,
		"a (b)":           "a",
		"my-step == a":    "not a number",
		"a.txt == b":      "a word has a dot in it",
		"v1.2 == b":       "a word has a dot in it",
		"a in b":          "cannot be used with the comparator",
		"a < 1":           "not a number",
		"a ==":            "end of expression",
		"'open == a":      "Unclosed",
		"a =~ '('":        "missing closing )",
		"a == b\\":        "invalid when condition",
		"() == ()) || ((": "invalid when condition",
	} {
		_, err := When(text)
		wantError(t, text, err, words)
	}
}

func TestWhenIsBounded(t *testing.T) {
	long := "'" + strings.Repeat("x", 1<<17) + "'"
	for text, limit := range map[string]limits.Limit{
		strings.Repeat("(", 1<<20) + "true" + strings.Repeat(")", 1<<20): limits.ExpressionNodes,
		"a" + strings.Repeat(" in a", 100_000):                           limits.ExpressionNodes,
		"['] == " + strings.Repeat("(", 100_000) + "[']":                 limits.ExpressionNodes,
		long + strings.Repeat(" + a", 4000) + " == a":                    limits.ExpressionBytes,
		long + " =~ '[a-z]{1000}y'":                                      limits.ExpressionOperations,
		long + " =~ ('[a-z]{1' + '000}y')":                               limits.ExpressionOperations,
	} {
		_, err := When(text)
		wantLimit(t, text, err, limit)
	}
	if got, err := When(long + " =~ '^x+$'"); err != nil || !got {
		t.Error(got, err)
	}
}

func TestCheckWhen(t *testing.T) {
	for _, text := range []string{
		"", "{{a}}", "!{{a}}", "-{{a}} < 0", "{{a.b-c}} == heads", `"{{a}} {{b}}" != ''`, "{{a}} && ({{b}})",
		"v{{a}} == {{b}}{{c}}x", "{{a}}.{{b}} > 1{{c}}.5", "{{a}} in ({{b}})", "1 {{operator}} 2",
		`{{= a["b"] == 'it"s' }}`, "{{a.{{b}}}} == c", "a =~ '({{b}}'", "{{a}} ? {{b}} : false",
	} {
		if err := CheckWhen(text); err != nil {
			t.Errorf("%s: %v", text, err)
		}
	}
	for _, text := range []string{
		"{{a}} = heads", "{{a}} ==", "({{a}} == b", "{{a}} == two words", "'{{a}} == b", "{{a}} === b",
		"{{a}} == b and c", "{{a}} =~ '('", "{{a == b", "{{a}} == v1.2",
	} {
		wantError(t, text, CheckWhen(text), "invalid when condition `"+text+"`")
	}
}
