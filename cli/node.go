package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
)

func (a *app) nodeCommand() *cobra.Command {
	return noun("node", "Show the machines that run tasks", a.nodeStatus())
}

func (a *app) nodeStatus() *cobra.Command {
	cmd := &cobra.Command{Use: "status [NODE]", Short: "List the nodes, or show one by name or ID", Args: arguments(0, 1)}
	out := a.printer(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		nodes, err := collect(api.All(func(page api.Page) ([]api.Node, api.Meta, error) {
			return a.client.Nodes(cmd.Context(), api.ListOptions{Page: page})
		}))
		if err != nil {
			return err
		}
		style := a.stdout.page()
		if len(args) == 0 {
			return out.print(nodes, mapped(nodes, func(n api.Node) string { return n.Name }), func() []string { return style.Nodes(nodes) })
		}
		at := slices.IndexFunc(nodes, func(n api.Node) bool { return n.Name == args[0] || n.ID == args[0] })
		if at < 0 {
			return fmt.Errorf("node %q not found", args[0])
		}
		return out.print(nodes[at], []string{nodes[at].Name}, func() []string { return style.Node(nodes[at]) })
	}
	return a.remote(cmd)
}
