package lang

import (
	"encoding/json"
	"testing"

	"github.com/evilmonkeyinc/jsonpath"
)

const fleet = `{
	"limit": 2, "tags": ["old", "big"], "nothing": null, "by-zone": {"c": 3, "a": 1, "b": 2},
	"hosts": [
		{"id": "ant", "kind": "db", "cpus": 1, "up": true, "ports": [80, 443], "run-as": "root", "note": "a || b"},
		{"id": "bee", "kind": "web", "cpus": 2.5, "up": false, "ports": [22], "owner": null},
		{"id": "cat", "kind": "db", "cpus": -4, "up": true, "ports": [], "owner": {"id": "me"}}
	]}`

func selected(path string) (string, error) {
	return NewEvaluator().Value("toJson(jsonpath(item.doc, item.path))", Vars{"item.doc": fleet, "item.path": path})
}

func TestJSONPathIsArgosDialect(t *testing.T) {
	var document any
	if err := json.Unmarshal([]byte(fleet), &document); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		`$.limit`:                               `2`,
		`$.nothing`:                             `null`,
		`$['by-zone'].a`:                        `1`,
		`$.by-zone.*`:                           `[1,2,3]`,
		`$.by-zone['c','a']`:                    `[3,1]`,
		`$.by-zone[?(@ > 1)]`:                   `[2,3]`,
		`$.hosts.length`:                        `3`,
		`$.hosts[-1].id`:                        `"cat"`,
		`$.hosts[(@.length-1)].id`:              `"cat"`,
		`$.hosts[0:(@.length - 1)].id`:          `["ant","bee"]`,
		`$.hosts[(-2):].id`:                     `["bee","cat"]`,
		`$.hosts[0,($.limit)].id`:               `["ant","cat"]`,
		`$.hosts[::-1].id`:                      `["cat","bee","ant"]`,
		`$.hosts[1:][0].id`:                     `"bee"`,
		`$.hosts[2,0][0].id`:                    `"cat"`,
		`$.hosts[*].ports`:                      `[[80,443],[22],[]]`,
		`$.hosts[*].ports[*]`:                   `[[80,443],[22],[]]`,
		`$.hosts[*].ports[0]`:                   `[80,22]`,
		`$..ports`:                              `[80,443,22]`,
		`$..id`:                                 `["ant","bee","cat","me"]`,
		`$..nope`:                               `[]`,
		`$.hosts[?(@.id=="bee")][0].cpus`:       `2.5`,
		`$.hosts[?(@.id != 'bee')].id`:          `["ant","cat"]`,
		`$.hosts[?(@.id == 'dog')]`:             `[]`,
		`$.hosts[?(@.note == 'a || b')].id`:     `["ant"]`,
		`$.hosts[?(@['run-as'] == 'root')].id`:  `["ant"]`,
		`$.hosts[?(@.up)].id`:                   `["ant","cat"]`,
		`$.hosts[?(!@.up)].id`:                  `["bee"]`,
		`$.hosts[?(@.up == true)].id`:           `["ant","cat"]`,
		`$.hosts[?(@.owner)].id`:                `["cat"]`,
		`$.hosts[?(@.owner == null)].id`:        `["bee"]`,
		`$.hosts[?(@.cpus > $.limit)].id`:       `["bee"]`,
		`$.hosts[?(@.cpus < -1)].id`:            `["cat"]`,
		`$.hosts[?(@.cpus * 2 + 1 == 6)].id`:    `["bee"]`,
		`$.hosts[?(@.up && @.cpus >= 1)].id`:    `["ant"]`,
		`$.hosts[?(@.cpus < 0 || !@.up)].id`:    `["bee","cat"]`,
		`$.hosts[?(@.id =~ '^[ab].*[te]$')].id`: `["ant","bee"]`,
		`$.hosts[?(@.cpus in [1, -4])].id`:      `["ant","cat"]`,
		`$.hosts[?(old in $.tags)].id`:          `["ant","bee","cat"]`,
		`$.hosts[?(22 not in @.ports)].id`:      `["ant","cat"]`,
		`$.hosts[?(@.ports[?(@ > 100)])].id`:    `["ant"]`,
		`$.hosts[?(@.ports.length == 1)].id`:    `["bee"]`,
	} {
		if got, err := selected(path); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", path, got, err, want)
		}
		if theirs, err := jsonpath.Query(path, document); err != nil || Marshal(theirs) != want {
			t.Errorf("%s: the library alone gives %s, %v", path, Marshal(theirs), err)
		}
	}
}

// The library alone fails on these, or matches nothing.
func TestJSONPathFiltersMatchWhatTheySay(t *testing.T) {
	for path, want := range map[string]string{
		`$.hosts[?(@.kind == 'db')].id`:                     `["ant","cat"]`,
		`$.hosts[?(@.run-as == 'root')].id`:                 `["ant"]`,
		`$.hosts[?(@.id in ["bee", "cat"])].id`:             `["bee","cat"]`,
		`$.hosts[?(@.id not in ["bee", "cat"])].id`:         `["ant"]`,
		`$.hosts[?((@.cpus > 0) && (@.up))].id`:             `["ant"]`,
		`$.hosts[?((@.cpus < 0 || @.cpus > 2) && @.up)].id`: `["cat"]`,
		`$.hosts[?(@.cpus > 15e-1)].id`:                     `["bee"]`,
		`$.hosts[?(@.cpus-1 < -4E-1)].id`:                   `["cat"]`,
		`$.hosts[?(2.5e+0 == @.cpus)].id`:                   `["bee"]`,
		`$.hosts[?(@.cpus * -1 == 4)].id`:                   `["cat"]`,
	} {
		if got, err := selected(path); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", path, got, err, want)
		}
	}
}

func TestJSONPathFiltersTellLongNumbersApart(t *testing.T) {
	const document = `{"wanted": [1234567890123456701, 5], "rows": [
		{"id": 1234567890123456701, "n": "a"}, {"id": 1234567890123456702, "n": "b"}, {"id": -1234567890123456702, "n": "c"}, {"id": 5, "n": "d"}]}`
	for filter, want := range map[string]string{
		`@.id == 1234567890123456702`:                   `["b"]`,
		`@.id != 1234567890123456702`:                   `["a","c","d"]`,
		`@.id == -1234567890123456701`:                  `[]`,
		`@.id > 1234567890123456701`:                    `["b"]`,
		`@.id > 0 && (1234567890123456702 > @.id)`:      `["a","d"]`,
		`@.id == $.wanted[0]`:                           `["a"]`,
		`@.id in $.wanted`:                              `["a","d"]`,
		`@.id not in [1234567890123456702, 5]`:          `["a","c"]`,
		`@.id % 2 == 1 && @.id != 1234567890123456702`:  `["a","d"]`,
		`@.id =~ '02$' && @.id != -1234567890123456702`: `["b"]`,
	} {
		vars := Vars{"item.doc": document, "item.path": "$.rows[?(" + filter + ")].n"}
		if got, err := NewEvaluator().Value("toJson(jsonpath(item.doc, item.path))", vars); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", filter, got, err, want)
		}
	}
}

func TestJSONPathErrors(t *testing.T) {
	for path, words := range map[string]string{
		`hosts`:                             `a path begins with`,
		`$.hosts[?@.up]`:                    "does not match any token format",
		`$.hosts[?(length(@.id) > 1)]`:      "is not a path, a number or a quoted string",
		`$.hosts[?(@.id == bee)]`:           "bee is not a path, a number or a quoted string",
		`$.hosts[?(bee != @.id && @.up)]`:   "bee is not a path",
		`$.hosts[?(@.cpus = 1)]`:            "unknown operator",
		`$.hosts[?(@.cpus === 1)]`:          "is not a path",
		`$.hosts[?(@.cpus >)]`:              "an operand is missing",
		`$.hosts[?(1 + !@.up)]`:             "! cannot follow +",
		`$.hosts[?(@.id in ['ant'])]`:       "is not JSON",
		`$.hosts[?(1 % 0)]`:                 "divide by zero",
		`$.hosts[1::9223372036854775807]`:   "invalid path",
		`$.hosts[9]`:                        "out of range",
		`$.limit.x`:                         "nothing is at $.limit.x",
		`$.hosts[?(@.id == 'dog')][0].cpus`: "nothing is at",
	} {
		_, err := NewEvaluator().Value("jsonpath(item.doc, item.path)", Vars{"item.doc": fleet, "item.path": path})
		wantError(t, path, err, words)
	}
}

func FuzzJSONPath(f *testing.F) {
	for _, path := range []string{`$..[?(@.id =~ 'a' || (@.cpus in [1]))][0].*`, `$.hosts[(@.length-1),0]['id','up']`, `$..[1:(-1):2]`} {
		f.Add(path)
	}
	f.Fuzz(func(t *testing.T, path string) {
		first, err := selected(path)
		again, errAgain := selected(path)
		if first != again || (err == nil) != (errAgain == nil) {
			t.Errorf("%s: got %s, %v and then %s, %v", path, first, err, again, errAgain)
		}
	})
}
