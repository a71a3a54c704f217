package msg

import (
	"errors"
	"fmt"
)

// Code classifies an error. Codes are sent with errors, so that no caller has to match on the message.
type Code string

const (
	CodeInvalid       Code = "invalid"
	CodeNotFound      Code = "not_found"
	CodeAlreadyExists Code = "already_exists"
	// CodeConflict means that the object's state does not allow the action.
	CodeConflict Code = "conflict"
	// CodeUnauthorized means that the request has no valid token, and CodeForbidden that it has too few rights.
	CodeUnauthorized Code = "unauthorized"
	CodeForbidden    Code = "forbidden"
	CodeTooLarge     Code = "too_large"
	// CodeOverloaded and CodeUnavailable mean that nothing was done, and that a later try may work.
	CodeOverloaded  Code = "overloaded"
	CodeUnavailable Code = "unavailable"
	// CodeOutcomeUnknown means that a write may or may not have been committed. Repeat it under the same request ID.
	CodeOutcomeUnknown Code = "outcome_unknown"
	CodeInternal       Code = "internal"
)

// Transient reports whether the same request, under the same request ID, may work later.
func (c Code) Transient() bool {
	return c == CodeUnavailable || c == CodeOverloaded || c == CodeOutcomeUnknown
}

// Error is a refusal or a failure with a code.
type Error struct {
	Code    Code
	Message string
	// Faults are the mistakes in a submitted file.
	Faults []Fault
	// Elsewhere means that nothing was done, and that another server or the next leader may serve the request.
	// Cut adds that the request was a query which was interrupted while a server was serving it.
	Elsewhere, Cut bool
	// Evicted means that what was not found has been removed by a bound of the archive. The message says when and why.
	Evicted bool `codec:",omitempty"`
	// Meta is set if the error is a query's answer about something that is absent, which callers can block on like any other.
	Meta *QueryMeta `codec:",omitempty"`
}

// Fault is a mistake, or a warning, at a place in a file.
type Fault struct {
	File    string
	Line    int
	Column  int
	Message string
}

func (e *Error) Error() string { return e.Message }

func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Elsewheref returns a refusal that tells the sender to try another server, or the next leader.
func Elsewheref(format string, args ...any) *Error {
	return &Error{Code: CodeUnavailable, Message: fmt.Sprintf(format, args...), Elsewhere: true}
}

// Cutf is Elsewheref for a query that was interrupted while it was being served.
func Cutf(format string, args ...any) *Error {
	return &Error{Code: CodeUnavailable, Message: fmt.Sprintf(format, args...), Elsewhere: true, Cut: true}
}

// IsElsewhere reports whether err is a refusal from Elsewheref or Cutf.
func IsElsewhere(err error) bool {
	coded, ok := errors.AsType[*Error](err)
	return ok && coded.Elsewhere
}

// OutcomeUnknown returns the error of a write that was interrupted.
func OutcomeUnknown(cause error) *Error {
	return Errorf(CodeOutcomeUnknown, "the write may or may not have been committed: %v", cause)
}

// CodeOf returns the code of err, or CodeInternal if it has none.
func CodeOf(err error) Code {
	if coded, ok := errors.AsType[*Error](err); ok {
		return coded.Code
	}
	return CodeInternal
}
