package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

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

func (*parameterList) Type() string { return "parameter" }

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

// action is a method of api.Client that acts on a named workflow.
type action func(*api.Client, context.Context, string, api.WriteOptions) (*api.Workflow, error)

func (a *app) actionCommand(verb, short, done string, act action) *cobra.Command {
	return a.acts(&cobra.Command{Use: verb + " WORKFLOW...", Short: short}, func(ctx context.Context, name string) (*api.Workflow, string, error) {
		w, err := act(a.client, ctx, name, api.WriteOptions{})
		return w, done, err
	})
}

// acts makes cmd do something to each workflow that it names, and say what was done.
func (a *app) acts(cmd *cobra.Command, act func(ctx context.Context, name string) (w *api.Workflow, done string, err error)) *cobra.Command {
	out := a.printer(cmd)
	cmd.Args = arguments(1, unlimited)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		names, err := a.distinct(cmd.Context(), names)
		if err != nil {
			return err
		}
		return each(a, cmd, names, func(name string) error {
			w, done, err := act(cmd.Context(), name)
			if err != nil {
				return a.pointToArchive(cmd.Context(), name, err)
			}
			return out.printOne(w, w.Metadata.Name, a.did(w, done))
		})
	}
	return a.remote(cmd)
}

// distinct names each workflow once. An action that is repeated may do more: a second resume approves the waiting steps.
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
			seen[name], once = true, append(once, name)
		}
	}
	return once, nil
}

// remote makes cmd a command that talks to an agent.
func (a *app) remote(cmd *cobra.Command) *cobra.Command {
	namespace := addNamespace(cmd)
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		a.client, err = api.New(a.config)
		if err != nil {
			return usagef("WEIR_ADDR or WEIR_CACERT: %w", err)
		}
		if *namespace != "" {
			a.client = a.client.InNamespace(*namespace)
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

// allNamespaces is remote for a command that acts on every namespace, where -n would promise a bound that does not hold.
func (a *app) allNamespaces(cmd *cobra.Command) *cobra.Command {
	return checked(a.clusterWide(cmd), func() error {
		if cmd.Flags().Changed("namespace") {
			return fmt.Errorf("%s covers every namespace, so it takes no -n", cmd.CommandPath())
		}
		return nil
	})
}

// noun returns a command that only holds verbs.
func noun(name, short string, verbs ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{Use: name + " COMMAND", Short: short, DisableFlagsInUseLine: true}
	// A wrong verb matters more than the flags after it.
	cmd.FParseErrWhitelist.UnknownFlags = true
	cmd.AddCommand(verbs...)
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		names := make([]string, len(verbs))
		for i, verb := range verbs {
			names[i] = verb.Name()
		}
		if len(args) == 0 {
			return usagef("%s needs a command: %s", name, strings.Join(names, ", "))
		}
		return usagef("%s has no command %q, only %s", name, args[0], strings.Join(names, ", "))
	}
	return cmd
}

// did says what was done to a workflow, with its namespace if later commands would have to name it.
func (a *app) did(w *api.Workflow, what string) string {
	line := fmt.Sprintf("workflow %s %s", w.Metadata.Name, what)
	if w.Metadata.Namespace != a.client.Namespace() {
		line += " in namespace " + w.Metadata.Namespace
	}
	return line
}
