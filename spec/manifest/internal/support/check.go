package support

import (
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

// CheckKind reports a kind that Weir does not know or cannot run, and says whether the object is worth reading.
func CheckKind(kind string, at document.Position) bool {
	var c checker
	c.checkName(kinds, kind, at)
	c.report()
	r := rows[field{kinds, kind}]
	return r != nil && r.verdict != refused
}

// Check reports the fields of an object that are ignored or refused, each only where it first occurs. object points to a type of
// package spec. Check skips the templates for which stubbed, which may be nil, is true.
func Check(object any, at document.Position, stubbed func(template string) bool) {
	c := checker{stubbed: stubbed}
	c.walk(reflect.ValueOf(object), at)
	c.report()
}

// Use is a field that an object sets, with the first position at which it does.
type Use struct {
	Verdict       Verdict
	Field, Reason string
	At            document.Position
}

func (r *row) use(field string, at document.Position) Use { return Use{r.verdict, field, r.note, at} }

// Survey returns the uses of all the fields of an object, honoured ones included, and reports nothing.
func Survey(object any, at document.Position) []Use {
	c := checker{keepAll: true}
	c.walk(reflect.ValueOf(object), at)
	return c.uses
}

// SurveyKind returns the use of a kind, or nothing if the kind is unknown.
func SurveyKind(kind string, at document.Position) []Use {
	if r := rows[field{kinds, kind}]; r != nil {
		return []Use{r.use("the kind "+kind, at)}
	}
	return nil
}

// checker walks one object, and looks up each field that it sets in the table.
type checker struct {
	keepAll bool                       // also keep the uses of fields that run
	stubbed func(template string) bool // may be nil
	uses    []Use
	seen    map[Use]bool // the uses, without their positions
}

// walk visits the fields at and below v, which was decoded from what is written at the position.
func (c *checker) walk(v reflect.Value, at document.Position) {
	switch v.Kind() {
	case reflect.Pointer:
		c.walk(v.Elem(), at)
	case reflect.Struct:
		if c.stubbed != nil && v.Type() == reflect.TypeFor[spec.Template]() && c.stubbed(at.Field("name").Text()) {
			return
		}
		fields := document.FieldsOf(v.Type())
		for key, member := range at.Members {
			if f, known := fields[key]; known {
				c.checkField(field{f.Owner, key}, v.FieldByIndex(f.Index), member)
			}
		}
	case reflect.Slice:
		for i := 0; i < v.Len() && holdsFields(v.Type()); i++ {
			c.walk(v.Index(i), at.Index(i))
		}
	case reflect.Map:
		for key, member := range at.Members {
			c.walk(v.MapIndex(reflect.ValueOf(key)), member)
		}
	default:
	}
}

// holdsFields reports whether a type is a struct, or leads to one through pointers, lists and maps.
func holdsFields(t reflect.Type) bool {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map {
		t = t.Elem()
	}
	return t.Kind() == reflect.Struct
}

var (
	// These patterns reduce a name to the form that the table lists.
	subscript = regexp.MustCompile(`\['[^']+'\]$`)
	hugePages = regexp.MustCompile(`(?s)^((?:limits\.|requests\.)?hugepages-).*`)
)

// checkField records the verdict on one field. If the field runs, it goes on to the fields or the names in its value.
func (c *checker) checkField(f field, v reflect.Value, at document.Position) {
	if f.key == loops && !v.IsNil() && v.Len() == 0 {
		c.record(rows[field{loops, "[]"}].use("an empty withItems", at.Key()))
	}
	if isDefault(v) {
		return
	}
	if r := rows[f]; r != nil {
		c.record(r.use(f.key, at.Key()))
		if !r.verdict.runs() {
			return
		}
	}
	switch f.key {
	case "annotations":
		for key, member := range at.Members {
			if strings.HasPrefix(key, "weir/") {
				c.checkName(annotations, key, member.Key())
			}
		}
	case "fieldPath":
		if !strings.Contains(v.String(), "{{") {
			c.checkName(fieldPaths, subscript.ReplaceAllString(v.String(), "['KEY']"), at)
		}
	case "resource":
		if name := v.String(); !strings.Contains(name, "{{") {
			c.checkName(resourceFields, hugePages.ReplaceAllString(name, "${1}*"), at)
		}
	case "requests", "limits":
		for key, member := range at.Members {
			if !spec.Reservable(key) {
				c.checkName(resources, hugePages.ReplaceAllString(key, "${1}*"), member.Key())
			}
		}
	case "podSpecPatch":
		c.checkPodPatch(v.String(), at)
	default:
		c.walk(v, at)
	}
}

// isDefault reports whether a value is one of the defaults that tools write out, such as `daemon: false` and `resources: {}`.
func isDefault(v reflect.Value) bool {
	switch v.Type() {
	case reflect.TypeFor[*bool](), reflect.TypeFor[*spec.SecurityContext](), reflect.TypeFor[*spec.PodSecurityContext]():
		return v.IsNil() || v.Elem().IsZero()
	case reflect.TypeFor[spec.Raw]():
		return v.Len() == 0 || string(v.Bytes()) == "[]"
	}
	return v.IsZero() || (v.Kind() == reflect.Slice || v.Kind() == reflect.Map) && v.Len() == 0
}

// checkName looks up a member of one of the table's sets of names.
func (c *checker) checkName(set, name string, at document.Position) {
	if r := rows[field{set, name}]; r != nil {
		c.record(r.use("the "+set+" "+name, at))
	} else {
		at.Errorf("unknown %s %q%s", set, name, at.Suggest(name, namesOf(set)))
	}
}

// record keeps a use, unless the same field has been seen before.
func (c *checker) record(u Use) {
	key := Use{Verdict: u.Verdict, Field: u.Field, Reason: u.Reason}
	if u.Verdict.runs() && !c.keepAll || c.seen[key] {
		return
	}
	if c.seen == nil {
		c.seen = map[Use]bool{}
	}
	c.seen[key] = true
	c.uses = append(c.uses, u)
}

// report gives an error for each refused field. Fields that are ignored for the same reason share one warning.
func (c *checker) report() {
	ignoredFor := map[string][]Use{}
	for _, u := range c.uses {
		reason := ""
		if u.Reason != "" {
			reason = ": " + u.Reason
		}
		if u.Verdict == ignored {
			ignoredFor[reason] = append(ignoredFor[reason], u)
		} else {
			u.At.Errorf("Weir does not run %s%s", u.Field, reason)
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(ignoredFor)) {
		names := lists.Map(ignoredFor[reason], func(u Use) string { return u.Field })
		verb := "are"
		if len(names) == 1 {
			verb = "is"
		}
		ignoredFor[reason][0].At.Warnf("%s %s ignored%s", document.Join(names, "and"), verb, reason)
	}
}
