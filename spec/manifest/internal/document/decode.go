package document

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/weirflow/weir/spec"
)

// Decode returns what is written at a position as a T, and reports all that does not fit. After a fault it goes on as the writer
// most likely meant, so that later checks still work.
func Decode[T any](at Position) *T {
	out := new(T)
	d := decoder{file: at.file}
	d.decode(at.node, reflect.ValueOf(out).Elem(), "the document")
	return out
}

type decoder struct {
	file   *File
	outer  Fields // the fields of the object around the one being decoded
	warned bool   // set once a scalar such as `no` or 0755 has had its warning
}

// decode decodes n into out. name is what messages call it.
func (d *decoder) decode(n *node, out reflect.Value, name string) {
	if n.kind == nullKind {
		return
	}
	if out.Kind() == reflect.Pointer {
		out.Set(reflect.New(out.Type().Elem()))
		out = out.Elem()
	}
	if !n.invalid {
		if want := d.decodeByKind(n, out, name); want != "" {
			found := n.describe()
			if found == notShown {
				found = "text"
			}
			d.file.Errorf(n.at, "%s must be %s, not %s%s", name, want, found, typeAdvice(n, out.Type()))
			n.invalid = true
		}
	}
	n.damaged = n.invalid || n.unknownKey
	for _, item := range n.items {
		n.damaged = n.damaged || item.damaged
	}
}

// decodeByKind decodes n into out. If n does not fit, it returns what n should have been, such as "a list".
func (d *decoder) decodeByKind(n *node, out reflect.Value, name string) (want string) {
	switch out.Kind() {
	case reflect.Struct, reflect.Map:
		if n.kind != mapKind {
			return "an object"
		}
		if out.Kind() == reflect.Map {
			d.decodeMap(n, out)
		} else {
			d.decodeStruct(n, out, name)
		}
	case reflect.Slice:
		return d.decodeSlice(n, out, name)
	case reflect.String:
		return d.decodeString(n, out)
	case reflect.Bool:
		if n.kind != boolKind {
			return "true or false"
		}
		out.SetBool(n.value == "true")
	case reflect.Float64:
		f, err := strconv.ParseFloat(n.value, 64)
		if err != nil {
			return "a number"
		}
		out.SetFloat(f)
	default:
		i, err := strconv.ParseInt(n.value, 10, out.Type().Bits())
		if errors.Is(err, strconv.ErrRange) {
			return "a whole number that fits in " + strconv.Itoa(out.Type().Bits()) + " bits"
		}
		if err != nil || n.kind != numberKind {
			return "a whole number"
		}
		out.SetInt(i)
	}
	return ""
}

func (d *decoder) decodeString(n *node, out reflect.Value) (want string) {
	switch t := out.Type(); {
	case t == reflect.TypeFor[spec.IntOrString]() && !n.isScalar():
		return "a whole number"
	case !n.isScalar():
		return "a string"
	case t == reflect.TypeFor[spec.Text](), t == reflect.TypeFor[spec.IntOrString]() && n.kind == numberKind:
		out.SetString(d.scalarValue(n))
	default:
		// Whoever writes [sleep, 1.50] means the text.
		out.SetString(n.text)
	}
	return ""
}

// scalarValue returns a scalar as YAML 1.1 reads it. The first scalar that this changes, such as 0755 to 493, gets a warning.
func (d *decoder) scalarValue(n *node) string {
	if n.value != n.text && n.kind != nullKind && !d.warned {
		d.warned = true
		d.file.Warn(n.at, "YAML reads "+n.text+" as "+n.value+": put it in quotes to keep it as written")
	}
	return n.value
}

func (d *decoder) decodeSlice(n *node, out reflect.Value, name string) (want string) {
	switch out.Type() {
	case reflect.TypeFor[spec.Raw]():
		out.SetBytes(d.appendJSON(nil, n))
		return ""
	case reflect.TypeFor[[]byte]():
		data, err := base64.StdEncoding.DecodeString(n.text)
		if err != nil || !n.isScalar() {
			d.file.Errorf(n.at, "%s must be base64", name)
			n.invalid = true
		}
		out.SetBytes(data)
		return ""
	case reflect.TypeFor[[][]spec.Call]():
		d.nestSteps(n)
	}
	if n.kind != listKind {
		return "a list"
	}
	out.Set(reflect.MakeSlice(out.Type(), len(n.items), len(n.items)))
	entry := "an entry of " + name
	for i, item := range n.items {
		if item.kind == nullKind && out.Type() == reflect.TypeFor[[]spec.Item]() {
			out.Index(i).SetBytes([]byte(item.value))
		}
		d.decode(item, out.Index(i), entry)
	}
	return ""
}

// nestSteps reports steps written with one dash, and puts each in a group of its own.
func (d *decoder) nestSteps(steps *node) {
	reported := false
	for i, step := range steps.items {
		if steps.kind != listKind || step.kind != mapKind {
			continue
		}
		if !reported {
			d.file.Errorf(step.at, `steps is a list of lists: start each group of steps with two dashes, "- - name:"`)
			reported = true
		}
		steps.items[i] = &node{at: step.at, kind: listKind, items: []*node{step}}
	}
}

func (d *decoder) decodeMap(n *node, out reflect.Value) {
	out.Set(reflect.MakeMapWithSize(out.Type(), len(n.keys)))
	for i, key := range n.keys {
		value := reflect.New(out.Type().Elem()).Elem()
		name := key.describe()
		if key.concealed {
			name = "the value"
		}
		d.decode(n.items[i], value, name)
		out.SetMapIndex(reflect.ValueOf(key.text), value)
	}
}

// decodeStruct decodes an object's members into fields. A misspelt key is reported, and then read as the key that was meant.
func (d *decoder) decodeStruct(n *node, out reflect.Value, name string) {
	fields, outer := FieldsOf(out.Type()), d.outer
	d.outer = fields
	defer func() { d.outer = outer }()
	for i, key := range n.keys {
		if f, ok := fields[key.text]; ok {
			d.decode(n.items[i], out.FieldByIndex(f.Index), key.text)
			continue
		}
		meant, advice := "", "; it belongs one level further out"
		if _, misplaced := outer[key.text]; !misplaced {
			meant = d.file.nearest(key.text, maps.Keys(fields))
			advice = didYouMean(meant)
		}
		d.file.Errorf(key.at, "unknown field %s in %s%s", key.describe(), name, advice)
		if meant != "" && n.find(meant) < 0 {
			if fits := tryDecode(n.items[i], out.FieldByIndex(fields[meant].Index)); fits {
				n.keys[i] = stringNode(key.at, meant)
				continue
			}
		}
		n.unknownKey = true
		n.items[i] = &node{at: key.at, invalid: true}
	}
}

// tryDecode decodes the value of a misspelt key into the field that was probably meant, and reports whether it fits.
func tryDecode(n *node, field reflect.Value) bool {
	trial := decoder{file: &File{noSuggestions: true}}
	trial.decode(n.clone(), field, "")
	if trial.file.Failed() || n.invalid {
		field.SetZero()
		return false
	}
	return true
}

// typeAdvice returns advice for the usual ways of getting a type wrong.
func typeAdvice(n *node, t reflect.Type) string {
	switch {
	case t == reflect.TypeFor[spec.Text]():
		return "; to pass JSON, put it in quotes"
	case t.Kind() == reflect.String && n.kind == mapKind:
		return `; put text that holds ": " in quotes`
	case t.Kind() == reflect.Slice && n.kind == mapKind:
		return `; start each entry with "- "`
	case n.kind != stringKind || t.Kind() == reflect.Struct || t.Kind() == reflect.Map:
		return ""
	case t == reflect.TypeFor[[]spec.Item]():
		return "; to loop over the value of a tag, use withParam"
	case t.Kind() == reflect.Slice:
		return "; write it as [a, b]"
	case strings.Contains(n.text, "{{"):
		return "; this field takes no tags"
	case plainNode(n.at, n.text).kind != stringKind:
		return "; leave out the quotes"
	}
	return ""
}

// appendJSON writes n as compact JSON with sorted keys, which is how a loop shows an item.
// Building maps for encoding/json instead makes a file with a long list of items much slower to load.
func (d *decoder) appendJSON(out []byte, n *node) []byte {
	if n.kind == stringKind {
		return appendQuoted(out, n.text)
	}
	if n.isScalar() {
		return append(out, d.scalarValue(n)...)
	}
	order := make([]int, len(n.items))
	for i := range order {
		order[i] = i
	}
	brackets := "[]"
	if n.kind == mapKind {
		brackets = "{}"
		slices.SortFunc(order, func(a, b int) int { return strings.Compare(n.keys[a].text, n.keys[b].text) })
	}
	out = append(out, brackets[0])
	for written, i := range order {
		if written > 0 {
			out = append(out, ',')
		}
		if n.kind == mapKind {
			out = append(appendQuoted(out, n.keys[i].text), ':')
		}
		out = d.appendJSON(out, n.items[i])
	}
	return append(out, brackets[1])
}

// appendQuoted escapes as encoding/json does, but leaves <, > and & as they are.
func appendQuoted(out []byte, s string) []byte {
	const special, letters = "\"\\\b\f\n\r\t", `"\bfnrt`
	out = append(out, '"')
	for _, r := range s {
		switch i := strings.IndexRune(special, r); {
		case i >= 0:
			out = append(out, '\\', letters[i])
		case r < ' ' || r == '\u2028' || r == '\u2029':
			out = fmt.Appendf(out, `\u%04x`, r)
		default:
			out = utf8.AppendRune(out, r)
		}
	}
	return append(out, '"')
}

// Fields are the fields of a struct by their JSON keys, those of embedded structs included.
type Fields map[string]Field

type Field struct {
	reflect.StructField
	Owner string // the name of the type that declares it
}

var fieldCache sync.Map

// FieldsOf returns the fields of a struct type. The caller must not change them.
func FieldsOf(t reflect.Type) Fields {
	cached, _ := fieldCache.Load(t)
	if fields, ok := cached.(Fields); ok {
		return fields
	}
	fields := Fields{}
	for _, f := range reflect.VisibleFields(t) {
		if !f.Anonymous {
			key, _, _ := strings.Cut(f.Tag.Get("json"), ",")
			owner := t.FieldByIndex(f.Index[:len(f.Index)-1]).Type
			fields[key] = Field{f, owner.Name()}
		}
	}
	fieldCache.Store(t, fields)
	return fields
}
