package cli

import (
	"errors"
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

// addSelector gives cmd the flag --node-field-selector. An empty one, as from an unset shell variable, is refused:
// it would widen the action from a step to the workflow.
func addSelector(cmd *cobra.Command, does string) *string {
	selector := new(string)
	cmd.Flags().Func("node-field-selector", does+" that match `SELECTOR`, as in displayName=a,phase!=Failed", func(text string) error {
		*selector = text
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty")
		}
		return nil
	})
	return selector
}

// parameterList is a repeatable flag of NAME=VALUE. The last value of a name wins.
type parameterList []api.Parameter

func (*parameterList) String() string { return "" }
func (*parameterList) Type() string   { return "parameter" }

func (l *parameterList) Set(pair string) error {
	name, value, ok := strings.Cut(pair, "=")
	if !ok || name == "" {
		return errors.New("it is not NAME=VALUE")
	}
	*l = slices.DeleteFunc(*l, func(p api.Parameter) bool { return p.Name == name })
	*l = append(*l, api.Parameter{Name: name, Value: value})
	return nil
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
