package http

import (
	"cmp"
	"encoding/json"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
)

// bodyPackages are the folders, from this one, of the packages whose comments describe bodies.
var bodyPackages = []string{"../../api", ".", "../view"}

// schemas derives JSON schemas from Go types, their constants and their doc comments.
type schemas struct {
	t     *testing.T
	named openapi3.Schemas
	types map[string]reflect.Type
	// comments are by "package.Type" and "package.Type.Field", and constants by the former.
	comments  map[string]string
	constants map[string][]string
	// literals are the untyped strings, which a description spells out.
	literals map[string]string
}

func newSchemas(t *testing.T) *schemas {
	s := &schemas{t, openapi3.Schemas{}, map[string]reflect.Type{}, map[string]string{}, map[string][]string{}, map[string]string{}}
	for _, file := range sources(t, bodyPackages...) {
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok {
				s.learn(file.Name.Name+".", group)
			}
		}
	}
	return s
}

// sources parses the files of packages, without their tests.
func sources(t *testing.T, folders ...string) (files []*ast.File) {
	for _, folder := range folders {
		names, _ := filepath.Glob(filepath.Join(folder, "*.go")) // The pattern is well-formed.
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
	}
	return files
}

func (s *schemas) learn(prefix string, group *ast.GenDecl) {
	for _, spec := range group.Specs {
		switch spec := spec.(type) {
		case *ast.ValueSpec:
			if group.Tok != token.CONST || len(spec.Values) == 0 || !spec.Names[0].IsExported() {
				continue
			}
			literal := types.ExprString(spec.Values[0])
			if value, err := strconv.Unquote(literal); err == nil && spec.Type == nil {
				s.literals[spec.Names[0].Name] = literal
			} else if err == nil {
				kind := prefix + types.ExprString(spec.Type)
				s.constants[kind] = append(s.constants[kind], value)
			}
		case *ast.TypeSpec:
			name := prefix + spec.Name.Name
			s.comments[name] = cmp.Or(spec.Doc, group.Doc).Text()
			if structure, ok := spec.Type.(*ast.StructType); ok {
				for _, field := range structure.Fields.List {
					for _, ident := range field.Names {
						s.comments[name+"."+ident.Name] = field.Doc.Text()
					}
				}
			}
		}
	}
}

func anyObject() *openapi3.Schema { return openapi3.NewObjectSchema().WithAnyAdditionalProperties() }

func (s *schemas) of(t reflect.Type) *openapi3.SchemaRef {
	switch t {
	case reflect.TypeFor[time.Time]():
		return openapi3.NewDateTimeSchema().NewRef()
	case reflect.TypeFor[json.RawMessage]():
		return anyObject().NewRef()
	case reflect.TypeFor[[]byte]():
		return openapi3.NewBytesSchema().NewRef()
	case reflect.TypeFor[struct{}]():
		return openapi3.NewObjectSchema().NewRef()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return s.of(t.Elem())
	case reflect.Struct:
		return s.component(t, s.object)
	case reflect.Slice:
		array := openapi3.NewArraySchema()
		array.Items = s.of(t.Elem())
		return array.NewRef()
	case reflect.Map:
		object := openapi3.NewObjectSchema()
		object.AdditionalProperties.Schema = s.of(t.Elem())
		return object.NewRef()
	case reflect.String:
		if s.constants[t.String()] != nil {
			return s.component(t, s.enum)
		}
		return text().NewRef()
	case reflect.Float64:
		return openapi3.NewFloat64Schema().NewRef()
	case reflect.Bool:
		return openapi3.NewBoolSchema().NewRef()
	case reflect.Int32:
		return openapi3.NewInt32Schema().NewRef()
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return openapi3.NewInt64Schema().NewRef()
	}
	s.t.Fatalf("there is no schema for %v", t)
	return nil
}

// component describes a named type once, and refers to that.
func (s *schemas) component(t reflect.Type, describe func(reflect.Type) *openapi3.Schema) *openapi3.SchemaRef {
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	if known, ok := s.types[name]; !ok {
		s.types[name] = t
		schema := describe(t)
		schema.Description = strings.Replace(oneLine(s.comments[t.String()]), t.Name(), name, 1)
		s.named[name] = schema.NewRef()
	} else if known != t {
		s.t.Fatalf("%v and %v would share a schema's name", known, t)
	}
	return openapi3.NewSchemaRef("#/components/schemas/"+name, nil)
}

func (s *schemas) enum(t reflect.Type) *openapi3.Schema {
	schema := text()
	for _, value := range s.constants[t.String()] {
		schema.Enum = append(schema.Enum, value)
	}
	return schema
}

func (s *schemas) object(t reflect.Type) *openapi3.Schema {
	object, keys := openapi3.NewObjectSchema(), map[string]string{}
	if strings.HasSuffix(t.Name(), "Options") {
		object.WithoutAdditionalProperties() // As optionsOf has it.
	}
	for field := range t.Fields() {
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "-" || !field.IsExported() {
			continue
		}
		if field.Anonymous {
			s.t.Fatalf("%v embeds %s, which has no schema", t, field.Name)
		}
		key = cmp.Or(key, field.Name)
		keys[field.Name], object.Properties[key] = key, s.of(field.Type)
		if !strings.Contains(options, "omit") {
			object.Required = append(object.Required, key)
		}
	}
	for field, key := range keys {
		if description := s.describe(t, field, keys); description != "" {
			if property := object.Properties[key]; property.Ref != "" {
				// OpenAPI 3.0 ignores whatever stands beside a reference.
				object.Properties[key] = (&openapi3.Schema{AllOf: openapi3.SchemaRefs{property}}).NewRef()
			}
			object.Properties[key].Value.Description = description
		}
	}
	return object
}

// identifier leaves out what is qualified, quoted or hyphenated.
var identifier = regexp.MustCompile(`[\w."-]*\w"?`)

// describe returns the comment that names a field, its own before its neighbours', with JSON's keys for Go's names.
func (s *schemas) describe(t reflect.Type, field string, keys map[string]string) string {
	comments := []string{s.comments[t.String()+"."+field]}
	for other := range t.Fields() {
		comments = append(comments, s.comments[t.String()+"."+other.Name])
	}
	at := slices.IndexFunc(comments, func(comment string) bool { return slices.Contains(identifier.FindAllString(comment, -1), field) })
	if at < 0 {
		return ""
	}
	return identifier.ReplaceAllStringFunc(oneLine(comments[at]), func(word string) string {
		if key, ok := keys[word]; ok {
			return "`" + key + "`"
		}
		return cmp.Or(s.literals[word], word)
	})
}

func oneLine(comment string) string { return strings.Join(strings.Fields(comment), " ") }
