// Package panics turns a panic into an error, so that a bug which one task's data sets off ends that task and no other.
// A panic can be caught only on its own goroutine, so each goroutine that works for a task must use it.
package panics

import (
	"fmt"
	"runtime/debug"

	"github.com/hashicorp/go-hclog"
)

// Error is a panic that was caught.
type Error struct{ cause string }

func (e *Error) Error() string { return "Weir has a bug, and panicked: " + e.cause }

// Recover must be deferred. It sets *err to an *Error if the function panics.
// It logs the stack but not the panic's value, which may quote a secret and is not masked yet.
func Recover(err *error) {
	if cause := recover(); cause != nil {
		hclog.Default().Error("caught a panic", "stack", string(debug.Stack()))
		*err = &Error{fmt.Sprint(cause)}
	}
}

// Catch returns the error of work, or an *Error if it panics.
func Catch(work func() error) (err error) {
	defer Recover(&err)
	return work()
}
