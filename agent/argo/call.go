package argo

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"math"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// shared is the state that all requests to one agent share.
type shared struct {
	version string
	// throttled counts the watches that are pausing after a message.
	throttled atomic.Int64
}

// call is one request to Argo's API. Its methods record a bad parameter in Exchange.Bad and carry on, and the next ask returns that error.
type call struct {
	*wire.Exchange
	*shared
	// body is kept once hasBody is set, since a route may decode it twice.
	body    []byte
	hasBody bool
}

func ask[Request, Reply any](c *call, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	return wire.Ask(c.Exchange, method, request)
}

// write is ask for a write. It repeats a request whose outcome is unknown, which its ID makes safe, since Argo's clients would give up.
func write[Request, Reply any](c *call, method transport.Method[Request, Reply], request *Request) (*Reply, error) {
	const repeats = 2
	reply, err := ask(c, method, request)
	for try := 0; try < repeats && msg.CodeOf(err) == msg.CodeOutcomeUnknown; try++ {
		// If nobody serves the repeat, the outcome of the first try is still unknown.
		if again, failure := ask(c, method, request); msg.CodeOf(failure) != msg.CodeUnavailable {
			reply, err = again, failure
		}
	}
	return reply, err
}

func (c *call) requestID() string {
	return cmp.Or(c.Request.Header.Get("Idempotency-Key"), rand.Text())
}

// pathValue returns a variable of the route's pattern. It turns emptyPart back into the empty string.
func (c *call) pathValue(name string) string {
	if value := c.Request.PathValue(name); value != emptyPart {
		return value
	}
	return ""
}

// namespace returns the namespace of a request about one object. The servers require one even for a ClusterWorkflowTemplate.
func (c *call) namespace() string { return cmp.Or(c.pathValue("namespace"), "default") }

// listNamespace returns the namespace of a list, where none means all.
func (c *call) listNamespace() string { return cmp.Or(c.pathValue("namespace"), structs.AllNamespaces) }

func (c *call) workflowRef() structs.WorkflowRef {
	return structs.WorkflowRef{Namespace: c.namespace(), Name: c.pathValue("name")}
}

func (c *call) objectRequest(ref structs.WorkflowRef) msg.ObjectRequest {
	return msg.ObjectRequest{RequestID: c.requestID(), Namespace: ref.Namespace, Name: ref.Name, Archived: ref.Archived}
}

// number reads a parameter that is zero if absent. The argo CLI writes large ones with an exponent.
func (c *call) number(name string) int {
	n, err := strconv.ParseFloat(cmp.Or(c.Query.Get(name), "0"), 64)
	if err != nil || n < 0 || n != math.Trunc(n) || n > 1<<53 {
		c.Reject(name, "a whole number")
		return 0
	}
	return int(n)
}

// bodyOf decodes the body, which may be absent. It ignores unknown fields, since Argo's clients send more than any route needs.
func bodyOf[Body any](c *call) (body Body) {
	if !c.hasBody {
		data, err := c.JSONBody(limits.YAMLNodes)
		c.body, c.hasBody = data, true
		c.Bad = cmp.Or(c.Bad, err)
	}
	if len(c.body) == 0 {
		return body
	}
	if err := json.Unmarshal(c.body, &body); err != nil {
		c.Faultf("the body is not a JSON object of this route: %.300s", wire.JSONFault(err))
	}
	return body
}

// pairs reads a list of NAME=VALUE.
func (c *call) pairs(what string, list []string) (texts []structs.NamedText) {
	for _, pair := range list {
		name, value, found := strings.Cut(pair, "=")
		if !found {
			c.Faultf("each of the %s must be NAME=VALUE, not %.80q", what, pair)
		}
		texts = append(texts, structs.NamedText{Name: name, Text: value})
	}
	return texts
}

// codeNotImplemented is the code for features that Argo has and Weir lacks.
const codeNotImplemented msg.Code = "not_implemented"

// grpcCodes are the numbers by which the argo CLI tells errors apart.
var grpcCodes = map[msg.Code]int{
	msg.CodeInvalid: 3, msg.CodeConflict: 3, msg.CodeTooLarge: 3, msg.CodeOutcomeUnknown: 4, msg.CodeNotFound: 5,
	msg.CodeAlreadyExists: 6, msg.CodeForbidden: 7, msg.CodeOverloaded: 8, codeNotImplemented: 12,
	msg.CodeInternal: 13, msg.CodeUnavailable: 14, msg.CodeUnauthorized: 16,
}

func sendError(x *wire.Exchange, err *msg.Error) {
	status := wire.StatusOf(err.Code)
	switch err.Code {
	case msg.CodeConflict:
		status = http.StatusBadRequest
	case codeNotImplemented:
		status = http.StatusNotImplemented
	}
	message := strings.ReplaceAll(err.Message, "WEIR_TOKEN", `ARGO_TOKEN="Bearer TOKEN"`)
	if len(err.Faults) > 0 {
		message = joinFaults(err.Faults)
	}
	_ = x.Send(status, object{"code": encoded(grpcCodes[err.Code]), "message": encoded(message)}) // An error always encodes.
}

// joinFaults leaves out lines and columns, since they refer to JSON that the user never saw.
func joinFaults(faults []msg.Fault) string {
	return strings.Join(lists.Map(faults, func(f msg.Fault) string { return f.Message }), "; ")
}

func notImplemented(format string, args ...any) error {
	return msg.Errorf(codeNotImplemented, format, args...)
}

// unsupported explains why some of Argo's routes are not served.
var unsupported = []struct{ pathPart, reason string }{
	{"/sensors", "Weir has no sensors: they belong to Argo Events"},
	{"/event-sources", "Weir has no event sources: they belong to Argo Events"},
	{"/api/v1/events/", "Weir has no WorkflowEventBindings; have the sender POST to /api/v1/workflows/NAMESPACE/submit"},
	{"/api/v1/workflow-event-bindings/", "Weir has no WorkflowEventBindings"},
	{"/upload-artifacts/", "Weir takes no uploads; give the workflow the artifact's place in S3, or its URL"},
	{"/artifact-files/", "Weir serves an artifact only whole, and not the files within it"},
	{"/oauth2/", "Weir has no single sign-on; use a token"},
}

func notServed(c *call) error {
	for _, u := range unsupported {
		if strings.Contains(c.Request.URL.Path, u.pathPart) {
			return notImplemented("%s", u.reason)
		}
	}
	return notImplemented("Weir does not serve %.20s %.200s; docs/start/coming-from-argo.md lists the routes", c.Request.Method, c.Request.URL.Path)
}

// noWorkflow uses the wording of Kubernetes, which scripts look for.
func noWorkflow(name string) error {
	return msg.Errorf(msg.CodeNotFound, "workflows.argoproj.io %.300q not found", name)
}
