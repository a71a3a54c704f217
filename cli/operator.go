package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/lists"
)

func (a *app) operatorCommand() *cobra.Command {
	return noun("operator", "Look inside the cluster, back it up and repair it",
		a.operatorAPI(), a.operatorCheck(), a.raftCommand(), a.snapshotCommand(), a.schedulerCommand())
}

func (a *app) operatorAPI() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "api PATH",
		Short:   "Send a request to the HTTP API and print the answer",
		Long:    "Send a request to the HTTP API and print the answer. Any answer is final: the request is not repeated.",
		Example: "  weir operator api -verbose '/v1/workflows?index=12&wait=1m'\n  weir operator api -d @examples/hello.yaml /v1/workflows",
		Args:    command.Arguments(1, 1),
	}
	flags := cmd.Flags()
	method := flags.StringP("method", "X", "", "the HTTP `METHOD` (default GET, or POST with --data)")
	data := flags.StringP("data", "d", "", "the `BODY`, or @FILE, or @- for standard input")
	headers := flags.StringArrayP("header", "H", nil, "add a header, as `'NAME: VALUE'` (repeatable)")
	verbose := flags.BoolP("verbose", "v", false, "print the status and the headers to standard error")

	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		if !strings.HasPrefix(args[0], "/") {
			return command.Usagef("%q is not a path, such as /v1/workflows; WEIR_ADDR chooses the agent", args[0])
		}
		header := http.Header{}
		for _, line := range *headers {
			name, value, ok := strings.Cut(line, ":")
			if !ok || name == "" {
				return command.Usagef("--header wants 'NAME: VALUE', not %q", line)
			}
			header.Add(name, strings.TrimSpace(value))
		}
		body := []byte(*data)
		implied := http.MethodGet
		if flags.Changed("data") {
			implied = http.MethodPost
		}
		if path, ok := strings.CutPrefix(*data, "@"); ok {
			if body, err = files.ReadFile(a.Env, path); err != nil {
				return fmt.Errorf("%s: %w", path, err)
			}
		}
		response, err := a.Client.Do(cmd.Context(), strings.ToUpper(cmp.Or(*method, implied)), args[0], header, body)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		return a.printResponse(response, *verbose)
	}
	return a.remote(cmd)
}

// printResponse prints an answer's body, and turns its status into an exit code.
func (a *app) printResponse(response *http.Response, verbose bool) error {
	if verbose {
		a.Stderr.Print(response.Proto + " " + response.Status)
		for _, name := range slices.Sorted(maps.Keys(response.Header)) {
			a.Stderr.Print(name + ": " + strings.Join(response.Header[name], ", "))
		}
	}
	if _, err := io.Copy(a.Stdout, response.Body); err != nil {
		return fmt.Errorf("%w in full: %w", api.ErrUnavailable, err)
	}
	switch {
	case response.StatusCode/100 == 2:
		return nil
	case response.StatusCode >= http.StatusBadGateway && response.StatusCode <= http.StatusGatewayTimeout:
		return command.ExitError(command.ExitUnknown)
	default:
		return command.ErrFailed
	}
}

func (a *app) operatorCheck() *cobra.Command {
	cmd := &cobra.Command{Use: "check", Short: "Test the invariants on live state, and exit 1 on a breach", Args: command.Arguments(0, 0)}
	out, stale := a.AddOutput(cmd), addStale(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		result, _, err := a.Client.Check(cmd.Context(), api.Query{Stale: *stale})
		if err != nil {
			return err
		}
		scope := fmt.Sprintf("%s and %s at index %d", render.Count(result.Workflows, "workflow"), render.Count(result.Steps, "step"), result.Index)
		err = out.Print(result, result.Breaches, func() []string {
			if len(result.Breaches) > 0 {
				return lists.Map(result.Breaches, render.OneLine)
			}
			return []string{a.Stdout.Style().Paint(render.Green, "✔") + " the invariants hold for " + scope}
		})
		if err == nil && len(result.Breaches) > 0 {
			return fmt.Errorf("the invariants do not hold for %s: %s", scope, result.Breaches[0])
		}
		return err
	}
	return a.clusterWide(cmd)
}

func addStale(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("stale", false, "let the server that is asked answer from what it has, even without a leader")
}

func (a *app) schedulerCommand() *cobra.Command {
	read := func(client *api.Client, ctx context.Context, _ api.WriteOptions) (*api.Scheduler, error) {
		scheduler, _, err := client.Scheduler(ctx, api.Query{})
		return scheduler, err
	}
	return noun("scheduler", "Pause and resume scheduling",
		a.schedulerVerb("status", "Say whether scheduling is paused", read),
		a.schedulerVerb("pause", "Start no task and fire no timer; running tasks go on", (*api.Client).PauseScheduler),
		a.schedulerVerb("resume", "End a pause, such as that after a restore", (*api.Client).ResumeScheduler))
}

func (a *app) schedulerVerb(name, short string, call func(*api.Client, context.Context, api.WriteOptions) (*api.Scheduler, error)) *cobra.Command {
	cmd := &cobra.Command{Use: name, Short: short, Args: command.Arguments(0, 0)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		scheduler, err := call(a.Client, cmd.Context(), api.WriteOptions{})
		if err != nil {
			return err
		}
		word := "running"
		if scheduler.Paused {
			word = "paused"
		}
		return out.PrintOne(scheduler, word, "scheduling is "+word)
	}
	return a.clusterWide(cmd)
}
