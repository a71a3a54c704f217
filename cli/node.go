package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/cli/watch"
	"github.com/weirflow/weir/internal/lists"
)

// drainPollInterval spaces out the reads of the list of nodes, which every task of the cluster changes.
const drainPollInterval = 200 * time.Millisecond

// diskTimeout bounds the wait for a node that has just gone silent.
const diskTimeout = 2 * time.Second

func (a *app) nodeCommand() *cobra.Command {
	return noun("node", "Show, drain and purge the machines that run tasks", a.nodeStatus(), a.nodeDrain(), a.nodePurge())
}

// nodes reads all nodes, sorted by name. Only the read of the first page blocks as the query asks, so first is that page's Meta.
func (a *app) nodes(ctx context.Context, query api.Query) (nodes []api.Node, first api.Meta, err error) {
	nodes, err = command.AllPages(func(page api.Page) ([]api.Node, api.Meta, error) {
		nodes, meta, err := a.Client.Nodes(ctx, api.ListOptions{Query: query, Page: page})
		first = cmp.Or(first, meta)
		query = api.Query{}
		return nodes, meta, err
	})
	slices.SortStableFunc(nodes, func(a, b api.Node) int { return cmp.Or(cmp.Compare(a.Name, b.Name), b.Since.Compare(a.Since)) })
	return nodes, first, err
}

func (a *app) nodeStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status [NODE]", Aliases: []string{"list", "ls"}, Short: "List the nodes, or show one by name or ID", Args: command.Arguments(0, 1)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		nodes, _, err := a.nodes(cmd.Context(), api.Query{})
		if err != nil {
			return err
		}
		style := a.Stdout.Page()
		if len(args) == 0 {
			return out.Print(nodes, lists.Map(nodes, nodeName), func() []string { return style.Nodes(nodes) })
		}
		node, err := pickNode(nodes, args[0])
		if err != nil {
			return err
		}
		return out.Print(node, []string{node.Name}, func() []string { return style.Node(node, a.diskOf(cmd.Context(), node), time.Now()) })
	}
	return a.clusterWide(cmd)
}

// diskOf returns nil if the node cannot say how much of its disk it uses. The rest of its status is still worth showing then.
func (a *app) diskOf(ctx context.Context, node api.Node) *api.NodeDisk {
	ctx, cancel := context.WithTimeout(ctx, diskTimeout)
	defer cancel()
	disk, err := a.Client.NodeDisk(ctx, node.ID)
	if err != nil {
		return nil
	}
	return disk
}

// pickNode finds a node by its name, or else by the beginning of its ID. Of several with one name it prefers the one that is connected.
func pickNode(nodes []api.Node, given string) (api.Node, error) {
	for _, matches := range []func(api.Node) bool{
		func(n api.Node) bool {
			return n.Name == given && (n.Status == api.NodeReady || n.Status == api.NodeSettling)
		},
		func(n api.Node) bool { return n.Name == given },
		func(n api.Node) bool { return strings.HasPrefix(n.ID, given) },
	} {
		found := slices.DeleteFunc(slices.Clone(nodes), func(n api.Node) bool { return !matches(n) })
		if len(found) == 1 {
			return found[0], nil
		}
		if len(found) > 1 {
			return api.Node{}, fmt.Errorf("%q could be the node %s or %s; give the ID", given, found[0].ID, found[1].ID)
		}
	}
	return api.Node{}, fmt.Errorf("node %q not found", given)
}

func (a *app) nodeDrain() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "drain NODE",
		Short: "Give a node no more work",
		Long: `Give a node no more work, until --undo. A restart of its agent does not end the drain.
Its tasks run to their ends, or until the deadline, when they end as Error and rerun under their retryStrategy.`,
		Example: "  weir node drain gpu-3 --deadline 1h --wait\n  weir node drain gpu-3 --undo",
		Args:    command.Arguments(1, 1),
	}
	out, flags := a.AddOutput(cmd), cmd.Flags()
	deadline := flags.Duration("deadline", 0, "stop the tasks that still run after this `DURATION`; 0s stops them now (default never)")
	undo, wait := flags.Bool("undo", false, "let the node have work again"), flags.BoolP("wait", "w", false, "return once it has no tasks")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *undo {
			node, err := a.Client.UndrainNode(cmd.Context(), args[0], api.WriteOptions{})
			if err != nil {
				return err
			}
			return out.PrintOne(node, node.Name, "node "+node.Name+" is no longer drained")
		}
		var options api.DrainOptions
		if flags.Changed("deadline") {
			options.Deadline = deadline
		}
		node, err := a.Client.DrainNode(cmd.Context(), args[0], options)
		if err != nil {
			return err
		}
		for _, warning := range node.Warnings {
			a.Warnf("%s", warning)
		}
		if *wait {
			node, err = a.awaitDrained(cmd.Context(), node)
		}
		switch {
		case err != nil:
			return err
		case node.Tasks > 0:
			return out.PrintOne(node, node.Name, fmt.Sprintf("node %s is draining, and still has %s", node.Name, render.Count(node.Tasks, "task")))
		}
		return out.PrintOne(node, node.Name, "node "+node.Name+" is drained")
	}
	return a.clusterWide(command.WithCheck(cmd, func() error {
		if *undo && (*wait || flags.Changed("deadline")) {
			return errors.New("--undo goes with neither --wait nor --deadline")
		}
		return nil
	}))
}

// awaitDrained returns the node once it has no tasks.
func (a *app) awaitDrained(ctx context.Context, node *api.Node) (*api.Node, error) {
	if node.Tasks == 0 {
		return node, nil
	}
	a.Notef("waiting for %s on %s", render.Count(node.Tasks, "task"), node.Name)
	options := watch.ThroughOutages(a.Note)
	options.MinInterval = drainPollInterval
	for update, err := range api.Watch(ctx, a.nodes, options) {
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(update.Value, func(n api.Node) bool { return n.ID == node.ID })
		if at < 0 || !update.Value[at].Draining {
			return nil, fmt.Errorf("the drain of node %s was undone, or the node purged", node.Name)
		}
		node = &update.Value[at]
		if node.Tasks == 0 {
			break
		}
	}
	return node, nil
}

func (a *app) nodePurge() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "purge NODE...",
		Short: "Forget nodes that are gone for good",
		Long: `Forget nodes that are not connected. Their tasks end as Error at once and give back their locks, even those with a lease:
be sure that the machines are off.`,
	}
	return a.clusterWide(changeEach(a, cmd, (*api.Client).PurgeNode, "node %s purged", nodeName))
}

func nodeName(n api.Node) string { return n.Name }
