package http

import (
	"cmp"
	"maps"
	"net/http"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/agent/argo"
	"github.com/weirflow/weir/agent/metrics"
	"github.com/weirflow/weir/agent/ui"
	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// newHandler returns the handler of the whole port: the web UI, Argo's API and the native one.
func newHandler(c Config) http.Handler {
	if c.Metrics == nil {
		c.Metrics = metrics.New(metrics.Config{})
	}
	c.bodies = cmp.Or(c.bodies, transport.NewQuota(limits.HeldBodyBytes, "the size of the requests that are being served"))
	paths := map[string]methods{"/": nil}
	for _, section := range Sections {
		for _, r := range section.Routes {
			if paths[r.Path] == nil {
				paths[r.Path] = methods{}
			}
			paths[r.Path][r.Method] = r.serve
			if r.Method == http.MethodGet {
				paths[r.Path][http.MethodHead] = r.serve // net/http drops the body.
			}
		}
	}
	mux := http.NewServeMux()
	for pattern, m := range paths {
		mux.Handle(pattern, c.handle(m))
	}
	notFound, argoAPI := c.handle(nil), argo.New(c.Version, c.middleware)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch page, p := ui.Handler(r), r.URL.Path; {
		case page != nil:
			page.ServeHTTP(w, r)
		case argo.Serves(p):
			argoAPI.ServeHTTP(w, r)
		case !path.IsAbs(p) || path.Clean(p) != p && p != profilesPath:
			// The mux would redirect /v1/workflow//steps, which has an empty name, to the workflow called "steps".
			notFound.ServeHTTP(w, r)
		default:
			mux.ServeHTTP(w, r)
		}
	})
}

// methods are the routes of one path, by their HTTP method.
type methods map[string]func(*call) error

// handle serves one path. It picks the method itself, since the mux would not refuse a wrong one in JSON.
func (c *Config) handle(m methods) http.Handler {
	return c.middleware(func(x *wire.Exchange) error {
		r := x.Request
		if r.Method == http.MethodHead {
			// A stream that nobody reads would hold up the connection's next request.
			x.Query.Del("follow")
		}
		if serve, ok := m[r.Method]; ok {
			return serve(&call{Exchange: x, config: c})
		}
		if len(m) == 0 {
			return msg.Errorf(msg.CodeNotFound, "there is no route %.200q", r.URL.Path)
		}
		allowed := strings.Join(slices.Sorted(maps.Keys(m)), ", ")
		x.Writer.Header().Set("Allow", allowed)
		return x.Send(http.StatusMethodNotAllowed, apiError(msg.Errorf(msg.CodeInvalid, "%.200q does not take %.20s: use %s", r.URL.Path, r.Method, allowed)))
	}, sendError)
}
