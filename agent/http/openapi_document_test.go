package http

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const introduction = `Weir runs Argo Workflows YAML with no Kubernetes. Any agent serves every route, and passes on to the leader what needs it.

Most reads are blocking queries: given the ` + "`X-Weir-Index`" + ` of an answer as ` + "`index`" + `, they wait for a newer one.
Every GET also answers HEAD, and a wrong method gets 405. Later versions may add fields to replies, and error codes.
The manual's page http-api.md explains the rest. Argo Server's routes under /api/v1 are not described here.`

// needs words each holder of least.
var needs = map[string]string{
	nobody: "no token", stranger: "the right `read` in some namespace", operator: "the right `admin` on `*`", scraper: "the right `metrics` on `*`",
	reader: "the right `read` in the namespace", submitter: "the right `submit` in the namespace", admin: "the right `admin` in the namespace",
}

var meanings = map[msg.Code]string{
	msg.CodeInvalid:        "A bad file, body or parameter.",
	msg.CodeUnauthorized:   "The token is missing, unknown or expired.",
	msg.CodeForbidden:      "The token lacks a right, or the request comes from a web page, or from another user while the cluster has no tokens.",
	msg.CodeNotFound:       "There is no such object. A blocking query still gives an index, with which one can wait for it.",
	msg.CodeAlreadyExists:  "The name is taken.",
	msg.CodeConflict:       "The object's state does not allow this, or the idempotency key was used for another request.",
	msg.CodeTooLarge:       "The message names the limit.",
	msg.CodeOverloaded:     "The agent or the cluster is at a limit, which the message names. Nothing was done.",
	msg.CodeInternal:       "A fault of Weir's.",
	msg.CodeUnavailable:    "No leader serves, or the agent is not ready or is shutting down. Nothing was done.",
	msg.CodeOutcomeUnknown: "The write may have been committed. Repeat it with the same idempotency key.",
}

// document builds the OpenAPI document.
type document struct {
	*openapi3.T
	schemas *schemas
}

func newDocument(t *testing.T) *openapi3.T {
	d := document{schemas: newSchemas(t)}
	d.T = &openapi3.T{
		OpenAPI: "3.0.3",
		Info:    &openapi3.Info{Title: "Weir", Version: "1", Description: introduction},
		Servers: openapi3.Servers{{URL: api.DefaultAddress, Description: "An agent on this machine"}},
		Paths:   openapi3.NewPaths(),
		// The empty requirement is for a cluster without tokens.
		Security: openapi3.SecurityRequirements{{"token": {}}, {}},
		Components: &openapi3.Components{
			Schemas: d.schemas.named, Parameters: openapi3.ParametersMap{}, Headers: openapi3.Headers{}, Responses: openapi3.ResponseBodies{},
			SecuritySchemes: openapi3.SecuritySchemes{"token": {Value: &openapi3.SecurityScheme{
				Type: "http", Scheme: "bearer", Description: "A token's secret. It is needed once the cluster uses tokens.",
			}}},
		},
	}
	for _, section := range sections {
		d.Tags = append(d.Tags, &openapi3.Tag{Name: section.tag})
		for _, o := range section.operations {
			d.add(section.tag, section.name, o)
		}
	}
	return d.T
}

func (d document) add(tag, name string, o operation) {
	method, path, _ := strings.Cut(o.route, " ")
	holder := leastOf(strings.NewReplacer("{name}", "w", "{seq}", "2").Replace(o.route))
	writes := method != http.MethodGet
	blocks := !writes && !slices.Contains(notOfState, path)
	op := &openapi3.Operation{
		OperationID: o.id, Tags: []string{tag}, Summary: o.summary, Description: strings.TrimSpace(o.details + " It needs " + needs[holder] + "."),
	}
	if holder == nobody {
		op.Security = &openapi3.SecurityRequirements{}
	}
	if strings.Contains(path, "{name}") {
		op.AddParameter(openapi3.NewPathParameter("name").WithSchema(text()).WithDescription(name))
	}
	if strings.Contains(path, "{seq}") {
		op.AddParameter(openapi3.NewPathParameter("seq").WithSchema(count()).WithDescription("The step's `seq`."))
	}
	for _, own := range o.query {
		op.AddParameter(own)
	}
	if holder == reader || holder == submitter || holder == admin {
		d.share(op, query("namespace", text().WithDefault(api.DefaultNamespace), "In a list, `*` means all that the token may read."))
	}
	if writes && !o.ignoresKey {
		d.share(op, openapi3.NewHeaderParameter("Idempotency-Key").WithSchema(text().WithMaxLength(256)).
			WithDescription("For a day, a repeat under this key gets the first outcome and changes nothing."))
	}
	reply := openapi3.NewResponse().WithDescription("Done.").WithContent(d.content(o.reply))
	reply.Headers = openapi3.Headers{}
	if o.reply.paged {
		d.share(op,
			query("limit", count().WithMax(float64(limits.PageItems.Max)), "The most items of the page. Absent or 0, it is 1,000."),
			query("after", text(), "The `X-Weir-Next` of the page before."))
		reply.Headers["X-Weir-Next"] = d.header("X-Weir-Next", text(), "The cursor of the next page. The last page has none.")
	}
	if blocks {
		d.share(op,
			query("index", count().WithFormat("int64"), "The `X-Weir-Index` of an earlier answer. The request waits until the answer's index is above it. A reply does not prove a change."),
			query("wait", text().WithDefault("5m"), "How long to wait for that, such as `30s`; at most 10 minutes."), staleQuery)
		maps.Copy(reply.Headers, d.indexHeaders("X-Weir-"))
	}
	if strings.HasPrefix(path, "/v1/job/") {
		maps.Copy(reply.Headers, d.indexHeaders("X-Nomad-"))
	}
	if o.body.media != nil {
		op.RequestBody = &openapi3.RequestBodyRef{Value: openapi3.NewRequestBody().WithRequired(o.needsBody).WithContent(d.content(o.body))}
	}
	op.Responses = openapi3.NewResponses(openapi3.WithStatus(http.StatusOK, &openapi3.ResponseRef{Value: reply}))
	for _, status := range refusalsOf(path, writes, holder) {
		op.Responses.Set(strconv.Itoa(status), d.refusal(status))
	}
	d.AddOperation(path, method, op)
}

// refusalsOf returns the statuses that a route of this kind can refuse with.
func refusalsOf(path string, writes bool, holder string) []int {
	refusals := []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusInternalServerError, http.StatusServiceUnavailable}
	if writes || holder != nobody {
		refusals = append(refusals, http.StatusBadRequest, http.StatusUnauthorized)
	}
	if writes || strings.Contains(path, "{name}") || path == "/v1/acl/self" {
		refusals = append(refusals, http.StatusNotFound)
	}
	if writes {
		refusals = append(refusals, http.StatusConflict, http.StatusRequestEntityTooLarge, http.StatusGatewayTimeout)
	}
	return refusals
}

// share gives an operation parameters that many have.
func (d document) share(op *openapi3.Operation, parameters ...*openapi3.Parameter) {
	for _, p := range parameters {
		d.Components.Parameters[p.Name] = &openapi3.ParameterRef{Value: p}
		op.Parameters = append(op.Parameters, &openapi3.ParameterRef{Ref: "#/components/parameters/" + p.Name, Value: p})
	}
}

func (d document) header(name string, schema *openapi3.Schema, description string) *openapi3.HeaderRef {
	d.Components.Headers[name] = &openapi3.HeaderRef{Value: &openapi3.Header{Parameter: openapi3.Parameter{Description: description, Schema: schema.NewRef()}}}
	return &openapi3.HeaderRef{Ref: "#/components/headers/" + name}
}

func (d document) indexHeaders(prefix string) openapi3.Headers {
	headers := openapi3.Headers{}
	add := func(name string, schema *openapi3.Schema, description string) {
		headers[prefix+name] = d.header(prefix+name, schema, description)
	}
	add("Index", openapi3.NewInt64Schema().WithMin(1), "The version of the answer. Without `stale` it never falls.")
	add("KnownLeader", openapi3.NewBoolSchema(), "Whether the server knows a leader.")
	add("LastContact", count(), "Milliseconds since the server heard from the leader; 0 on the leader.")
	return headers
}

func (d document) refusal(status int) *openapi3.ResponseRef {
	var codes []string
	for _, code := range slices.Sorted(maps.Keys(meanings)) {
		if wire.StatusOf(code) == status {
			codes = append(codes, fmt.Sprintf("`%s`: %s", code, meanings[code]))
		}
	}
	response := openapi3.NewResponse().WithDescription(strings.Join(codes, " ")).WithContent(d.content(one[api.Error]()))
	switch status {
	case http.StatusNotFound:
		response.Headers = d.indexHeaders("X-Weir-")
	case http.StatusUnauthorized:
		response.Headers = openapi3.Headers{"WWW-Authenticate": d.header("WWW-Authenticate", text(), "`Bearer`.")}
	case http.StatusTooManyRequests:
		response.Headers = openapi3.Headers{"Retry-After": d.header("Retry-After", count(), "Seconds to wait before the next try.")}
	}
	name := strings.ReplaceAll(http.StatusText(status), " ", "")
	d.Components.Responses[name] = &openapi3.ResponseRef{Value: response}
	return &openapi3.ResponseRef{Ref: "#/components/responses/" + name}
}

func (d document) content(p payload) openapi3.Content {
	content := openapi3.Content{}
	for _, media := range p.media {
		shapes := shapeAll(p.shapes, d.schemas.of)
		schema := text().WithFormat("binary").NewRef()
		switch {
		case len(shapes) == 1:
			schema = shapes[0]
		case len(shapes) > 1:
			schema = (&openapi3.Schema{OneOf: shapes}).NewRef()
		case media == "application/json":
			schema = anyObject().NewRef()
		}
		content[media] = openapi3.NewMediaType().WithSchemaRef(schema)
	}
	return content
}
