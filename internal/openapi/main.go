// Command openapi writes docs/openapi.json and the web UI's types in agent/ui/api.d.ts. Run it in the repository's root,
// as `make openapi` does. It starts from base.yaml, adds an operation for each route of agent/http (this file),
// and derives the schemas of their bodies from Go's types and doc comments (schemas.go).
package main

import (
	_ "embed"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"reflect"
	"strconv"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	weirhttp "github.com/weirflow/weir/agent/http"
	"github.com/weirflow/weir/api"
)

//go:embed base.yaml
var base []byte

func main() {
	for path, content := range generate() {
		check(os.WriteFile(path, content, 0o644))
	}
}

// check ends the program on an error.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// generate returns the content of each file, by its path.
func generate() map[string][]byte {
	document, err := openapi3.NewLoader().LoadFromData(base)
	check(err)
	s := readSchemas(document.Components.Schemas)
	s.of(reflect.TypeFor[api.Error]())
	for _, section := range weirhttp.Sections {
		document.Tags = append(document.Tags, &openapi3.Tag{Name: section.Tag})
		for _, r := range section.Routes {
			r.Path = strings.Replace(r.Path, "...}", "}", 1)
			if strings.HasPrefix(r.Path, "/v1/") {
				document.AddOperation(r.Path, r.Method, operation(s, section, r))
			}
		}
	}
	text, err := json.MarshalIndent(document, "", "  ")
	check(err)
	return map[string][]byte{"docs/openapi.json": append(text, '\n'), "agent/ui/api.d.ts": typeScript(s.named)}
}

// operation describes one route: its parameters, its bodies and its refusals.
func operation(s *schemas, section weirhttp.Section, r weirhttp.Route) *openapi3.Operation {
	op := &openapi3.Operation{
		OperationID: r.ID, Tags: []string{section.Tag}, Summary: r.Summary, Description: strings.TrimSpace(r.Details + " It needs " + string(r.Needs) + "."),
	}
	if r.Needs == weirhttp.NeedsNothing {
		op.Security = &openapi3.SecurityRequirements{}
	}
	if strings.Contains(r.Path, "{name}") {
		op.AddParameter(openapi3.NewPathParameter("name").WithSchema(openapi3.NewStringSchema()).WithDescription(section.NameMeaning))
	}
	if strings.Contains(r.Path, "{seq}") {
		op.AddParameter(openapi3.NewPathParameter("seq").WithSchema(openapi3.NewIntegerSchema().WithMin(0)).WithDescription("The step's `seq`."))
	}
	for _, p := range r.Query {
		var schema openapi3.Schema
		check(json.Unmarshal([]byte(p.Schema), &schema))
		op.AddParameter(openapi3.NewQueryParameter(p.Name).WithSchema(&schema).WithDescription(p.Description).WithRequired(p.Required))
	}
	if r.Body.Media != nil {
		// A body may be left out only if it is an object of options, of which none is required.
		required := r.Body.Types == nil || s.object(r.Body.Types[0]).Required != nil
		op.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithRequired(required).WithContent(s.content(r.Body))}
	}
	reply := openapi3.NewResponse().WithDescription("Done.").WithContent(s.content(r.Reply))
	reply.Headers = openapi3.Headers{}
	parameters, headers := sharedBy(r)
	for _, name := range parameters {
		op.Parameters = append(op.Parameters, &openapi3.ParameterRef{Ref: "#/components/parameters/" + name})
	}
	for _, name := range headers {
		reply.Headers[name] = &openapi3.HeaderRef{Ref: "#/components/headers/" + name}
	}
	op.Responses = openapi3.NewResponses(openapi3.WithStatus(http.StatusOK, &openapi3.ResponseRef{Value: reply}))
	for _, status := range refusalsOf(r) {
		op.Responses.Set(strconv.Itoa(status), &openapi3.ResponseRef{Ref: "#/components/responses/" + strings.ReplaceAll(http.StatusText(status), " ", "")})
	}
	return op
}

// sharedBy names the parameters and the reply's headers that a route has from base.yaml.
func sharedBy(r weirhttp.Route) (parameters, headers []string) {
	if r.Needs == weirhttp.NeedsRead || r.Needs == weirhttp.NeedsSubmit || r.Needs == weirhttp.NeedsAdmin {
		parameters = append(parameters, "namespace")
	}
	if r.Reply.Paged {
		parameters = append(parameters, "limit", "after")
		headers = append(headers, "X-Weir-Next")
	}
	if !r.Stateless && r.Method == http.MethodGet {
		parameters = append(parameters, "index", "wait", "stale")
		headers = append(headers, "X-Weir-Index", "X-Weir-KnownLeader", "X-Weir-LastContact")
	} else if !r.Stateless {
		parameters = append(parameters, "Idempotency-Key")
	}
	if strings.HasPrefix(r.Path, "/v1/job/") {
		headers = append(headers, "X-Nomad-Index", "X-Nomad-KnownLeader", "X-Nomad-LastContact")
	}
	return parameters, headers
}

// refusalsOf returns the statuses that a route can refuse with.
func refusalsOf(r weirhttp.Route) []int {
	writes := r.Method != http.MethodGet
	refusals := []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}
	if writes || r.Needs != weirhttp.NeedsNothing {
		refusals = append(refusals, http.StatusBadRequest, http.StatusUnauthorized)
	}
	if writes || strings.Contains(r.Path, "{name}") || r.Path == "/v1/acl/self" {
		refusals = append(refusals, http.StatusNotFound)
	}
	// What a node itself answers is a conflict while that node cannot.
	if writes || strings.HasPrefix(r.Path, "/v1/node/") {
		refusals = append(refusals, http.StatusConflict)
	}
	if writes {
		refusals = append(refusals, http.StatusRequestEntityTooLarge, http.StatusGatewayTimeout)
	}
	return refusals
}
