package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/internal/lists"
)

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
