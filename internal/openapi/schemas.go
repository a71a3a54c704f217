package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"log"
	"maps"
	"path"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	weirhttp "github.com/weirflow/weir/agent/http"
)

// schemas derives JSON schemas from Go's types. Reflection gives their shapes, and the source their comments and constants.
type schemas struct {
	// named are the document's schemas, and types the Go type behind each.
	named openapi3.Schemas
	types map[string]reflect.Type
	// comments are by "package.Type" and "package.Type.Field". enums has the values of the constants of each "package.Type".
	comments map[string]string
	enums    map[string][]any
	// literals are the untyped string constants by name, which a description replaces by their values.
	literals map[string]string
}

// readSchemas parses the packages that declare the types of bodies.
func readSchemas(named openapi3.Schemas) *schemas {
	s := &schemas{named: named, types: map[string]reflect.Type{}, comments: map[string]string{}, enums: map[string][]any{}, literals: map[string]string{}}
	for _, folder := range []string{"api", "agent/http", "agent/view"} {
		names, _ := filepath.Glob(folder + "/*.go") // The pattern is well-formed.
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
			check(err)
			for _, declaration := range file.Decls {
				if group, ok := declaration.(*ast.GenDecl); ok {
					s.read(file.Name.Name+".", group)
				}
			}
		}
	}
	return s
}

// read records the exported string constants of one declaration, or the comments of its types.
func (s *schemas) read(prefix string, group *ast.GenDecl) {
	for _, spec := range group.Specs {
		if c, ok := spec.(*ast.ValueSpec); ok && group.Tok == token.CONST && len(c.Values) > 0 && c.Names[0].IsExported() {
			literal := types.ExprString(c.Values[0])
			if value, err := strconv.Unquote(literal); err == nil && c.Type == nil {
				s.literals[c.Names[0].Name] = literal
			} else if err == nil {
				kind := prefix + types.ExprString(c.Type)
				s.enums[kind] = append(s.enums[kind], value)
			}
		}
		if t, ok := spec.(*ast.TypeSpec); ok {
			s.comments[prefix+t.Name.Name] = oneLine(cmp.Or(t.Doc, group.Doc))
			for node := range ast.Preorder(t.Type) {
				if field, ok := node.(*ast.Field); ok && len(field.Names) > 0 {
					s.comments[prefix+t.Name.Name+"."+field.Names[0].Name] = oneLine(field.Doc)
				}
			}
		}
	}
}

func oneLine(comment *ast.CommentGroup) string {
	return strings.Join(strings.Fields(comment.Text()), " ")
}

// content describes a body in each of its media types.
func (s *schemas) content(p weirhttp.Payload) openapi3.Content {
	var shapes openapi3.SchemaRefs
	for _, t := range p.Types {
		shapes = append(shapes, s.of(t))
	}
	content := openapi3.Content{}
	for _, media := range p.Media {
		schema := openapi3.NewStringSchema().WithFormat("binary").NewRef()
		switch {
		case len(shapes) == 1:
			schema = shapes[0]
		case len(shapes) > 1:
			schema = (&openapi3.Schema{OneOf: shapes}).NewRef()
		case media == "application/json":
			schema = s.of(reflect.TypeFor[json.RawMessage]())
		}
		content[media] = openapi3.NewMediaType().WithSchemaRef(schema)
	}
	return content
}

// schemaByType is for the types that JSON encodes in a special way, and schemaByKind for the basic ones.
var (
	schemaByType = map[reflect.Type]func() *openapi3.Schema{
		reflect.TypeFor[time.Time](): openapi3.NewDateTimeSchema, reflect.TypeFor[[]byte](): openapi3.NewBytesSchema,
		reflect.TypeFor[struct{}]():        openapi3.NewObjectSchema,
		reflect.TypeFor[json.RawMessage](): func() *openapi3.Schema { return openapi3.NewObjectSchema().WithAnyAdditionalProperties() },
	}
	schemaByKind = map[reflect.Kind]func() *openapi3.Schema{
		reflect.String: openapi3.NewStringSchema, reflect.Bool: openapi3.NewBoolSchema, reflect.Float64: openapi3.NewFloat64Schema,
		reflect.Int32: openapi3.NewInt32Schema, reflect.Int: openapi3.NewInt64Schema,
		reflect.Int64: openapi3.NewInt64Schema, reflect.Uint64: openapi3.NewInt64Schema,
	}
)

// of returns the schema of a type. For a struct or an enumeration that is a reference to a named schema.
func (s *schemas) of(t reflect.Type) *openapi3.SchemaRef {
	switch kind := t.Kind(); {
	case schemaByType[t] != nil:
		return schemaByType[t]().NewRef()
	case kind == reflect.Struct || s.enums[t.String()] != nil:
		return s.component(t)
	case kind == reflect.Pointer:
		return s.of(t.Elem())
	case kind == reflect.Slice:
		return (&openapi3.Schema{Type: &openapi3.Types{"array"}, Items: s.of(t.Elem())}).NewRef()
	case kind == reflect.Map:
		return (&openapi3.Schema{Type: &openapi3.Types{"object"}, AdditionalProperties: openapi3.AdditionalProperties{Schema: s.of(t.Elem())}}).NewRef()
	case schemaByKind[kind] == nil:
		log.Fatalf("there is no schema for %v", t)
	}
	return schemaByKind[t.Kind()]().NewRef()
}

// component adds a named schema the first time that it meets a type, and returns a reference to it.
func (s *schemas) component(t reflect.Type) *openapi3.SchemaRef {
	name := strings.ToUpper(t.Name()[:1]) + t.Name()[1:]
	if known, ok := s.types[name]; !ok {
		s.types[name] = t
		schema := openapi3.NewStringSchema().WithEnum(s.enums[t.String()]...)
		if t.Kind() == reflect.Struct {
			schema = s.object(t)
		}
		schema.Description = strings.Replace(s.comments[t.String()], t.Name(), name, 1)
		s.named[name] = schema.NewRef()
	} else if known != t {
		log.Fatalf("%v and %v would share a schema's name", known, t)
	}
	return openapi3.NewSchemaRef("#/components/schemas/"+name, nil)
}

// object describes a struct. A field is required unless JSON may omit it.
func (s *schemas) object(t reflect.Type) *openapi3.Schema {
	object, keys := openapi3.NewObjectSchema(), map[string]string{}
	if strings.HasSuffix(t.Name(), "Options") {
		object.WithoutAdditionalProperties() // The agent refuses unknown options.
	}
	for field := range t.Fields() {
		key, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		if key == "-" || !field.IsExported() {
			continue
		}
		if field.Anonymous {
			log.Fatalf("%v embeds %s, which has no schema", t, field.Name)
		}
		key = cmp.Or(key, field.Name)
		keys[field.Name] = key
		object.Properties[key] = s.of(field.Type)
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

// word matches a word with its dots, quotes and hyphens, so that only a bare identifier equals a Go name.
var word = regexp.MustCompile(`[\w."-]*\w"?`)

// describe returns the comment that mentions a field: its own, or else that of another field of t.
// keys maps the fields' names in Go to those in JSON, which replace them in the text.
func (s *schemas) describe(t reflect.Type, field string, keys map[string]string) string {
	comments := []string{s.comments[t.String()+"."+field]}
	for other := range t.Fields() {
		comments = append(comments, s.comments[t.String()+"."+other.Name])
	}
	at := slices.IndexFunc(comments, func(comment string) bool { return slices.Contains(word.FindAllString(comment, -1), field) })
	if at < 0 {
		return ""
	}
	return word.ReplaceAllStringFunc(comments[at], func(w string) string {
		if key, ok := keys[w]; ok {
			return "`" + key + "`"
		}
		return cmp.Or(s.literals[w], w)
	})
}

// typeScript declares the schemas as types. The UI's scripts are checked against them, so a change that would break a page fails the lint.
func typeScript(named openapi3.Schemas) []byte {
	text := []byte("// Generated from docs/openapi.json by `make openapi`. Do not edit.\n\ndeclare namespace Api {\n")
	for _, name := range slices.Sorted(maps.Keys(named)) {
		text = fmt.Appendf(text, "  type %s = %s;\n", name, scriptType(named[name]))
	}
	return append(text, "}\n"...)
}

// scriptType spells a schema as a TypeScript type.
func scriptType(ref *openapi3.SchemaRef) string {
	if ref == nil {
		return "unknown"
	}
	var parts []string
	switch s := ref.Value; {
	case ref.Ref != "":
		return path.Base(ref.Ref)
	case s.AllOf != nil:
		return scriptType(s.AllOf[0])
	case s.Items != nil:
		return scriptType(s.Items) + "[]"
	case len(s.Enum) > 0:
		for _, value := range s.Enum {
			parts = append(parts, fmt.Sprintf("%q", value))
		}
		return strings.Join(parts, " | ")
	case len(s.Properties) > 0:
		for _, key := range slices.Sorted(maps.Keys(s.Properties)) {
			separator := "?: "
			if slices.Contains(s.Required, key) {
				separator = ": "
			}
			parts = append(parts, key+separator+scriptType(s.Properties[key]))
		}
		return "{ " + strings.Join(parts, "; ") + " }"
	case s.Type.Is("object"):
		return "Record<string, " + scriptType(s.AdditionalProperties.Schema) + ">"
	case s.Type.Is("integer"):
		return "number"
	}
	return ref.Value.Type.Slice()[0]
}
