package command

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

const (
	ExitDone = iota
	ExitFailed
	ExitUsage
	// ExitUnknown means that no agent answered, or that a write may or may not have happened.
	ExitUnknown
)

// usageError is a mistake in the command line.
type usageError struct{ error }

// Usagef returns an error that ends the command with ExitUsage.
func Usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// ExitError ends a command that has already said what went wrong.
type ExitError int

func (e ExitError) Error() string { return fmt.Sprintf("exit code %d", int(e)) }

// ErrFailed is the ExitError of an ordinary failure.
const ErrFailed = ExitError(ExitFailed)

// Report prints an error and returns its exit code.
func (env *Env) Report(cmd *cobra.Command, err error) int {
	if err == nil {
		return ExitDone
	}
	if code, ok := errors.AsType[ExitError](err); ok {
		return int(code)
	}
	noAnswer := errors.Is(err, api.ErrUnavailable) || errors.Is(err, api.ErrOutcomeUnknown)
	if errors.Is(err, syscall.EPIPE) && !noAnswer {
		// The reader of standard output has left, as `head` does, which needs no message.
		return ExitFailed
	}
	env.Errorf("%s", strings.TrimSpace(err.Error()))
	if _, ok := errors.AsType[usageError](err); ok {
		env.Stderr.Print(fmt.Sprintf("See `%s --help`.", cmd.CommandPath()))
		return ExitUsage
	}
	if !noAnswer {
		return ExitFailed
	}
	if errors.Is(err, syscall.ECONNREFUSED) {
		env.Stderr.Print("Start an agent with `weir agent -dev`, or point WEIR_ADDR at one. `weir run FILE` needs none.")
	}
	return ExitUnknown
}

// Each calls do for every item. It reports each failure and goes on, unless no agent answers. Its result has the highest exit code.
func Each[T any](env *Env, cmd *cobra.Command, items []T, do func(T) error) error {
	worst := ExitDone
	for _, item := range items {
		err := do(item)
		if ctx := cmd.Context(); ctx.Err() != nil {
			return ctx.Err()
		}
		worst = max(worst, env.Report(cmd, err))
		if errors.Is(err, api.ErrUnavailable) {
			break
		}
	}
	if worst == ExitDone {
		return nil
	}
	return ExitError(worst)
}

// Worse returns that one of two results of Each which has the higher exit code.
func Worse(first, second error) error {
	before, _ := errors.AsType[ExitError](first)
	after, _ := errors.AsType[ExitError](second)
	if after > before {
		return second
	}
	return cmp.Or(first, second)
}
