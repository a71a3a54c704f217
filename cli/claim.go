package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/spec"
)

func (a *app) claimCommand() *cobra.Command {
	kind := specKind(spec.KindPersistentVolumeClaim, api.KindClaim)
	return noun("claim", "List volume claims with their nodes, and show and delete PersistentVolumeClaims", a.claimList(kind), kind.getCommand(a), kind.deleteCommand(a))
}

func (a *app) claimList(kind objectKind[api.Object]) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the volume claims, and where each is", Args: command.Arguments(0, 0),
		Long: `List the PersistentVolumeClaims and the workflows' own claims, each with the node that has its files.
With -o it prints the PersistentVolumeClaims as objects, which get and delete take, unless --locations is given.`,
		Example: "  weir claim list -A\n  weir claim list --locations -o json",
	}
	out, all := a.AddOutput(cmd), addAllNamespaces(cmd)
	locations := cmd.Flags().Bool("locations", false, "with -o, print the rows of the table")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if out.Format != "" && !*locations {
			return kind.printList(cmd.Context(), a, out, *all)
		}
		return listing[api.ClaimLocation]{
			things: "volume claims",
			readPage: func(client *api.Client, page api.Page) ([]api.ClaimLocation, api.Meta, error) {
				return client.ClaimLocations(cmd.Context(), api.ListOptions{Page: page})
			},
			name: func(claim api.ClaimLocation) string { return claim.Name },
			draw: func(list []api.ClaimLocation) []string { return a.Stdout.Page().Claims(list, *all, time.Now()) },
		}.print(a, out, *all)
	}
	return a.remote(cmd)
}
