package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/internal/lists"
)

// This file has the parts from which commands are put together: how they reach an agent, their common bodies, and their common flags.

// remote makes cmd a command that talks to an agent.
func (a *app) remote(cmd *cobra.Command) *cobra.Command {
	namespace := command.AddNamespace(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		if a.Client, err = api.New(a.Config); err != nil {
			return command.Usagef("WEIR_ADDR or WEIR_CACERT: %w", err)
		}
		if *namespace != "" {
			a.Client = a.Client.InNamespace(*namespace)
		}
		return nil
	}
	return cmd
}

// clusterWide is remote for a command that no namespace concerns. It still takes -n, so that an alias of `weir -n NAME` works.
func (a *app) clusterWide(cmd *cobra.Command) *cobra.Command {
	a.remote(cmd).Flag("namespace").Hidden = true
	return cmd
}

// allNamespaces is remote for a command that acts on every namespace. It refuses -n, which would seem to limit it to one.
func (a *app) allNamespaces(cmd *cobra.Command) *cobra.Command {
	return command.WithCheck(a.clusterWide(cmd), func() error {
		if cmd.Flags().Changed("namespace") {
			return fmt.Errorf("%s covers every namespace, so it takes no -n", cmd.CommandPath())
		}
		return nil
	})
}

// noun returns a command that only holds verbs.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name + " COMMAND", Short: short, DisableFlagsInUseLine: true}
	// Report a wrong verb, and not the flags after it.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.AddCommand(verbs...)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		names := strings.Join(lists.Map(verbs, (*cobra.Command).Name), ", ")
		if len(args) == 0 {
			return command.Usagef("%s needs a command: %s", name, names)
		}
		return command.Usagef("%s has no command %q, only %s", name, args[0], names)
	}
	return cmd
}

// change is a method of api.Client that changes the named object, and returns it.
type change[T any] func(*api.Client, context.Context, string, api.WriteOptions) (*T, error)

// changeEach makes cmd change each object that it names, and print a line for each. line is a format that takes the object's name.
// nameOf is for objects that an argument may name in several ways. Where it is nil, the argument is the name.
func changeEach[T any](a *app, cmd *cobra.Command, apply change[T], line string, nameOf func(T) string) *cobra.Command {
	out := a.AddOutput(cmd)
	if cmd.Args == nil {
		cmd.Args = command.Arguments(1, command.Unlimited)
	}
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		return command.Each(a.Env, cmd, names, func(name string) error {
			object, err := apply(a.Client, cmd.Context(), name, api.WriteOptions{})
			if err != nil {
				return err
			}
			if nameOf != nil {
				name = nameOf(*object)
			}
			return out.PrintOne(object, name, fmt.Sprintf(line, name))
		})
	}
	return cmd
}

// argumentOr returns a command's optional argument, or fallback.
func argumentOr(args []string, fallback string) string {
	if len(args) == 0 {
		return fallback
	}
	return args[0]
}

// workflowVerb returns a command without flags of its own that changes each workflow that it names.
func (a *app) workflowVerb(verb, short, done string, act change[api.Workflow]) *cobra.Command {
	return a.changeWorkflows(&cobra.Command{Use: verb + " WORKFLOW...", Short: short}, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := act(a.Client, ctx, name, api.WriteOptions{})
		return w, done, err
	})
}

// changeWorkflows makes cmd change each workflow that it names, and say what was done.
func (a *app) changeWorkflows(cmd *cobra.Command, act func(ctx context.Context, name string) (w *api.Workflow, done string, err error)) *cobra.Command {
	out := a.AddOutput(cmd)
	cmd.Args = command.Arguments(1, command.Unlimited)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		names, err := a.distinct(cmd.Context(), names)
		if err != nil {
			return err
		}
		return command.Each(a.Env, cmd, names, func(name string) error {
			w, done, err := act(cmd.Context(), name)
			if err != nil {
				return a.pointToArchive(cmd.Context(), cmd.Name(), name, err)
			}
			return out.PrintOne(w, w.Metadata.Name, a.doneLine(w, done))
		})
	}
	return a.remote(cmd)
}

// distinct drops repeated names, since a repeated action may do more: a second resume approves the waiting steps.
func (a *app) distinct(ctx context.Context, names []string) (once []string, err error) {
	seen := map[string]bool{}
	for _, name := range names {
		if name == api.Latest && len(names) > 1 {
			w, err := a.find(ctx, name)
			if err != nil {
				return nil, err
			}
			name = w.Metadata.Name
		}
		if !seen[name] {
			seen[name] = true
			once = append(once, name)
		}
	}
	return once, nil
}

// doneLine returns the line that says what was done to a workflow. It names the namespace if later commands would have to.
func (a *app) doneLine(w *api.Workflow, what string) string {
	line := fmt.Sprintf("workflow %s %s", w.Metadata.Name, what)
	if w.Metadata.Namespace != a.Client.Namespace() {
		line += " in namespace " + w.Metadata.Namespace
	}
	return line
}

// addSelector gives cmd the flag --node-field-selector. An empty one, as from an unset shell variable, is refused:
// it would widen the action from a step to the workflow.
func addSelector(cmd *cobra.Command, selector *string, does string) {
	cmd.Flags().Func("node-field-selector", does+" that match `SELECTOR`, as in displayName=a,phase!=Failed", func(text string) error {
		*selector = text
		if strings.TrimSpace(text) == "" {
			return errors.New("it is empty")
		}
		return nil
	})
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

func addParameters(cmd *cobra.Command, parameters *[]api.Parameter) {
	cmd.Flags().VarP((*parameterList)(parameters), "parameter", "p", "set a workflow parameter, as `NAME=VALUE` (repeatable)")
}
