package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
)

func (a *app) artifactCommand() *cobra.Command {
	remove := &cobra.Command{
		Use: "delete KEY...", Short: "Remove artifacts that nodes keep under a key",
		Example: "  weir artifact delete reports/march.tgz -n ci",
	}
	return noun("artifact", "List and delete the artifacts that nodes keep under a key",
		a.artifactList(), a.remote(changeEach(a, remove, (*api.Client).DeleteKeyedArtifact, "artifact %s deleted", nil)))
}

func (a *app) artifactList() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Aliases: []string{"ls"}, Short: "List the artifacts that nodes keep under a key", Args: command.Arguments(0, 0),
		Long: `List the artifacts that workflows have saved under a key of their own, in a namespace without a repository.
They outlast their workflows, and count against the -keep-budget of their nodes.`,
	}
	out, all := a.AddOutput(cmd), addAllNamespaces(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return listing[api.KeyedArtifact]{
			things: "keyed artifacts",
			readPage: func(client *api.Client, page api.Page) ([]api.KeyedArtifact, api.Meta, error) {
				return client.KeyedArtifacts(cmd.Context(), api.ListOptions{Page: page})
			},
			name: func(artifact api.KeyedArtifact) string { return artifact.Key },
			draw: func(list []api.KeyedArtifact) []string { return a.Stdout.Page().KeyedArtifacts(list, *all) },
		}.print(a, out, *all)
	}
	return a.remote(cmd)
}
