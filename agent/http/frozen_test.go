package http

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/internal/frozen"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/rpc/memory"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// promises are the lines of a golden file.
type promises []string

func (p *promises) add(words ...any) { *p = append(*p, strings.TrimSpace(fmt.Sprintln(words...))) }

// shape spells the type of a schema. An object that has a name goes by that.
func shape(schema *openapi3.SchemaRef) string {
	s := schema.Value
	switch {
	case schema.Ref != "":
		return strings.TrimPrefix(schema.Ref, "#/components/schemas/")
	case len(s.AllOf)+len(s.OneOf) > 0:
		return strings.Join(lists.Map(slices.Concat(s.AllOf, s.OneOf), shape), "|")
	case s.Items != nil:
		return "[]" + shape(s.Items)
	case s.AdditionalProperties.Schema != nil:
		return "map[]" + shape(s.AdditionalProperties.Schema)
	}
	return strings.TrimSuffix(strings.Join(s.Type.Slice(), "")+":"+s.Format, ":")
}

func (p *promises) addOperation(route string, op *openapi3.Operation) {
	p.add("route", route, "id", op.OperationID)
	for _, parameter := range op.Parameters {
		p.add("route", route, parameter.Value.In, parameter.Value.Name, shape(parameter.Value.Schema))
	}
	if op.RequestBody != nil {
		for media, body := range op.RequestBody.Value.Content {
			p.add("route", route, "takes", media, shape(body.Schema))
		}
	}
	reply := op.Responses.Status(http.StatusOK).Value
	for media, body := range reply.Content {
		p.add("route", route, "gives", media, shape(body.Schema))
	}
	for header := range reply.Headers {
		p.add("route", route, "gives", header)
	}
}

func (p *promises) addSchema(name string, schema *openapi3.Schema) {
	for _, value := range schema.Enum {
		p.add("value", name, value)
	}
	for key, value := range schema.Properties {
		p.add("key", name+"."+key, shape(value))
		// A request may come to need less, but a reply must not come to give less.
		if slices.Contains(schema.Required, key) && !strings.HasSuffix(name, "Options") {
			p.add("key", name+"."+key, "always present")
		}
	}
}

func TestFrozenRoutes(t *testing.T) {
	var p promises
	for _, r := range routes() {
		p.add("route", r.line("{name}"))
		p.add("route", r.line("{name}"), "needs", r.Needs)
	}
	document := served(newSite(t))
	for path, item := range document.Paths.Map() {
		for method, op := range item.Operations() {
			p.addOperation(method+" "+path, op)
		}
	}
	for name, schema := range document.Components.Schemas {
		p.addSchema(name, schema.Value)
	}
	for _, refusal := range document.Components.Responses {
		for _, code := range regexp.MustCompile("`(\\w+)`: ").FindAllStringSubmatch(*refusal.Value.Description, -1) {
			p.add("error", code[1], wire.StatusOf(msg.Code(code[1])))
		}
	}
	frozen.Check(t, "testdata/routes.golden", p)
}

type idleNode struct{}

func (idleNode) Health() error { return nil }

func (idleNode) Problems() []structs.NodeProblem { return nil }
func (idleNode) Running() int                    { return 0 }

func (idleNode) DiskUsage() (*msg.DiskUsage, error) { return &msg.DiskUsage{}, nil }

func TestFrozenMetrics(t *testing.T) {
	s := emptySite(t)
	s.config.Metrics = metrics.New(metrics.Config{Expires: time.Now(), Health: s.Health, Server: s.Metrics(), Node: idleNode{}, Memory: memory.NewBudget(1 << 30)})
	// Some series exist only once there is a lock with a waiter, and a request.
	servertest.Call(s.Cluster, transport.LockSet, msg.LimitRequest{ObjectRequest: servertest.Object("pool"), Limit: 1})
	s.do("POST /v1/workflows", servertest.Locking("name: w", 2))
	scrape := s.do("GET /metrics", "").Body.String()

	var p promises
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (weir_\w+) (\w+)`).FindAllStringSubmatch(scrape, -1) {
		p.add(match[1], match[2])
	}
	for _, series := range regexp.MustCompile(`(?m)^(weir_\w+)\{(.*)\}`).FindAllStringSubmatch(scrape, -1) {
		for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(series[2], -1) {
			if label[1] != "le" {
				p.add(series[1], "label", label[1])
			}
		}
	}
	frozen.Check(t, "testdata/metrics.golden", p)
}
