package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/internal/lists"
)

func (a *app) raftCommand() *cobra.Command {
	return noun("raft", "Show and change the members of Raft", a.raftListPeers(), a.raftRemovePeer(), a.raftTransfer(), a.raftRecover())
}

func (a *app) raftListPeers() *cobra.Command {
	cmd := &cobra.Command{Use: "list-peers", Short: "List the members of Raft, and whether each has caught up", Args: command.Arguments(0, 0)}
	out, stale := a.AddOutput(cmd), addStale(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		peers, _, err := a.Client.Peers(cmd.Context(), api.Query{Stale: *stale})
		if err != nil {
			return err
		}
		return out.Print(peers, lists.Map(peers, serverName), func() []string { return a.Stdout.Page().Peers(peers) })
	}
	return a.clusterWide(cmd)
}

func (a *app) raftRemovePeer() *cobra.Command {
	cmd := &cobra.Command{Use: "remove-peer SERVER", Short: "Take a stopped server out of the cluster, by name, ID or RPC address", Args: command.Arguments(1, 1)}
	return a.clusterWide(changeEach(a, cmd, (*api.Client).RemovePeer, "server %s removed", serverName))
}

func (a *app) raftTransfer() *cobra.Command {
	cmd := &cobra.Command{Use: "transfer [SERVER]", Short: "Hand the leadership to a server, or to the fittest other one", Args: command.Arguments(0, 1)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		server, err := a.Client.TransferLeadership(cmd.Context(), argumentOr(args, ""), api.WriteOptions{})
		if err != nil {
			return err
		}
		return out.PrintOne(server, serverName(*server), "server "+serverName(*server)+" leads")
	}
	return a.clusterWide(cmd)
}

func (a *app) raftRecover() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover DATA-DIR",
		Short: "Make a stopped server a cluster by itself, after the quorum is lost for good",
		Long: `Make a stopped server the only member of a new cluster that has its state. Writes that only the lost servers had are gone,
so scheduling starts paused. Every other server must be stopped, and may come back only with an empty data folder.
Without --yes this only says what the server has. Of several survivors, take the one with the highest last entry.`,
		Args: command.Arguments(1, 1),
	}
	yes := cmd.Flags().Bool("yes", false, "recover the server, and do not only say what it has")
	tlsDir := cmd.Flags().String("tls-dir", "", "the server's TLS `FOLDER`, whose key opens its data; by default the one that it last ran with")
	cmd.RunE = func(_ *cobra.Command, args []string) error {
		found, err := agent.Recover(args[0], *tlsDir, !*yes)
		if err != nil {
			return err
		}
		has := fmt.Sprintf("%s, up to entry %d", render.Count(found.Workflows, "workflow"), found.LastEntry)
		if *yes {
			a.Stdout.Print("recovered " + has)
			a.Notef("start this server, and then the others with empty data folders. Look over the nodes and workflows before `weir operator scheduler resume`")
			return nil
		}
		a.Stdout.Print("the server has " + has)
		a.Notef("nothing was changed; --yes recovers it")
		return nil
	}
	return cmd
}
