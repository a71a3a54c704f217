package document

import (
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/spec"
)

// read returns a file's documents as JSON, and its errors.
func read(text string) (documents, errors string) {
	var docs, errs []string
	file := Parse("", []byte(text))
	for _, at := range file.Documents {
		docs = append(docs, string(*Decode[spec.Raw](at)))
	}
	for _, f := range file.Faults() {
		if !f.Warning {
			errs = append(errs, fmt.Sprintf("%d:%d: %s", f.Line, f.Column, f.Message))
		}
	}
	return strings.Join(docs, " "), strings.Join(errs, "\n")
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const (
		yaml = "a: |\n  é😀\n  x\n---\nb: 1\n"
		json = `{"a": "\u00e9\ud83d\ude00\nx\n"}` + "\n\t" + `{"b":1}`
		want = `{"a":"é😀\nx\n"} {"b":1}`
	)
	for name, text := range map[string]string{
		"plain":             yaml,
		"JSON":              json,
		"JSON with a mark":  "\ufeff" + json,
		"CRLF":              strings.ReplaceAll(yaml, "\n", "\r\n"),
		"marks at seams":    "\ufeff" + strings.Replace(yaml, "---\n", "---\n\ufeff", 1),
		"tabs after colons": strings.ReplaceAll(yaml, ": ", ":\t"),
		"trailing spaces":   strings.NewReplacer("|", "|  ", "---", "--- ", "1", "1 \t").Replace(yaml),
		"empty documents":   "---\n---\n# note\n---\n" + yaml + "...\n---\n",
	} {
		if got, errs := read(text); got != want || errs != "" {
			t.Errorf("%s: got %s %s", name, got, errs)
		}
	}
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"[yes, No, on, y, 'yes', ~, null]":        `[true,false,true,true,"yes",null,null]`,
		"[0755, 0x1f, 1_000, +1, 089, 1.0, 1e3]":  `[493,31,1000,1,89,1,1000]`,
		"[1.2.3, 12:30, 2026-01-02, .inf, -, 1e]": `["1.2.3","12:30","2026-01-02",".inf","-","1e"]`,
		"[123456789012345678901234567890]":        `[123456789012345678901234567890]`,
		`[cat, -, "it\'s", &a 1, *a, '1']# note`:  `["cat","-","it's",1,1,"1"]`,
		"[a:b, c:, {d:}]":                         `["a:b","c:",{"d:":null}]`,
		"[!!str 1, !!int '2']":                    `["1",2]`,
		`{y: 1, x: "<\"\t\e>"}`:                   `{"x":"<\"\t\u001b>","y":1}`,
		`{"a":	"\/\ud83d\ude00"}`:                 `{"a":"/😀"}`,
		"a: |\n  x  ":                             `{"a":"x  "}`,
		"[&a {x: 1, z: 1}, &b {x: 2, w: 2}, {z: 3, <<: [*a, *b]}, {'<<': 1}]": `[{"x":1,"z":1},{"w":2,"x":2},{"w":2,"x":1,"z":3},{"<<":1}]`,
	} {
		if got, errs := read(text); got != want || errs != "" {
			t.Errorf("%s: got %s %s, want %s", text, got, errs, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for text, want := range map[string]string{
		"a: [“b”]": "1:5 YAML takes curly quotes",
		"a: x{{ .Values.b }}\nc: '{{ .Chart.d }}'": "1:4 this looks like Helm's",
		"a: |\n  echo {{ .Values.b }}":             "",
		"a: |\n  {{`{{item}}`}}":                   "1:4 this looks like Helm's",
		"a: ['“b”', say “c”, '{{ range .Items }}{{ end }}'] # {{ .Values.d }}": "",
	} {
		file := Parse("", []byte(text))
		var got []string
		for _, f := range file.Faults() {
			got = append(got, fmt.Sprintf("%d:%d %s", f.Line, f.Column, f.Message))
		}
		if file.Failed() || len(got) != min(len(want), 1) || want != "" && !strings.HasPrefix(got[0], want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct{ name, text, want string }{
		{"Latin-1", "a: 1\nb: caf\xe9\n", "2:7: this character is not UTF-8"},
		{"control character", "a: 1\nb: \x1b[0m", "2:4: YAML does not allow the character U+001B"},
		{"repeated JSON key", "{\"é\": 1,\n \"x\": \"é\", \"é\": 2}", `2:12: the key "é" is repeated: it is already on line 1`},
		{"broken JSON", `{"a": [1, 2}`, "1:12: invalid YAML"},
		{"unknown escape", `a: "\d"`, `1:5: invalid YAML: this is not one of YAML's escapes: in double quotes, write \\ for a backslash`},
		{"reserved character", "a: @b", "1:4: invalid YAML: a value that starts with this character needs quotes"},
		{"error after a lone dash", "a: [-]\nb: 1\nc: d: e", `3:5: invalid YAML: unexpected ":"`},
		{"Markdown fence", "```json\n{}\n```", "1:1: invalid YAML: remove the Markdown fence"},
		{"no-break space", "a: 1\nb:\u00a02\nc: 3", "no-break space"},
		{"no-break space after a first key", "a:\n  b:\u00a01\n\n  c: 2", "2:5: invalid YAML: the line has a no-break space (U+00A0)"},
		{"no-break space before a block", "a:\u00a0\n  b: 1", "1:3: invalid YAML: the line has a no-break space (U+00A0)"},
		{"no-break space in an earlier text", "a: |\n  b:\u00a01\nc: 1\nd: e: f", `invalid YAML: unexpected ":"`},
		{"unknown alias", "a: *b", "1:4: invalid YAML: unknown anchor"},
		{"alias in its anchor", "a: &x [*x]", "1:8: the alias *x is inside its own anchor"},
		{"merge of a scalar", "<<: text", `1:5: << merges objects, not "text"`},
		{"indented with no-break spaces", "a:\n\u00a0\u00a0b: 1", "2:1: the line has a no-break space"},
		{"one line indented with them", "a:\n\u00a0 b: 1\n  c: 2", "2:1: invalid YAML: the line has a no-break space"},
		{"tab", "a:\n\tb: 1", "2:1: invalid YAML: the line is indented with a tab"},
		{"wrong indent", "a:\n    b: 1\n  c: 2", "3:3: invalid YAML: did not find expected key while parsing a block mapping from line 1: check the indentation"},
		{"missing space", "a: 1\nb:2\nc: 3", "2:1: invalid YAML: a key needs a colon and a space after it"},
		{"unclosed quote", "a: 1\nb: 'x\nc: 3", "2:4: invalid YAML: this quote is never closed"},
		{"anchor in another document", "a: &x 1\n---\nb: *x", "3:4: the anchor of *x is in another document"},
		{"JSON with tabs lacks a comma", "{\n\t\"a\": \"x\"\n\t\"b\": 2\n}", "3:2: invalid YAML: did not find expected ','"},
		{"JSON cut off", "{\n\t\"a\": {\n", "the file ends before its brackets are closed"},
		{"curly quotes", "a: “b: c”", "1:6: invalid YAML: YAML takes curly quotes as part of the value"},
		{"long dash", "a:\n  – b: 1\n    c: 2", "2:3: invalid YAML: the entry of a list starts with a plain hyphen"},
		{"merge conflict", "a:\n<<<<<<< HEAD\n  b: 1\n=======\n  b: 2\n>>>>>>> new\n", "2:1: invalid YAML: resolve the merge conflict"},
		{"Unicode line break", "a: |\n  echo \"b\u2028c\"\n  d\n", "2:10: invalid YAML: the line has a Unicode line break"},
		{"directive", "%YAML 1.2\n---\na: 1", "1:1: invalid YAML: remove the %YAML line"},
		{"files joined", "apiVersion: v1\napiVersion: v1", "put a line of --- between documents"},
		{"Helm's condition", "{{- if .Values.on }}\na: 1\n{{- end }}", "1:3: invalid YAML: this looks like a template of a Helm chart"},
		{"Helm's value", `a: {{ include "name" . }}`, "1:4: this looks like a template of a Helm chart"},
		{"unquoted tag", "a: {{item}}", "1:4: YAML reads an unquoted {{"},
	} {
		if _, errs := read(c.text); !strings.Contains(errs, c.want) || strings.Contains(errs, "\n") {
			t.Errorf("%s: got %q, want %q", c.name, errs, c.want)
		}
	}
}

// The first release accepted these forms, and Argo does not. Following the message must give the value that was meant.
func TestFormsOutsideArgosGrammar(t *testing.T) {
	for _, c := range []struct{ text, message, mended, want string }{
		{"a: '1'\n\t\nb: 2", "2:1: invalid YAML: this blank line holds a tab: remove it", "a: '1'\n\nb: 2", `{"a":"1","b":2}`},
		{"a: 'x'\n \t", "2:2: invalid YAML: this blank line holds a tab", "a: 'x'\n ", `{"a":"x"}`},
		{"a: 1\n\t# note", "2:1: invalid YAML: the line is indented with a tab: use spaces", "a: 1\n  # note", `{"a":1}`},
		{"- a\n-\tb", "2:2: invalid YAML: a tab follows the list's hyphen: use a space", "- a\n- b", `["a","b"]`},
		{"a: |\n  \tb\n  c", "2:3: invalid YAML: the line is indented with a tab: use spaces, or, if the tab is part of the text, " +
			"state the block's indentation, as in |2", "a: |2\n  \tb\n  c", `{"a":"\tb\nc"}`},
		{"a: \"b\n  c\\/d\"", `2:4: invalid YAML: this is not one of YAML's escapes`, "a: \"b\n  c/d\"", `{"a":"b c/d"}`},
		{"a: &x.y 1", "1:6: invalid YAML: an anchor's name may have only letters", "a: &x-y 1", `{"a":1}`},
		{"a: [http://b?c]", "1:13: invalid YAML: inside brackets, a value that holds ? needs quotes", "a: ['http://b?c']", `{"a":["http://b?c"]}`},
		{"[é's?, it's]", "1:5: invalid YAML: inside brackets, a value that holds ? needs quotes", `["é's?", it's]`, `["é's?","it's"]`},
		{"a: {b:\n  :80}", `2:3: invalid YAML: inside brackets, a value that starts with ":" needs quotes`, "a: {b:\n  ':80'}", `{"a":{"b":":80"}}`},
	} {
		if _, errs := read(c.text); !strings.HasPrefix(errs, c.message) || strings.Contains(errs, "\n") {
			t.Errorf("%q: got %q, want %q", c.text, errs, c.message)
		}
		if got, errs := read(c.mended); got != c.want || errs != "" {
			t.Errorf("%q: got %s %s, want %s", c.mended, got, errs, c.want)
		}
	}
}
