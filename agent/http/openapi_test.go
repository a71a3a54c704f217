package http

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
)

// served is the document as an agent gives it out.
func served(s *site) *openapi3.T {
	document, err := openapi3.NewLoader().LoadFromData(s.do("GET /v1/openapi.json", "").Body.Bytes())
	if err != nil {
		s.T.Fatal(err)
	}
	return document
}

// described returns the routes under /v1, as the document spells them.
func described() (all []Route) {
	for _, r := range routes() {
		r.Path = strings.Replace(r.Path, "...}", "}", 1)
		if strings.HasPrefix(r.Path, "/v1/") {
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
	lines := lists.Map(described(), func(r Route) string { return r.line("{name}") })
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
		t.Errorf("%q have no operation: run `make openapi`", lines)
	}
}

// readsParameter matches the calls by which a route reads its query.
var readsParameter = regexp.MustCompile(`(?i)\bc\.(?:flag|count|list|seqs|query\.Get|query\.Has)\("(\w+)"`)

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
	files, _ := filepath.Glob("*.go") // The pattern is well-formed.
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range readsParameter.FindAllStringSubmatch(string(source), -1) {
			if !known[match[1]] {
				t.Errorf("%s reads ?%s=, which no operation has", file, match[1])
			}
		}
	}

	// A route shows that it reads a number or a flag by refusing a bad one.
	for _, r := range described() {
		parameters := document.Paths.Value(r.Path).GetOperation(r.Method).Parameters
		for _, name := range []string{"index", "wait", "stale", "limit", "nodes", "spec", "fold", "follow", "tail", "createOnly"} {
			var refusal api.Error
			_ = json.Unmarshal(s.do(r.line("w")+"?"+name+"=junk", bodies[r.line("w")]).Body.Bytes(), &refusal) // Any other reply is no refusal.
			reads, has := strings.HasPrefix(refusal.Message, "?"+name+"="), parameters.GetByInAndName(openapi3.ParameterInQuery, name) != nil
			// What does not block reads these along with ?stale, and ignores them.
			ignored := r.Method == http.MethodGet && r.Stateless && (name == "index" || name == "wait")
			if reads != has && !ignored {
				t.Errorf("%s reads ?%s=: %t, but its operation has it: %t", r.line("{name}"), name, reads, has)
			}
		}
	}
}
