package http

import (
	"reflect"
	"slices"
	"strings"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// Section is a group of routes, which the OpenAPI document lists under Tag. NameMeaning explains the {name} in their paths.
type Section struct {
	Tag, NameMeaning string
	Routes           []Route
}

// Sections is the whole API. The mux, the OpenAPI document and the tests of all routes follow from it.
var Sections = []Section{
	{"Agent", "", agentRoutes},
	{"Workflows", "The workflow's name, or `@latest` for the newest of the namespace.", slices.Concat(workflowRoutes, actionRoutes, stepRoutes)},
	{"Archive", "The workflow's UID, or a name for the newest archived workflow that had it.", archiveRoutes},
	{"Locks", "The lock's full name, or as much of its end as is unique. Its slashes may be escaped or not.", lockRoutes},
	{"Nomad jobs", "The job's name.", jobRoutes},
	{"Objects", "The object's name.", objectRoutes},
	{"Keyed artifacts", "The artifact's key. Its slashes may be escaped or not.", keyRoutes},
	{"Nodes", "The node's name, its ID or the beginning of that.", slices.Concat(nodeRoutes, imageRoutes)},
	{"Operator", "The server's name, ID or RPC address.", operatorRoutes},
	{"Tokens", "The token's name.", tokenRoutes},
}

// Route declares one method on one path.
type Route struct {
	Method, Path string
	// ID names the operation in generated clients, and so never changes.
	ID    string
	Needs Access
	Handler
	Summary, Details string
	// Query lists the route's own parameters. Those of namespaces, pages and blocking queries follow from the other fields.
	Query []Parameter
	// Stateless is set if the route is not about the stored state. Such a read does not block, and such a write ignores Idempotency-Key.
	Stateless bool
}

// route declares "METHOD /path". The first sentence of description is the summary.
func route(pattern, id string, needs Access, handler Handler, description string, query ...Parameter) Route {
	method, path, _ := strings.Cut(pattern, " ")
	summary, details, _ := strings.Cut(description, ". ")
	return Route{Method: method, Path: path, ID: id, Needs: needs, Handler: handler, Summary: summary, Details: details, Query: query}
}

func (r Route) stateless() Route {
	r.Stateless = true
	return r
}

// Access says in words what a route's caller needs. It enforces nothing: the rules in package rpc do that, and a test compares the two.
type Access string

const (
	NeedsNothing  Access = "no token"
	NeedsAnyRead  Access = "the right `read` in some namespace"
	NeedsRead     Access = "the right `read` in the namespace"
	NeedsSubmit   Access = "the right `submit` in the namespace"
	NeedsAdmin    Access = "the right `admin` in the namespace"
	NeedsReadAll  Access = "the right `read` on `*`"
	NeedsOperator Access = "the right `admin` on `*`"
	NeedsMetrics  Access = "the right `metrics` on `*`"
)

// Parameter describes a parameter of the query. Schema is its JSON schema, in JSON.
type Parameter struct {
	Name, Schema, Description string
	Required                  bool
}

// The usual schemas of parameters.
const (
	anyText      = `{"type": "string"}`
	wholeNumber  = `{"type": "integer", "minimum": 0}`
	offByDefault = `{"type": "boolean", "default": false}`
	onByDefault  = `{"type": "boolean", "default": true}`
)

func param(name, schema, description string) Parameter {
	return Parameter{Name: name, Schema: schema, Description: description}
}

var staleParam = param("stale", offByDefault, "Lets any server answer from what it has, even without a leader.")

// Handler serves a route, and describes its bodies for the OpenAPI document. The constructors below take their types from a function's signature.
type Handler struct {
	Body, Reply Payload
	// serve either replies, or returns the error to reply with.
	serve func(*call) error
}

// Payload describes a body. With no Types it is opaque bytes, and with several it is any one of them.
type Payload struct {
	Media []string
	Types []reflect.Type
	Paged bool
}

func jsonOf[T any]() Payload {
	return Payload{Media: []string{"application/json"}, Types: []reflect.Type{reflect.TypeFor[T]()}}
}

// replies makes a handler that sends what serve returns, as JSON.
func replies[T any](serve func(*call) (T, error)) Handler {
	return Handler{Reply: jsonOf[T](), serve: func(c *call) error { return c.Reply(serve(c)) }}
}

// noOptions are the options of a route that refuses a body with any field.
type noOptions = struct{}

// withOptions is replies for a route that takes a JSON object of options.
func withOptions[Options, T any](serve func(*call, Options) (T, error)) Handler {
	h := replies(func(c *call) (T, error) { return serve(c, optionsOf[Options](c)) })
	if reflect.TypeFor[Options]() != reflect.TypeFor[noOptions]() {
		h.Body = jsonOf[Options]()
	}
	return h
}

// withFile is replies for a route whose body is a file of one of some media types. serve reads it.
func withFile[T any](serve func(*call) (T, error), media ...string) Handler {
	h := replies(serve)
	h.Body.Media = media
	return h
}

// pages is replies for a page of a list.
func pages[T any](serve func(*call) ([]T, error)) Handler {
	h := replies(serve)
	h.Reply.Paged = true
	return h
}

// streams makes a handler of a function that writes the reply itself. If that is lines of JSON, types lists what a line may be.
func streams(serve func(*call) error, media string, types ...reflect.Type) Handler {
	return Handler{Reply: Payload{Media: []string{media}, Types: types}, serve: serve}
}

// listOf serves a list that has no parameters of its own.
func listOf[Item, T any](method transport.Method[msg.ListRequest, msg.Page[Item]], convert func(Item) T) Handler {
	return pages(func(c *call) ([]T, error) { return askPage(c, method, c.listRequest(), convert) })
}

// writeNamed serves a write that only names an object.
func writeNamed[Reply, T any](method transport.Method[msg.ObjectRequest, Reply], convert func(*Reply) T) Handler {
	return replies(func(c *call) (T, error) { return askAs(c, method, c.objectRequest(), convert) })
}
