package cli

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/structs/limits"
)

func (a *app) listCommand(archived bool) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List workflows, newest first", Args: command.Arguments(0, 0)}
	cmd.Example = "  weir list --status Failed,Error --since 24h\n  weir list --template cron/nightly --limit 10"
	out, flags := a.AddOutput(cmd), cmd.Flags()
	options := api.WorkflowListOptions{Archived: archived}
	all := addAllNamespaces(cmd)
	statuses := flags.StringSlice("status", nil, "keep these `PHASES`: Pending, Running, Succeeded, Failed, Error")
	var running, completed bool
	things, draw := "archived workflows", render.Style.Archive
	if !archived {
		things, draw = "workflows", render.Style.Workflows
		flags.BoolVar(&running, "running", false, "keep the workflows that have not finished")
		flags.BoolVar(&completed, "completed", false, "keep the workflows that have finished")
	}
	flags.StringVar(&options.Name, "name", "", "keep those named `WORKFLOW`")
	flags.StringVar(&options.Prefix, "prefix", "", "keep the names that begin with `TEXT`")
	flags.StringVarP(&options.Selector, "selector", "l", "", "keep the workflows whose labels pass `TESTS`: k=v,k!=v,k,!k")
	flags.StringVar(&options.Template, "template", "", "keep those started from `SOURCE`: a WorkflowTemplate's NAME, cluster-template/NAME or cron/NAME")
	flags.Var(command.Instant(&options.Created.Since), "since", "keep those created at `TIME` or later: an age such as 90m or 7d, a date, or a date and time")
	flags.Var(command.Instant(&options.Created.Until), "until", "keep those created before `TIME`")
	flags.Var(command.Instant(&options.Finished.Since), "finished-since", "keep those that finished at `TIME` or later")
	flags.Var(command.Instant(&options.Finished.Until), "finished-until", "keep those that finished before `TIME`")
	limit := flags.Uint32("limit", 0, "list only the newest `N`; 0 lists all")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		// An unset shell variable must not widen a list that a script goes on to delete.
		if flags.Changed("name") && options.Name == "" || flags.Changed("template") && options.Template == "" {
			return command.Usagef("--name and --template cannot be empty")
		}
		if options.Phases, err = choosePhases(*statuses, running, completed); err != nil {
			return err
		}
		return listing[api.WorkflowSummary]{
			things: things,
			limit:  int(*limit),
			readPage: func(client *api.Client, page api.Page) ([]api.WorkflowSummary, api.Meta, error) {
				options.Page = page
				return client.Workflows(cmd.Context(), options)
			},
			name: func(w api.WorkflowSummary) string { return w.Name },
			draw: func(list []api.WorkflowSummary) []string { return draw(a.Stdout.Page(), list, *all, time.Now()) },
		}.print(a, out, *all)
	}
	return a.remote(cmd)
}

// choosePhases returns the phases that pass all the filters, or nil if there is no filter.
func choosePhases(statuses []string, running, completed bool) ([]api.Phase, error) {
	if len(statuses) == 0 && !running && !completed {
		return nil, nil
	}
	known := slices.Concat(command.UnfinishedPhases, command.FinishedPhases)
	var phases []api.Phase
	for _, status := range statuses {
		at := slices.IndexFunc(known, func(p api.Phase) bool { return strings.EqualFold(string(p), status) })
		if at < 0 {
			return nil, command.Usagef("--status %q is none of Pending, Running, Succeeded, Failed and Error", status)
		}
		phases = append(phases, known[at])
	}
	if len(phases) == 0 {
		phases = known
	}
	phases = slices.DeleteFunc(phases, func(p api.Phase) bool { return running && p.Finished() || completed && !p.Finished() })
	if len(phases) == 0 {
		return nil, command.Usagef("no workflow could pass all of --status, --running and --completed as given")
	}
	return phases, nil
}

func addAllNamespaces(cmd *cobra.Command) *bool {
	return cmd.Flags().BoolP("all-namespaces", "A", false, "list every namespace")
}

// listing is a paged list that a command prints. things is what its items are called, in the plural.
type listing[T any] struct {
	things      string
	clusterWide bool
	// limit, unless it is zero, is the most items to print.
	limit    int
	readPage func(*api.Client, api.Page) ([]T, api.Meta, error)
	name     func(T) string
	draw     func([]T) []string
	// paragraphs is set if draw makes a paragraph of each item, and not a table.
	paragraphs bool
}

// print prints each page as it comes, since a list may have a million items. For an empty list it prints no heading, but a message on standard error.
func (l listing[T]) print(a *app, out *command.Printer, allNamespaces bool) error {
	client := a.Client
	if allNamespaces {
		client = client.InNamespace(api.AllNamespaces)
	}
	printer, wanted := command.ListPrinter[T]{Printer: out, Name: l.name, Draw: l.draw, Table: !l.paragraphs}, cmp.Or(l.limit, math.MaxInt)
	for page, more := (api.Page{}), true; more; more = page.After != "" && printer.Count < wanted {
		// The columns are aligned only within a page, so ask for the longest.
		page.Limit = min(wanted-printer.Count, limits.PageItems.Max)
		items, meta, err := l.readPage(client, page)
		if err != nil {
			printer.Abandon()
			return err
		}
		if err := printer.Add(items); err != nil {
			return err
		}
		page.After = meta.Next
	}
	if printer.Count == 0 && out.Format == "" {
		a.Stderr.Print("No " + l.things + " found in " + l.place(client) + ".")
	}
	return printer.End()
}

func (l listing[T]) place(client *api.Client) string {
	switch {
	case l.clusterWide:
		return "the cluster"
	case client.Namespace() == api.AllNamespaces:
		return "any namespace"
	}
	return "namespace " + client.Namespace()
}
