package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/internal/lists"
)

func (a *app) serverCommand() *cobra.Command {
	return noun("server", "Show the servers", a.serverMembers())
}

func serverName(s api.Server) string { return cmp.Or(s.Name, s.ID) }

func (a *app) serverMembers() *cobra.Command {
	cmd := &cobra.Command{Use: "members", Aliases: []string{"list", "ls"}, Short: "List the servers that gossip knows; needs no leader", Args: command.Arguments(0, 0)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		servers, _, err := a.Client.Servers(cmd.Context(), api.ServerListOptions{})
		if err != nil {
			return err
		}
		return out.Print(servers, lists.Map(servers, serverName), func() []string { return a.Stdout.Page().Servers(servers) })
	}
	return a.clusterWide(cmd)
}
