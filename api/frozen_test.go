package api_test

import (
	"fmt"
	"go/ast"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/weirflow/weir/internal/frozen"
)

// Each line holds what a program can depend on, and so no parameter's name.
func TestFrozenNames(t *testing.T) {
	pkg := checkedPackage(t)
	typeName := func(typ types.Type) string { return types.TypeString(unnamed(typ), types.RelativeTo(pkg)) }
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, name := range pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			add("const %s %s = %s", name, typeName(object.Type()), object.Val().ExactString())
		case *types.Var:
			add("var %s %s", name, typeName(object.Type()))
		case *types.Func:
			add("func %s%s", name, strings.TrimPrefix(typeName(object.Type()), "func"))
		case *types.TypeName:
			named := object.Type().(*types.Named)
			for method := range named.Methods() {
				if method.Exported() {
					add("method (%s) %s%s", typeName(method.Signature().Recv().Type()), method.Name(), strings.TrimPrefix(typeName(method.Type()), "func"))
				}
			}
			fields, isStruct := named.Underlying().(*types.Struct)
			if !isStruct {
				add("type %s %s", typeName(named), typeName(named.Underlying()))
				continue
			}
			add("type %s struct", typeName(named))
			for i := range fields.NumFields() {
				field, tag := fields.Field(i), ""
				if key := reflect.StructTag(fields.Tag(i)).Get("json"); key != "" {
					tag = " json:" + key
				}
				if field.Embedded() {
					add("field %s embeds %s%s", name, typeName(field.Type()), tag)
				} else if field.Exported() {
					add("field %s.%s %s%s", name, field.Name(), typeName(field.Type()), tag)
				}
			}
		}
	}
	frozen.Check(t, "testdata/frozen.txt", lines)
}

func TestOnlyTheStandardLibraryIsImported(t *testing.T) {
	for _, file := range sources(t, token.NewFileSet()) {
		for _, imported := range file.Imports {
			if first, _, _ := strings.Cut(imported.Path.Value, "/"); strings.Contains(first, ".") {
				t.Errorf("the package imports %s", imported.Path.Value)
			}
		}
	}
}

func sources(t *testing.T, positions *token.FileSet) (files []*ast.File) {
	t.Helper()
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if name := entry.Name(); filepath.Ext(name) == ".go" && !strings.HasSuffix(name, "_test.go") {
			file, err := parser.ParseFile(positions, name, nil, parser.SkipObjectResolution)
			if err != nil {
				t.Fatal(err)
			}
			files = append(files, file)
		}
	}
	return files
}

func checkedPackage(t *testing.T) *types.Package {
	t.Helper()
	positions := token.NewFileSet()
	config := types.Config{Importer: importer.Default(), IgnoreFuncBodies: true}
	pkg, err := config.Check("api", positions, sources(t, positions), nil)
	if err != nil {
		t.Fatal(err)
	}
	return pkg
}

// unnamed drops the names of a function's parameters and results. A generic function keeps them, since its type cannot be rebuilt.
func unnamed(typ types.Type) types.Type {
	signature, ok := typ.(*types.Signature)
	if !ok || signature.TypeParams() != nil {
		return typ
	}
	bare := func(tuple *types.Tuple) *types.Tuple {
		var vars []*types.Var
		for v := range tuple.Variables() {
			vars = append(vars, types.NewParam(token.NoPos, nil, "", v.Type()))
		}
		return types.NewTuple(vars...)
	}
	return types.NewSignatureType(nil, nil, nil, bare(signature.Params()), bare(signature.Results()), signature.Variadic())
}
