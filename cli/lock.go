package cli

import (
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/lists"
)

func (a *app) lockCommand() *cobra.Command {
	return noun("lock", "Show semaphores and mutexes, and set limits", a.lockList(), a.lockSet(), a.lockDelete())
}

func (a *app) lockList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List the locks in use, with their holders and queues", Args: command.Arguments(0, 0)}
	cmd.Long = "List the locks that have a holder or a waiter, and every database semaphore, with their holders and queues."
	out, all := a.AddOutput(cmd), addAllNamespaces(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return listing[api.Lock]{
			things: "held or awaited locks", paragraphs: true,
			readPage: func(client *api.Client, page api.Page) ([]api.Lock, api.Meta, error) {
				return client.Locks(cmd.Context(), api.ListOptions{Page: page})
			},
			name: func(l api.Lock) string { return l.Name },
			draw: func(list []api.Lock) []string {
				return render.Paragraphs(lists.Map(list, func(l api.Lock) []string { return a.Stdout.Page().Lock(l, time.Now()) })...)
			},
		}.print(a, out, *all)
	}
	return a.remote(cmd)
}

func (a *app) lockSet() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "set NAME LIMIT",
		Short: "Set a semaphore's limit",
		Long: `Set a semaphore's limit. Waiters get the new permits at once; a lower limit evicts nobody, and 0 pauses.
NAME is as "weir lock list" prints it, or as much of its end as is unique. A ConfigMap's entry changes with it.
A plain word that matches no lock and no ConfigMap's key creates a database semaphore.`,
		Example: "  weir lock set default/ConfigMap/limits/uploads 4\n  weir lock set default/Database/gpus 0",
		Args:    command.Arguments(2, 2),
	}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		limit, err := strconv.ParseUint(args[1], 10, 31)
		if err != nil {
			return command.Usagef("the limit is a number of permits, 0 or more, not %q", args[1])
		}
		l, err := a.Client.SetLock(cmd.Context(), args[0], int(limit), api.WriteOptions{})
		if err != nil {
			return err
		}
		return out.PrintOne(l, l.Name, fmt.Sprintf("lock %s has the limit %d: %d held, %d waiting", l.Name, l.Limit, l.Held, l.Waiting))
	}
	return a.remote(cmd)
}

func (a *app) lockDelete() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME...", Short: "Remove database semaphores that are not in use"}
	return a.remote(changeEach(a, cmd, (*api.Client).DeleteLock, "lock %s deleted", func(l api.Lock) string { return l.Name }))
}
