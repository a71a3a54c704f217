package http

import (
	"bytes"
	"encoding/json"
	"flag"
	"go/ast"
	"go/types"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/docs"
	"github.com/weirflow/weir/structs/msg"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

func TestOpenAPIIsUpToDate(t *testing.T) {
	want, err := json.MarshalIndent(newDocument(t), "", "  ")
	want = append(want, '\n')
	if err != nil {
		t.Fatal(err)
	}
	if *update {
		if err := os.WriteFile("../../docs/openapi.json", want, 0o644); err != nil {
			t.Fatal(err)
		}
	} else if !bytes.Equal(docs.OpenAPI, want) {
		t.Error("docs/openapi.json is out of date: run `make openapi`, and read the difference")
	}
}

// served is the document as an agent gives it out.
func served(s *site) *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromData(s.do("GET /v1/openapi.json", "").Body.Bytes())
	if err != nil {
		s.T.Fatal(err)
	}
	return document
}

// described returns the routes under /v1, as the document spells them.
func described() (all []route) {
	for _, r := range routes {
		r.path = strings.Replace(r.path, "...}", "}", 1)
		if strings.HasPrefix(r.path, "/v1/") {
			all = append(all, r)
		}
	}
	return all
}

func TestOpenAPIIsValidAndHasEveryRouteAndNoOther(t *testing.T) {
	document := served(newSite(t))
	if err := document.Validate(t.Context()); err != nil {
		t.Error(err)
	}
	lines := shapeAll(described(), func(r route) string { return r.line("{name}") })
	for path, item := range document.Paths.Map() {
		for method := range item.Operations() {
			at := slices.Index(lines, method+" "+path)
			if at < 0 {
				t.Fatalf("%s %s has an operation and no route", method, path)
			}
			lines = slices.Delete(lines, at, at+1)
		}
	}
	if len(lines) > 0 {
		t.Errorf("%q have no operation: add them to openapi_operations_test.go, and run `make openapi`", lines)
	}
	for name, code := range newSchemas(t).literals {
		if strings.HasPrefix(name, "Code") && meanings[msg.Code(strings.Trim(code, `"`))] == "" {
			t.Errorf("the error %s is not described", code)
		}
	}
}

// readsParameter matches the calls by which a route reads its query.
var readsParameter = regexp.MustCompile(`(?i)^c\.(?:flag|count|list|seqs|query\.Get|query\.Has)\("(\w+)"`)

func TestOpenAPIHasEveryParameter(t *testing.T) {
	s := newSite(t)
	document := served(s)
	// These are of the profiles, which lie outside /v1.
	known := map[string]bool{"seconds": true, "debug": true, "gc": true}
	for _, item := range document.Paths.Map() {
		for _, op := range item.Operations() {
			for _, p := range op.Parameters {
				known[p.Value.Name] = true
			}
		}
	}
	for _, file := range sources(t, ".") {
		for node := range ast.Preorder(file) {
			if call, ok := node.(*ast.CallExpr); ok {
				if match := readsParameter.FindStringSubmatch(types.ExprString(call)); match != nil && !known[match[1]] {
					t.Errorf("a route reads ?%s=, which no operation has", match[1])
				}
			}
		}
	}

	// A route shows that it reads a number or a flag by refusing a bad one.
	for _, r := range described() {
		parameters := document.Paths.Value(r.path).GetOperation(r.method).Parameters
		for _, name := range []string{"index", "wait", "stale", "limit", "nodes", "spec", "fold", "follow", "tail", "createOnly"} {
			var refusal api.Error
			_ = json.Unmarshal(s.do(r.line("w")+"?"+name+"=junk", bodies[r.line("w")]).Body.Bytes(), &refusal) // Any other reply is no refusal.
			reads, has := strings.HasPrefix(refusal.Message, "?"+name+"="), parameters.GetByInAndName(openapi3.ParameterInQuery, name) != nil
			// What does not block reads these along with ?stale, and ignores them.
			ignored := r.method == http.MethodGet && slices.Contains(notOfState, r.path) && (name == "index" || name == "wait")
			if reads != has && !ignored {
				t.Errorf("%s reads ?%s=: %t, but its operation has it: %t", r.line("{name}"), name, reads, has)
			}
		}
	}
}
