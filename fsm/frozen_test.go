package fsm

import (
	"cmp"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"hash/crc32"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/frozen"
	"github.com/weirflow/weir/state/archive"
	"github.com/weirflow/weir/structs"
)

// schema collects a line for each thing that stored data depends on.
type schema struct {
	lines []string
	seen  map[reflect.Type]bool
}

func TestFrozenSchema(t *testing.T) {
	s := &schema{seen: map[reflect.Type]bool{}}
	for number, table := range structs.Tables[1:] {
		row := table.New()
		s.add("table %02d %s %s", number+1, table.Name, s.describe(reflect.TypeOf(row).Elem()))
		// A plan deletes a row by its key.
		fillByName(reflect.ValueOf(row).Elem(), "")
		s.add("key %s %q", table.Name, row.Key())
	}
	s.add("key requests %q", (&structs.Request{ID: "ID"}).Key()) // Those of format 1 have no namespace.
	s.describe(reflect.TypeFor[planHead]())
	s.describe(reflect.TypeFor[archive.Contents]())
	s.describe(reflect.TypeFor[structs.Demand]()) // As JSON it names a queue.
	s.addConstants(t)
	frozen.Check(t, filepath.Join("testdata", "schema.txt"), s.lines)
}

func (s *schema) add(format string, args ...any) {
	s.lines = append(s.lines, fmt.Sprintf(format, args...))
}

// describe names a type as it is stored, and adds the fields of the structs in it.
func (s *schema) describe(t reflect.Type) string {
	first := !s.seen[t]
	s.seen[t] = true
	switch t.Kind() {
	case reflect.Pointer:
		return "*" + s.describe(t.Elem())
	case reflect.Slice:
		return "[]" + s.describe(t.Elem())
	case reflect.Map:
		return "map[" + s.describe(t.Key()) + "]" + s.describe(t.Elem())
	case reflect.Struct:
		if first {
			s.addFields(t)
		}
		return t.String()
	default:
		return t.Kind().String()
	}
}

// addFields follows the codec: the fields of an embedded struct are its owner's, and a tag renames one.
func (s *schema) addFields(t reflect.Type) {
	var names, always []string
	options, _ := t.FieldByName("_struct")
	for _, field := range reflect.VisibleFields(t) {
		name, own, _ := strings.Cut(cmp.Or(field.Tag.Get("codec"), field.Tag.Get("json")), ",")
		if field.IsExported() && name != "-" && (!field.Anonymous || name != "") {
			name = cmp.Or(name, field.Name)
			names = append(names, name)
			s.add("field %s.%s %s", t, name, s.describe(field.Type))
			if !strings.Contains(own+options.Tag.Get("codec"), "omitempty") {
				always = append(always, name)
			}
		}
	}
	if strings.Contains(options.Tag.Get("codec"), "toarray") {
		s.add("array %s %s", t, names)
	}
	// A new field must be omitempty. Otherwise older servers could not read this one's snapshots of their own format.
	s.add("written even if empty, which no new field may be: %s %s", t, always)
}

// addConstants reads the sources of structs for the constants of the stored types, and the few without one that rows depend on.
func (s *schema) addConstants(t *testing.T) {
	stored := map[string]bool{"structs.Fate": true}
	for seen := range s.seen {
		stored[seen.String()] = seen.PkgPath() == reflect.TypeFor[structs.Step]().PkgPath()
	}
	paths, err := filepath.Glob(filepath.Join("..", "structs", "*.go"))
	must(t, err)
	set := token.NewFileSet()
	var files []*ast.File
	for _, path := range slices.DeleteFunc(paths, func(path string) bool { return strings.HasSuffix(path, "_test.go") }) {
		file, err := parser.ParseFile(set, path, nil, parser.SkipObjectResolution)
		must(t, err)
		files = append(files, file)
	}
	// Without an importer there are errors, but none in these constants.
	checked, _ := (&types.Config{Error: func(error) {}}).Check("structs", set, files, nil)
	for _, name := range checked.Scope().Names() {
		constant, ok := checked.Scope().Lookup(name).(*types.Const)
		if ok && (stored[constant.Type().String()] || name == "AllNamespaces" || name == "InlineValueBytes") {
			s.add("const %s %s", name, constant.Val().ExactString())
		}
	}
}

// fillByName gives each plain field a value that follows from its name, so that a new field changes no other's.
func fillByName(v reflect.Value, name string) {
	switch n := crc32.ChecksumIEEE([]byte(name))%100 + 1; {
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			if field.IsExported() {
				fillByName(value, field.Name)
			}
		}
	case v.Kind() == reflect.String:
		v.SetString(name)
	case v.CanInt():
		v.SetInt(int64(n))
	case v.CanUint():
		v.SetUint(uint64(n))
	}
}
