package eval

import (
	"cmp"
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
)

const defaultHTTPTimeout = 30 * time.Second

// request renders an http template. Unless withSecrets is set, it leaves out the headers that come from Secrets.
func (f *fields) request(withSecrets bool) *structs.HTTPRequest {
	source := f.Template(f.body).HTTP
	request := &structs.HTTPRequest{
		Method: cmp.Or(f.text("method", source.Method), "GET"), URL: f.text("url", source.URL), Body: []byte(f.text("body", source.Body)),
		Timeout: defaultHTTPTimeout, SkipVerify: source.InsecureSkipVerify,
	}
	if source.BodyFrom != nil {
		request.Body = source.BodyFrom.Bytes
	}
	if seconds := source.TimeoutSeconds; seconds != nil && *seconds > 0 {
		request.Timeout = Seconds(*seconds)
	}
	for _, h := range source.Headers {
		header := rendered(f, "headers", h.Header)
		if h.ValueFrom != nil && h.ValueFrom.SecretKeyRef != nil {
			_, value, err := f.objectEntry(spec.KindSecret, h.ValueFrom.SecretKeyRef)
			if !withSecrets || isOptionalAndAbsent(err, h.ValueFrom.SecretKeyRef.Optional) {
				continue
			}
			f.fail("header "+header.Name, err)
			header.Value = value
			f.secrets = append(f.secrets, value)
		}
		request.Headers = append(request.Headers, header)
	}
	return request
}

// conditionPrelude builds the request and the response that a successCondition sees, since variables can only be strings.
const conditionPrelude = `let request = {method: http.method, url: http.url, body: http.sent, headers: fromJSON(http.sentHeaders)}; ` +
	`let response = {statusCode: int(http.status), body: http.body, headers: fromJSON(http.headers)}; `

// Rejection returns why the response to a step's request is a failure, or "".
func (c *Context) Rejection(s *structs.Step, end *structs.TaskEnd) (string, error) {
	f := fields{scope: c.bodyScope(s)}
	response, body := end.Response, end.Result
	condition := strings.TrimSpace(f.text("successCondition", c.Template(s).HTTP.SuccessCondition))
	if condition == "" {
		if response.Status/100 == 2 {
			return "", f.err
		}
		return fmt.Sprintf("received non-2xx response code: %d", response.Status), f.err
	}
	if flaw := end.ResultFlaw(); flaw != 0 {
		if readsBody(condition) {
			return "", fmt.Errorf("successCondition: %w", flawError("the response's body", flaw))
		}
		body = ""
	}
	// An expression's error may quote a value, so it sees no secret.
	request := f.request(false)
	sent, received := textproto.MIMEHeader{}, map[string][]string{}
	for _, h := range request.Headers {
		sent.Add(h.Name, h.Value)
	}
	if response.Headers != nil {
		received = response.Headers
	}
	holds, err := c.Lang.Condition(conditionPrelude+condition, lang.Vars{
		"http.method": request.Method, "http.url": request.URL, "http.sent": string(request.Body), "http.sentHeaders": lang.Marshal(sent),
		"http.status": strconv.Itoa(response.Status), "http.body": body, "http.headers": lang.Marshal(received),
	})
	f.fail("successCondition", cmp.Or(errors.Unwrap(err), err)) // The outer error would quote the prelude.
	if holds {
		return "", f.err
	}
	return fmt.Sprintf("successCondition '%s' evaluated false", condition), f.err
}

// readsBody reports whether a successCondition may look at the response's body.
func readsBody(condition string) bool {
	references, _ := lang.ExpressionReferences(condition) // Evaluating it reports the error.
	return slices.ContainsFunc(references, func(r lang.Reference) bool {
		_, field, _ := strings.Cut(r.Name, ".")
		return !strings.HasPrefix(r.Name, "request") && (field == "" || strings.HasPrefix(field, "body"))
	})
}
