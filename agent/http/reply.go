package http

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

var statuses = map[structs.Code]int{
	structs.CodeInvalid:        http.StatusBadRequest,
	structs.CodeUnauthorized:   http.StatusUnauthorized,
	structs.CodeForbidden:      http.StatusForbidden,
	structs.CodeNotFound:       http.StatusNotFound,
	structs.CodeAlreadyExists:  http.StatusConflict,
	structs.CodeConflict:       http.StatusConflict,
	structs.CodeTooLarge:       http.StatusRequestEntityTooLarge,
	structs.CodeOverloaded:     http.StatusTooManyRequests,
	structs.CodeUnavailable:    http.StatusServiceUnavailable,
	structs.CodeOutcomeUnknown: http.StatusGatewayTimeout,
}

// newEncoder leaves <, > and & as they are, since commands are full of them and no reply is ever read as HTML.
func newEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	return encoder
}

func (c *call) reply(body any) error { return c.send(http.StatusOK, body) }

// send fails only if it has sent nothing.
func (c *call) send(status int, body any) error {
	var text bytes.Buffer
	if err := newEncoder(&text).Encode(body); err != nil {
		return err
	}
	c.writer.Header().Set("Content-Type", "application/json")
	c.writer.Header().Set("Content-Length", strconv.Itoa(text.Len()))
	// From here on a failure means that the caller has gone, and there is nobody to tell.
	_ = http.NewResponseController(c.writer).SetWriteDeadline(time.Now().Add(writeTimeout))
	c.status = status
	c.writer.WriteHeader(status)
	_, _ = text.WriteTo(c.writer)
	return nil
}

func (c *call) setMeta(meta structs.QueryMeta) { c.setMetaAs("X-Weir-", meta) }

func (c *call) setMetaAs(prefix string, meta structs.QueryMeta) {
	header := c.writer.Header()
	// These are set as documented, which is not how Header.Set would spell them.
	header[prefix+"Index"] = []string{strconv.FormatUint(uint64(meta.Index), 10)}
	header[prefix+"KnownLeader"] = []string{strconv.FormatBool(meta.KnownLeader)}
	header[prefix+"LastContact"] = []string{strconv.FormatInt(meta.LastContact.Milliseconds(), 10)}
}

// relay calls a method, and replies with what shape makes of its answer.
func relay[Request, Reply, Shaped any](c *call, method transport.Method[Request, Reply], request *Request, shape func(*Reply) Shaped) error {
	reply, err := ask(c, method, request)
	if err != nil {
		return err
	}
	return c.reply(shape(reply))
}

// listOf serves a list that has no options of its own.
func listOf[Item, Shaped any](method transport.Method[structs.ListRequest, structs.Page[Item]], shape func(Item) Shaped) func(*call) error {
	return func(c *call) error {
		page, err := ask(c, method, c.listRequest())
		if err != nil {
			return err
		}
		return replyPage(c, page, shape)
	}
}

func replyPage[Item, Shaped any](c *call, page *structs.Page[Item], shape func(Item) Shaped) error {
	c.setMeta(page.QueryMeta)
	if page.Next != "" {
		c.writer.Header().Set("X-Weir-Next", page.Next)
	}
	return c.reply(shapeAll(page.Items, shape))
}

// shapeAll never returns nil, which JSON would spell null.
func shapeAll[Item, Shaped any](items []Item, shape func(Item) Shaped) []Shaped {
	shaped := make([]Shaped, len(items))
	for i, item := range items {
		shaped[i] = shape(item)
	}
	return shaped
}

func (c *call) notFound(kind string) error {
	if c.archived {
		kind = "archived " + kind
	}
	return structs.Errorf(structs.CodeNotFound, "%s %.300s not found in namespace %s", kind, c.name(), c.namespace())
}

func (c *call) refuse(err error) {
	coded := c.classify(err)
	switch coded.Code {
	case structs.CodeOverloaded:
		c.writer.Header().Set("Retry-After", "1")
	case structs.CodeUnauthorized:
		c.writer.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = c.send(cmp.Or(statuses[coded.Code], http.StatusInternalServerError), apiError(coded)) // An error always encodes.
}

// classify gives any error a code, and logs those that are Weir's own fault.
func (c *call) classify(err error) *structs.Error {
	coded, ok := errors.AsType[*structs.Error](err)
	if !ok && c.context().Err() != nil {
		return structs.Errorf(structs.CodeUnavailable, "%v", context.Cause(c.context()))
	}
	if !ok {
		coded = structs.Errorf(structs.CodeInternal, "%v", err)
	}
	if coded.Code == structs.CodeInternal {
		c.Logger.Error("a request failed", "method", c.request.Method, "path", c.request.URL.Path, "error", err)
	}
	return coded
}

func apiError(err *structs.Error) *api.Error {
	return &api.Error{Code: string(err.Code), Message: err.Message, Faults: apiFaults(err.Faults)}
}

func apiFaults(faults []structs.Fault) []api.Fault {
	return shapeAll(faults, func(f structs.Fault) api.Fault { return api.Fault(f) })
}
