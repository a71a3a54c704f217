package cli

import (
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/lists"
)

func (a *app) listCommand(archived bool) *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List workflows, newest first", Args: command.Arguments(0, 0)}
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
	flags.StringVar(&options.Prefix, "prefix", "", "keep the names that begin with `TEXT`")
	flags.StringVarP(&options.Selector, "selector", "l", "", "keep the workflows whose labels pass `TESTS`: k=v,k!=v,k,!k")

	cmd.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if options.Phases, err = choosePhases(*statuses, running, completed); err != nil {
			return err
		}
		return listing[api.WorkflowSummary]{
			things: things,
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
	readPage    func(*api.Client, api.Page) ([]T, api.Meta, error)
	name        func(T) string
	draw        func([]T) []string
}

// print reads all the pages and prints them. For an empty list it prints no heading, but a message on standard error.
func (l listing[T]) print(a *app, out *command.Printer, allNamespaces bool) error {
	client := a.Client
	if allNamespaces {
		client = client.InNamespace(api.AllNamespaces)
	}
	list, err := command.AllPages(func(page api.Page) ([]T, api.Meta, error) { return l.readPage(client, page) })
	if err != nil {
		return err
	}
	return out.Print(list, lists.Map(list, l.name), func() []string {
		if len(list) > 0 {
			return l.draw(list)
		}
		where := "namespace " + client.Namespace()
		if l.clusterWide {
			where = "the cluster"
		} else if client.Namespace() == api.AllNamespaces {
			where = "any namespace"
		}
		a.Stderr.Print("No " + l.things + " found in " + where + ".")
		return nil
	})
}
