package http

import (
	"cmp"
	"errors"
	"net/http"
	"net/url"
	"runtime/debug"

	"github.com/weirflow/weir/agent/wire"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// front is the wire.Front of every route.
func (c *Config) front(serve func(*wire.Exchange) error, refuse func(*wire.Exchange, *msg.Error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		r = r.WithContext(transport.WithOrigin(r.Context(), transport.Origin{User: c.userOf(r)}))
		x := &wire.Exchange{Writer: w, Request: r, Servers: c.Servers, Logger: c.Logger, Bodies: c.bodies}
		defer x.Finish()
		defer c.record(x)
		var err error
		x.Query, err = url.ParseQuery(r.URL.RawQuery)
		if err != nil {
			x.Faultf("the query cannot be read: %v", err)
		}
		defer func() {
			cause := recover()
			if err, _ := cause.(error); errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
			if cause != nil {
				c.Logger.Error("a request panicked", "stack", string(debug.Stack()))
				refuse(x, x.Classify(msg.Errorf(msg.CodeInternal, "%v", cause)))
			}
		}()
		err = cmp.Or(turnAway(w, r), c.guard(r))
		if err == nil {
			err = serve(x)
		}
		if err != nil {
			refuse(x, x.Classify(err))
		}
	})
}
