package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

const (
	exitDone = iota
	exitFailed
	exitUsage
	exitUnknown
)

// usageError is a mistake in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitError ends a command that has already said what went wrong.
type exitError int

func (e exitError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

const errFailed = exitError(exitFailed)

// report prints an error and returns its exit code.
func (a *app) report(cmd *cobra.Command, err error) int {
	if err == nil {
		return exitDone
	}
	if code, ok := errors.AsType[exitError](err); ok {
		return int(code)
	}
	unserved := errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrOutcomeUnknown)
	if errors.Is(err, syscall.EPIPE) && !unserved {
		// The reader has all that it wanted.
		return exitFailed
	}
	a.say(render.Red, "error", "%s", strings.TrimSpace(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		a.stderr.print(fmt.Sprintf("See `%s --help`.", cmd.CommandPath()))
		return exitUsage
	}
	if !unserved {
		return exitFailed
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		a.stderr.print("Start an agent with `weir agent -dev`, or point WEIR_ADDR at one. `weir run FILE` needs none.")
	}
	return exitUnknown
}

// each does something for every item, going on after a failure, and ends with the gravest exit code.
func each[T any](a *app, cmd *cobra.Command, items []T, do func(T) error) error {
	worst := exitDone
	for _, item := range items {
		err := do(item)
		if ctx := cmd.Context(); ctx.Err() != nil {
			return ctx.Err()
		}
		worst = max(worst, a.report(cmd, err))
		if errors.Is(err, api.ErrUnavailable) {
			break
		}
	}
	if worst == exitDone {
		return nil
	}
	return exitError(worst)
}

// graver combines the results of two calls of each.
func graver(first, second error) error {
	before, _ := errors.AsType[exitError](first)
	after, _ := errors.AsType[exitError](second)
	if after > before {
		return second
	}
	return cmp.Or(first, second)
}
