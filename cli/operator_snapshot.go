package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/files"
	"github.com/weirflow/weir/internal/disk"
)

func (a *app) snapshotCommand() *cobra.Command {
	return noun("snapshot", "Back the cluster's state up, and restore it", a.snapshotSave(), a.snapshotRestore())
}

func (a *app) snapshotSave() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Write the whole state, Secrets included, to a file, or with - to standard output",
		Long: `Write the whole state, Secrets included, to a file, or with - to standard output.
The file is replaced only once the whole backup has arrived and its checksum is right.
If the servers have a -tls-dir, the file is encrypted, and restoring it takes that folder's gossip.key. Keep a copy of the key, apart from the file.`,
		Args: command.Arguments(1, 1),
	}
	stale := addStale(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var size int64
		var meta api.Meta
		save := func(to io.Writer) (err error) {
			size, meta, err = a.Client.BackupTo(cmd.Context(), to, api.Query{Stale: *stale})
			return err
		}
		if args[0] == "-" {
			return save(a.Stdout)
		}
		if err := disk.WriteWith(args[0], save); err != nil {
			return fmt.Errorf("writing %s: %w", args[0], err)
		}
		a.Stdout.Print(fmt.Sprintf("saved the state at index %d to %s (%d bytes)", meta.Index, args[0], size))
		return nil
	}
	return a.allNamespaces(cmd)
}

func (a *app) snapshotRestore() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Replace the whole state by a backup's, and pause scheduling",
		Long: `Replace the whole state by a backup's, from a file, or with - from standard input. Tasks that started since are stopped.
A cluster that is in use keeps its own tokens. New servers get the backup's, if it has any.
Scheduling stays paused until "weir operator scheduler resume", so that workflows which must not run again can be ended first.`,
		Args: command.Arguments(1, 1),
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		backup := a.Stdin
		if args[0] != "-" {
			file, err := os.Open(args[0])
			if err != nil {
				return err
			}
			defer file.Close()
			backup = file
		}
		restored, err := a.Client.RestoreFrom(cmd.Context(), backup, api.WriteOptions{})
		if err != nil {
			return fmt.Errorf("restoring %s: %w", files.NameOf(args[0]), err)
		}
		a.Stdout.Print(fmt.Sprintf("restored %s at index %d; scheduling is paused until `weir operator scheduler resume`", args[0], restored.Index))
		a.Notef("a cluster that is in use keeps its tokens; on new servers only the backup's are valid from now on, if it has any")
		return nil
	}
	return a.allNamespaces(cmd)
}
