// Lint checks the Go files under the given folders for the rule that a condition only tests, which golangci-lint cannot express.
package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
)

func main() {
	clean := true
	for _, root := range os.Args[1:] {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" {
				return err
			}
			files := token.NewFileSet()
			file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
			if err == nil {
				check(file, func(at token.Pos, fault string) {
					fmt.Printf("%s: %s\n", files.Position(at), fault)
					clean = false
				})
			}
			return err
		})
		if err != nil {
			log.Fatal(err)
		}
	}
	if !clean {
		os.Exit(1)
	}
}

func check(file *ast.File, report func(at token.Pos, fault string)) {
	checkHeader := func(init ast.Stmt, condition ast.Node) {
		if init != nil && !isAllowedHeader(init, condition) {
			report(init.Pos(), "a header may only declare names or get an error to test; make this a statement of its own")
		}
	}
	for node := range ast.Preorder(file) {
		switch node := node.(type) {
		case *ast.IfStmt:
			checkHeader(node.Init, node.Cond)
		case *ast.TypeSwitchStmt:
			checkHeader(node.Init, node.Body)
		case *ast.SwitchStmt:
			checkHeader(node.Init, node.Body)
			for _, arm := range node.Body.List {
				if node.Tag == nil && len(arm.(*ast.CaseClause).Body) == 0 {
					report(arm.Pos(), "an empty case hides what its condition is for; return or continue early instead")
				}
			}
		}
	}
}

// isAllowedHeader allows a declaration, and Go's usual `x, err = f()` if the condition tests that error.
func isAllowedHeader(init ast.Stmt, condition ast.Node) bool {
	a, ok := init.(*ast.AssignStmt)
	if !ok || a.Tok == token.DEFINE {
		return ok
	}
	getsError := len(a.Rhs) == 1 && isErr(a.Lhs[len(a.Lhs)-1])
	return getsError && slices.ContainsFunc(slices.Collect(ast.Preorder(condition)), isErr)
}

func isErr(node ast.Node) bool {
	name, ok := node.(*ast.Ident)
	return ok && name.Name == "err"
}
