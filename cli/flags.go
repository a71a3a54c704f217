package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirflow/weir/api"
)

// checked adds a test of how a command's flags go together. Its error is one of usage.
func checked(cmd *cobra.Command, check func() error) *cobra.Command {
	cmd.Args = cobra.MatchAll(cmd.Args, func(*cobra.Command, []string) error { return check() })
	return cmd
}

func addNamespace(cmd *cobra.Command) *string {
	return cmd.Flags().StringP("namespace", "n", "", "work in this `NAMESPACE` (default $WEIR_NAMESPACE, or \"default\")")
}

// oneOf is a flag that takes one of a few words, in any case.
func oneOf[T ~string](value *T, words ...T) pflag.Value { return &choice[T]{value, words} }

type choice[T ~string] struct {
	value *T
	words []T
}

func (c *choice[T]) String() string { return string(*c.value) }
func (*choice[T]) Type() string     { return "word" }

func (c *choice[T]) Set(text string) error {
	at := slices.IndexFunc(c.words, func(word T) bool { return strings.EqualFold(string(word), text) })
	if at < 0 {
		words, last := c.choices(), len(c.words)-1
		return fmt.Errorf("the choices are %s and %s", strings.Join(words[:last], ", "), words[last])
	}
	*c.value = c.words[at]
	return nil
}

func (c *choice[T]) choices() []string {
	return mapped(c.words, func(word T) string { return string(word) })
}

// unlimited is the most arguments of a command that takes a list.
const unlimited = -1

// arguments checks the number of a command's arguments, and that none is empty, as an unset shell variable would be.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		switch {
		case len(args) < least:
			return fmt.Errorf("an argument is missing: %s", cmd.UseLine())
		case most != unlimited && len(args) > most:
			return fmt.Errorf("unexpected argument %q: %s", args[most], cmd.UseLine())
		case slices.Contains(args, ""):
			return fmt.Errorf("an argument is empty: %s", cmd.UseLine())
		}
		return nil
	}
}

var (
	unfinishedPhases = []api.Phase{api.Pending, api.Running}
	finishedPhases   = []api.Phase{api.Succeeded, api.Failed, api.Errored}
)
