package api

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
)

var (
	// ErrUnavailable means that no agent served the request, and that nothing was done.
	ErrUnavailable = errors.New("no agent answered")
	// ErrOutcomeUnknown means that a write was sent but never confirmed. It may yet have taken effect.
	ErrOutcomeUnknown = errors.New("the request may or may not have taken effect")
)

// Error is the body of every refusal.
type Error struct {
	// Status is the HTTP status.
	Status int `json:"-"`
	// Code is what programs should match on. Later versions may add more codes.
	Code    string `json:"code"`
	Message string `json:"message"`
	// Evicted is set on not_found for a workflow that a bound of the archive has removed. Message says when and why.
	Evicted bool `json:"evicted,omitempty"`
	// Faults are all the mistakes in a file that was refused.
	Faults []Fault `json:"faults,omitempty"`
}

func (e *Error) Error() string { return e.Message }

// The values of Error.Code. Later versions may add more.
const (
	CodeInvalid        = "invalid"
	CodeUnauthorized   = "unauthorized"
	CodeForbidden      = "forbidden"
	CodeNotFound       = "not_found"
	CodeAlreadyExists  = "already_exists"
	CodeConflict       = "conflict"
	CodeTooLarge       = "too_large"
	CodeOverloaded     = "overloaded"
	CodeUnavailable    = "unavailable"
	CodeOutcomeUnknown = "outcome_unknown"
	CodeInternal       = "internal"
)

// CodeOf returns the code of the *Error in err, or "" if there is none.
func CodeOf(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

// Is makes a refusal with the code CodeUnavailable or CodeOutcomeUnknown match ErrUnavailable or ErrOutcomeUnknown.
func (e *Error) Is(target error) bool {
	return e.Code == CodeUnavailable && target == ErrUnavailable || e.Code == CodeOutcomeUnknown && target == ErrOutcomeUnknown
}

// Fault is a mistake, or a warning, at a place in a file.
type Fault struct {
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	Column  int    `json:"column,omitempty"`
	Message string `json:"message"`
}

// String gives "file:line:column: message", without the parts that are unknown.
func (f Fault) String() string {
	switch {
	case f.Line > 0:
		return fmt.Sprintf("%s:%d:%d: %s", f.File, f.Line, f.Column, f.Message)
	case f.File != "":
		return f.File + ": " + f.Message
	}
	return f.Message
}

const maxErrorBytes = 16 << 20

// readError converts a response that is not a success. The response may come from a proxy, and so have any body.
func readError(response *http.Response) *Error {
	refusal := &Error{Status: response.StatusCode}
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // A body that was cut short fails to decode below.
	if err := json.Unmarshal(body, refusal); err == nil && refusal.Code != "" {
		return refusal
	}
	if response.StatusCode == http.StatusBadRequest && bytes.Contains(body, []byte("HTTPS server")) {
		refusal.Code, refusal.Message = CodeInvalid, fmt.Sprintf("%s takes only TLS: use https://%[1]s, with the cluster's CA in WEIR_CACERT", response.Request.URL.Host)
		return refusal
	}
	refusal.Message = fmt.Sprintf("%s answered %s", response.Request.URL.Host, response.Status)
	switch response.StatusCode {
	case http.StatusTooManyRequests:
		refusal.Code = CodeOverloaded
	case http.StatusServiceUnavailable:
		refusal.Code = CodeUnavailable
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		refusal.Code = CodeOutcomeUnknown
	default:
		refusal.Code = CodeInternal
	}
	return refusal
}
