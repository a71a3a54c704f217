package command

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/lists"
)

// WithCheck adds a check of how a command's flags go together. Its error counts as wrong usage.
func WithCheck(cmd *cobra.Command, check func() error) *cobra.Command {
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error { return check() })
	return cmd
}

// AddNamespace gives cmd the flag -n.
func AddNamespace(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("namespace", "n", "", "work in this `NAMESPACE` (default $WEIR_NAMESPACE, or \"default\")")
}

// OneOf returns the value of a flag that takes one of a few words, in any case.
func OneOf[T ~string](value *T, words ...T) pflag.Value { return &choice[T]{value, words} }

type choice[T ~string] struct {
	value *T
	words []T
}

func (c *choice[T]) String() string { return string(*c.value) }
func (*choice[T]) Type() string     { return "word" }

func (c *choice[T]) Set(text string) error {
	at := slices.IndexFunc(c.words, func(word T) bool { return strings.EqualFold(string(word), text) })
	if at < 0 {
		words, last := c.Choices(), len(c.words)-1
		return fmt.Errorf("the choices are %s and %s", strings.Join(words[:last], ", "), words[last])
	}
	*c.value = c.words[at]
	return nil
}

// Choices lists the words, for completion.
func (c *choice[T]) Choices() []string {
	return lists.Map(c.words, func(word T) string { return string(word) })
}

// Unlimited is the maximum for a command that takes any number of arguments.
const Unlimited = -1

// Arguments checks the number of a command's arguments, and that none is empty, as an unset shell variable would be.
func Arguments(minimum, maximum int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < minimum:
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		case maximum != Unlimited && len(args) > maximum:
			return fmt.Errorf("unexpected argument %q: %s", args[maximum], cmd.UseLine())
		case slices.Contains(args, ""):
			return fmt.Errorf("an argument is empty: %s", cmd.UseLine())
		}
		return nil
	}
}

// The phases that flags take for a workflow.
var (
	UnfinishedPhases = []api.Phase{api.Pending, api.Running}
	FinishedPhases   = []api.Phase{api.Succeeded, api.Failed, api.Errored}
)
