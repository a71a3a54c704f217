package cli

import (
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
)

// The verbs that `archive` shares with the top level take one of these, which says where they look for workflows.
const (
	live      = false
	inArchive = true
)

func (a *app) archiveCommand() *cobra.Command {
	remove := a.workflowVerb("delete", "Remove archived workflows for good, with their logs and artifacts", "deleted from the archive", (*api.Client).DeleteArchived)
	verbs := []*cobra.Command{a.listCommand(inArchive), a.getCommand(inArchive), remove, a.retryCommand(inArchive), a.resubmitCommand(inArchive)}
	for _, verb := range verbs {
		verb.Example = ""
	}
	cmd := noun("archive", "List, show, delete and rerun archived workflows", verbs...)
	cmd.Long = `Finished workflows move to the archive by their ttlStrategy, the agent's retention or "weir system gc".
An archived workflow keeps its steps, logs and artifacts, and "weir get", "why", "logs" and "cp" find it too. Its name is free again.
Here WORKFLOW is a UID, or a name, which stands for the newest archived workflow that had it.`
	return cmd
}

func (a *app) systemCommand() *cobra.Command {
	return noun("system", "Tidy the cluster", a.allNamespaces(&cobra.Command{
		Use:   "gc",
		Short: "Move the finished workflows of every namespace to the archive",
		Long:  "Move the finished workflows of every namespace to the archive, which frees their names, and return when that is done.",
		Args:  command.Arguments(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := a.Client.ArchiveFinished(cmd.Context(), api.WriteOptions{}); err != nil {
				return err
			}
			a.Stdout.Print("every finished workflow is in the archive")
			return nil
		},
	}))
}
