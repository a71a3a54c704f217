package lang

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
)

var noon = time.Date(2031, 5, 6, 14, 0, 0, 0, time.FixedZone("east", 2*3600))

func TestExpressions(t *testing.T) {
	e := NewEvaluator()
	e.Reset(noon, 1)
	for _, test := range [][2]string{
		{"steps['flip-coin'].outputs.result == 'heads' ? 'h' : steps.skipped.outputs.result", "h"},
		{"steps.skipped.outputs.result ?? nope ?? 'default'", "default"},
		{"steps?.nope?.status ?? 'none'", "none"},
		{"inputs.parameters.empty ?? 'default'", ""},
		{"true ? 1 : retries", "1"},
		{"workflow.labels['a.b/c']", "dotted"},
		{"workflow.labels", `{"a.b/c":"dotted","team":"data"}`},
		{"steps", `{"flip-coin":{"outputs":{"result":"heads"},"status":"Succeeded"}}`},
		{"workflow.parameters[inputs.parameters.key]", "red"},
		{"let w = workflow; w.parameters.colour + w.labels['a.b/c']", "reddotted"},
		{"let item = 2; item * 2", "4"},
		{"['team' in workflow.labels, 'x' not in workflow.labels, 'x' in nope]", "[true,true,false]"},
		{"[asInt('3'), asInt(3.9), asFloat('1.5'), 1e6]", "[3,3,1.5,1000000]"},
		{"item[0:1] + ('a,b' | split(',') | join('-'))", "7a-b"},
		{"toJson(filter(1..4, # > 2))", "[3,4]"},
		{"[sum(1..4), count([true, false]), reduce(1..3, #acc + # * #index, 0)]", "[10,1,8]"},
		{"sortBy([2, 3, 1], #, 'desc')", "[3,2,1]"},
		{"groupBy(1..4, # % 2)", `{"0":[2,4],"1":[1,3]}`},
		{"['abc' matches '^a', 'abc' not matches 'c$', nope matches 'a']", "[true,false,false]"},
		{"if item == '7' { 'yes' } else { 'no' }", "yes"},
		{"let m = {c: 3, a: 1, b: 2}; [keys(m), values(m), toPairs(m)[0]]", `[["a","b","c"],[1,2,3],["a",1]]`},
		{"let m = {c: 3, a: 1, b: 2}; [sprig.keys(m), sprig.values(m)]", `[["a","b","c"],[1,2,3]]`},
		{"fromJSON('null')?.a?.b ?? get([1], 0)", "1"},

		{"jsonpath(inputs.parameters.doc, '$.z')", "1"},
		{"jsonpath(inputs.parameters.doc, '$.a-b[1].s')", "y"},
		{"jsonpath(inputs.parameters.doc, '$.a-b[?(@.n > 3)].s')", `["y"]`},
		{"jsonpath(inputs.parameters.doc, '$.a-b[::-1].n')", "[3.5,2]"},
		{"jsonpath(inputs.parameters.doc, '$.m.*')", "[1,2,3]"},
		{"jsonpath(inputs.parameters.doc, '$.m[?(@ > 1)]')", "[2,3]"},
		{"jsonpath(inputs.parameters.doc, '$..s')", `["x","y"]`},
		{"jsonpath(inputs.parameters.doc, '$..nope')", "[]"},
		{"jsonpath(inputs.parameters.doc, '$.nope') ?? 'none'", "none"},
		{"jsonpath('[1]', '$')", "[1]"},
		{"jsonpath('[1.5, {\"id\": 9007199254740993}]', '$')", `[1.5,{"id":9007199254740993}]`},
		{"let n = '-1234567890123456789'; [fromJSON(n), sprig.fromJson(n) + 1, sprig.fromJson('{'), type(fromJSON('1'))]", `[-1234567890123456789,-1234567890123456788,null,"float"]`},

		{"let t = fromJSON('[1, 2, 4]'); sprig.add(t[0], t[1], t[2]) / 2", "3.5"},
		{"sprig.trunc(fromJSON('2'), sprig.upper('abc'))", "AB"},
		{"sprig.repeat(sprig.add(1, 1), 'ab')", "abab"},
		{"sprig.default('d', nope) + sprig.b64dec('eA==')", "dx"},
		{"sprig.merge({a: {x: 1}}, {a: {x: 2, y: 3}})", `{"a":{"x":1,"y":3}}`},
		{"sprig.get(sprig.split('/', 'a/b'), '_1')", "b"},
		{"sprig.regexReplaceAll('(a+)', 'baac', '<$1>')", "b<aa>c"},
		{"sprig.regexSplit('', 'héy', -1)", `["h","é","y"]`},
		{"[sprig.until(2), sprig.seq(3, 1), sprig.indent(1, 'a')]", `[[0,1],"3 2 1"," a"]`},
		{"sprig.semver('1.2.3').Minor() + 1", "3"},

		{"now()", "2031-05-06T12:00:00Z"},
		{"now().Local().Add(duration('1h')).Format('15:04 MST')", "13:00 UTC"},
		{"now(timezone('Local')).Hour() + sprig.now().Hour()", "24"},
		{"(now() - date('2031-05-06')).Hours()", "12"},
		{"date('2031', '2006', 'Local')", "2031-01-01T00:00:00Z"},
		{"sprig.date('2006', workflow.creationTimestamp)", "2020"},
		{"sprig.date('2006 15', 'no date') + sprig.date(' 2006', 0)", "2031 12 1970"},
		{"sprig.ago(sprig.toDate('2006-01-02', '2031-05-06'))", "12h0m0s"},
		{"sprig.durationRound(date('2031-05-01')) + sprig.duration(90)", "5d1m30s"},
		{"sprig.unixEpoch(sprig.dateModify('1s', '1970-01-01T00:00:00Z'))", "1"},
	} {
		got, err := e.Render("{{= "+test[0]+" }}", scope)
		if err != nil || got != (Rendered{Text: test[1]}) {
			t.Errorf("%s: got %+v, %v; want %s", test[0], got, err, test[1])
		}
	}
}

func TestCondition(t *testing.T) {
	e := NewEvaluator()
	for expression, want := range map[string]bool{"item == '7'": true, "steps.later.status == 'Running'": false} {
		if got, err := e.Condition(expression, scope); err != nil || got != want {
			t.Errorf("%s: got %v, %v", expression, got, err)
		}
	}
	_, err := e.Condition("item", scope)
	wantError(t, "item", err, `the string "7", not true or false`)
	if _, err := e.Condition("retries == '1'", scope); !errors.Is(err, ErrLater) {
		t.Errorf("got %v, want ErrLater", err)
	}
}

func TestValue(t *testing.T) {
	e := NewEvaluator()
	for expression, want := range map[string]string{"item": "7", "1 + 1": "2", "[1, 'a']": "[1 a]", "{b: 1, a: true}": "map[a:true b:1]"} {
		if got, err := e.Value(expression, scope); err != nil || got != want {
			t.Errorf("%s: got %q, %v", expression, got, err)
		}
	}
	for _, expression := range []string{"nil", "nope", "steps.skipped.outputs.result"} {
		if _, err := e.Value(expression, scope); !errors.Is(err, ErrAbsent) {
			t.Errorf("%s: got %v, want ErrAbsent", expression, err)
		}
	}
}

func TestRandomnessFollowsTheSeed(t *testing.T) {
	for expression, shape := range map[string]string{
		"sprig.uuidv4()":                    `[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}`,
		"sprig.randAlpha(20)":               `[a-zA-Z]{20}`,
		"sprig.randAlphaNum(20)":            `[a-zA-Z0-9]{20}`,
		"sprig.randNumeric(20)":             `\d{20}`,
		"sprig.randAscii(20)":               `[ -~]{20}`,
		"sprig.randBytes(15)":               `[\w+/]{20}`,
		"sprig.randInt(1000000, 9999999)":   `\d{7}`,
		"sprig.shuffle('abcdefghijklmnop')": `[a-p]{16}`,
	} {
		e := NewEvaluator()
		next := func() string {
			got, err := e.Value(expression, nil)
			if err != nil || !regexp.MustCompile("^"+shape+"$").MatchString(got) {
				t.Errorf("%s: got %q, %v", expression, got, err)
			}
			return got
		}
		e.Reset(noon, 1)
		first, second := next(), next()
		e.Reset(noon, 2)
		other := next()
		e.Reset(noon, 1)
		if again := next(); again != first || first == second || first == other {
			t.Errorf("%s: first %q, second %q, another seed %q, again %q", expression, first, second, other, again)
		}
	}
}

// recordingScope notes every question.
type recordingScope struct {
	Scope
	asked *[]string
}

func (s recordingScope) Lookup(name string) (string, error) {
	*s.asked = append(*s.asked, name)
	return s.Scope.Lookup(name)
}

func (s recordingScope) Names(prefix string) []string {
	*s.asked = append(*s.asked, prefix+".*")
	return s.Scope.Names(prefix)
}

func TestOnlyWhatIsUsedIsRead(t *testing.T) {
	var asked []string
	_, err := NewEvaluator().Value("false ? workflow : steps['flip' + '-coin'].status", recordingScope{scope, &asked})
	if want := []string{"steps.flip-coin.status.*", "steps.flip-coin.status"}; err != nil || !slices.Equal(asked, want) {
		t.Errorf("asked %v, want %v; error %v", asked, want, err)
	}
}

func TestCacheIsBounded(t *testing.T) {
	e := NewEvaluator()
	for i := range 3 * cachedPrograms {
		if got, err := e.Value(fmt.Sprint(i, strings.Repeat(" ", i/4)), nil); err != nil || got != fmt.Sprint(i) {
			t.Fatal(got, err)
		}
		if len(e.programs) > cachedPrograms || e.sourceBytes > cachedSourceBytes {
			t.Fatalf("%d programs of %d bytes", len(e.programs), e.sourceBytes)
		}
	}
}
