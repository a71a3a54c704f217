package support

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

// Kind reports a kind that Weir does not know or cannot run, and says whether the object is worth reading.
func Kind(kind string, at document.Position) bool {
	var c checker
	c.name(kinds, kind, at)
	c.report()
	r := rows[field{kinds, kind}]
	return r != nil && r.verdict != refused
}

// Check reports the fields of an object that are not honoured, each once, at its first place.
// object points to a type of package spec. The templates that stubbed accepts are passed over.
func Check(object any, at document.Position, stubbed func(template string) bool) {
	c := checker{stubbed: stubbed}
	c.walk(reflect.ValueOf(object), at)
	c.report()
}

type checker struct {
	// surveying finds the fields that run too.
	surveying bool
	stubbed   func(template string) bool
	found     []finding
	seen      map[use]bool
}

// use is a field that is set.
type use struct {
	verdict    Verdict
	name, note string
}

// finding is the first place of a use.
type finding struct {
	use
	at document.Position
}

func (c *checker) walk(v reflect.Value, at document.Position) {
	switch v.Kind() {
	case reflect.Pointer:
		c.walk(v.Elem(), at)
	case reflect.Struct:
		if c.stubbed != nil && v.Type() == reflect.TypeFor[spec.Template]() && c.stubbed(at.Field("name").Text()) {
			return
		}
		fields := document.FieldsOf(v.Type())
		for key, place := range at.Members {
			if f, known := fields[key]; known {
				c.field(field{f.Owner, key}, v.FieldByIndex(f.Index), place)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && holdsFields(v.Type()); i++ {
			c.walk(v.Index(i), at.Index(i))
		}
	case reflect.Map:
		for key, place := range at.Members {
			c.walk(v.MapIndex(reflect.ValueOf(key)), place)
		}
	default:
	}
}

func holdsFields(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct
}

var (
	subscript = regexp.MustCompile(`\['[^']+'\]$`)
	hugePages = regexp.MustCompile(`(?s)^((?:limits\.|requests\.)?hugepages-).*`)
)

func (c *checker) field(f field, v reflect.Value, at document.Position) {
	if f.key == loops && !v.IsNil() && v.Len() == 0 {
		c.note(rows[field{loops, "[]"}].on("an empty withItems"), at.Key())
	}
	if asksNothing(v) {
		return
	}
	if r := rows[f]; r != nil {
		c.note(r.on(f.key), at.Key())
		if !r.verdict.runs() {
			return
		}
	}
	switch f.key {
	case "annotations":
		for key, place := range at.Members {
			if strings.HasPrefix(key, "weir/") {
				c.name(annotations, key, place.Key())
			}
		}
	case "fieldPath":
		if !strings.Contains(v.String(), "{{") {
			c.name(fieldPaths, subscript.ReplaceAllString(v.String(), "['KEY']"), at)
		}
	case "resource":
		if name := v.String(); !strings.Contains(name, "{{") {
			c.name(resourceFields, hugePages.ReplaceAllString(name, "${1}*"), at)
		}
	case "requests", "limits":
		for key, place := range at.Members {
			if !spec.Reservable(key) {
				c.name(resources, hugePages.ReplaceAllString(key, "${1}*"), place.Key())
			}
		}
	case "podSpecPatch":
		c.podPatch(v.String(), at)
	default:
		c.walk(v, at)
	}
}

// asksNothing recognises the defaults that tools write out, such as `daemon: false` and `resources: {}`.
func asksNothing(v reflect.Value) bool {
	switch v.Type() {
	case reflect.TypeFor[*bool](), reflect.TypeFor[*spec.SecurityContext](), reflect.TypeFor[*spec.PodSecurityContext]():
		return v.IsNil() || v.Elem().IsZero()
	case reflect.TypeFor[spec.Raw]():
		return v.Len() == 0 || string(v.Bytes()) == "[]"
	}
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// name looks up a member of one of the table's sets of names.
func (c *checker) name(set, name string, at document.Position) {
	if r := rows[field{set, name}]; r != nil {
		c.note(r.on("the "+set+" "+name), at)
	} else {
		at.Errorf("unknown %s %q%s", set, name, at.Suggest(name, namesOf(set)))
	}
}

func (r *row) on(name string) use { return use{r.verdict, name, r.note} }

func (c *checker) note(u use, at document.Position) {
	if u.verdict.runs() && !c.surveying {
		return
	}
	if c.seen == nil {
		c.seen = map[use]bool{}
	}
	if !c.seen[u] {
		c.seen[u] = true
		c.found = append(c.found, finding{u, at})
	}
}

func (c *checker) report() {
	// Fields that are ignored for one reason share a warning.
	warnings := map[string][]finding{}
	for _, f := range c.found {
		reason := ""
		if f.note != "" {
			reason = ": " + f.note
		}
		if f.verdict == ignored {
			warnings[reason] = append(warnings[reason], f)
		} else {
			f.at.Errorf("Weir does not run %s%s", f.name, reason)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(warnings)) {
		warnings[reason][0].at.Warnf("%s ignored%s", subject(warnings[reason]), reason)
	}
}

// subject returns "a is" or "a, b and c are".
func subject(found []finding) string {
	var names []string
	for _, f := range found {
		names = append(names, f.name)
	}
	last := len(names) - 1
	if last == 0 {
		return names[0] + " is"
	}
	return strings.Join(names[:last], ", ") + " and " + names[last] + " are"
}
