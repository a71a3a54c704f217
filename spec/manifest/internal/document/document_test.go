package document

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/weirflow/weir/spec"
)

// read returns a file's documents as JSON, and its errors.
func read(text string) (documents, errors string) {
	var (
		report     Report
		docs, errs []string
	)
	for _, at := range Parse([]byte(text), &report) {
		docs = append(docs, string(*Decode[spec.Raw](at)))
	}
	for _, f := range report.Faults() {
		if !f.Warning {
			errs = append(errs, fmt.Sprintf("%d:%d: %s", f.Line, f.Column, f.Message))
		}
	}
	return strings.Join(docs, " "), strings.Join(errs, "\n")
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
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
		"CR":                strings.ReplaceAll(yaml, "\n", "\r"),
		"marks at seams":    "\ufeff" + strings.Replace(yaml, "---\n", "---\n\ufeff", 1),
		"UTF-16LE":          inUTF16("\ufeff"+yaml, binary.LittleEndian),
		"UTF-16BE":          inUTF16("\ufeff"+yaml, binary.BigEndian),
		"unmarked UTF-16LE": inUTF16(yaml, binary.LittleEndian),
		"unmarked UTF-16BE": inUTF16(json, binary.BigEndian),
		"empty documents":   "---\n---\n# note\n---\n" + yaml + "...\n---\n",
	} {
		if got, errs := read(text); got != want || errs != "" {
			t.Errorf("%s: got %s %s", name, got, errs)
		}
	}
}

func TestValues(t *testing.T) {
	for text, want := range map[string]string{
		"[yes, No, on, y, 'yes', ~, null]":                                    `[true,false,true,true,"yes",null,null]`,
		"[0755, 0x1f, 1_000, +1, 089, 1.0, 1e3]":                              `[493,31,1000,1,89,1,1000]`,
		"[1.2.3, 12:30, 2026-01-02, .inf, -, 1e]":                             `["1.2.3","12:30","2026-01-02",".inf","-","1e"]`,
		"[123456789012345678901234567890]":                                    `[123456789012345678901234567890]`,
		`[cat, -, "it\'s", &a 1, *a, '1']# note`:                              `["cat","-","it's",1,1,"1"]`,
		"[!!str 1, !!int '2']":                                                `["1",2]`,
		`{y: 1, x: "<\"\t\e>"}`:                                               `{"x":"<\"\t\u001b>","y":1}`,
		"a: |\n  x  ":                                                         `{"a":"x  "}`,
		"[&a {x: 1, z: 1}, &b {x: 2, w: 2}, {z: 3, <<: [*a, *b]}, {'<<': 1}]": `[{"x":1,"z":1},{"w":2,"x":2},{"w":2,"x":1,"z":3},{"<<":1}]`,
	} {
		if got, errs := read(text); got != want || errs != "" {
			t.Errorf("%s: got %s %s, want %s", text, got, errs, want)
		}
	}
}

func aliasBomb(leaf string, levels int) string {
	text := "- &l0 " + leaf + "\n"
	for i := range levels {
		text += fmt.Sprintf("- &l%d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*l%d, ", i), 10))
	}
	return text
}

func TestRefusals(t *testing.T) {
	deep := func(n int, inner string) string { return strings.Repeat("[", n) + inner + strings.Repeat("]", n) }
	for _, c := range []struct{ name, text, want string }{
		{"Latin-1", "a: 1\nb: caf\xe9\n", "2:7: the byte 0xe9 is not UTF-8"},
		{"control character", "a: 1\nb: \x1b[0m", "2:4: YAML does not allow the character U+001B"},
		{"repeated JSON key", "{\"é\": 1,\n \"x\": \"é\", \"é\": 2}", `2:12: the key "é" is repeated: it is already on line 1`},
		{"broken JSON", `{"a": [1, 2}`, "1:12: invalid YAML"},
		{"unknown escape", `a: "\d"`, "1:5: invalid YAML: found unknown escape"},
		{"reserved character", "a: @b", "1:4: invalid YAML: a value that starts with this character needs quotes"},
		{"error after a lone dash", "a: [-]\nb: 1\nc: d: e", `3:1: invalid YAML: unexpected ":"`},
		{"Markdown fence", "```json\n{}\n```", "1:1: invalid YAML: remove the Markdown fence"},
		{"no-break space", "a: 1\nb:\u00a02\nc: 3", "no-break space"},
		{"no-break space after a first key", "a:\n  b:\u00a01\n\n  c: 2", "2:5: invalid YAML: the line has a no-break space (U+00A0)"},
		{"no-break space before a block", "a:\u00a0\n  b: 1", "1:3: invalid YAML: the line has a no-break space (U+00A0)"},
		{"no-break space in an earlier text", "a: |\n  b:\u00a01\nc: 1\nd: e: f", `invalid YAML: unexpected ":"`},
		{"unknown alias", "a: *b", "1:4: invalid YAML: unknown anchor"},
		{"alias in its anchor", "a: &x [*x]", "1:8: the alias *x is inside its own anchor"},
		{"merge of a scalar", "<<: text", `1:5: << merges objects, not "text"`},
		{"many aliases", aliasBomb("x", 30), "yaml-nodes"},
		{"large aliases", aliasBomb(strings.Repeat("x", 10000), 4), "request-bytes"},
		{"deep JSON", deep(201, ""), "1:201: the nesting exceeds the limit yaml-depth"},
		{"deep YAML", deep(201, "x"), "1:201: the nesting exceeds the limit yaml-depth"},
		{"deep aliases", "- &a " + deep(150, "x") + "\n- " + deep(150, "*a"), "2:153: the nesting exceeds the limit yaml-depth"},
		{"unclosed brackets", strings.Repeat("[", 100000), "max depth"},
		{"large file", strings.Repeat("#", 16<<20+1), "1:1: the file exceeds the limit request-bytes"},
	} {
		if _, errs := read(c.text); !strings.Contains(errs, c.want) || strings.Contains(errs, "\n") {
			t.Errorf("%s: got %q, want %q", c.name, errs, c.want)
		}
	}
}
