// Package cli is the weir command. It reaches a cluster only through package api. Start reading at Main and app.root.
//
// A command is a method of app in the file of its name, such as list.go or operator_raft.go, and has a line in app.root.
// Close relatives share a file: stop.go, suspend.go, retry.go, watch.go, archive.go and, for all that `weir apply` stores, objects.go.
// verbs.go, launch.go and find.go have the bodies, flags and look-ups that several commands share.
//
// The packages below are local (`weir run`), agentcmd (`weir agent`), complete (completion), watch (following a workflow),
// files (reading and sending files), command (streams, exit codes and -o) and render (drawing).
package cli

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/cli/agentcmd"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/complete"
	"github.com/weirflow/weir/cli/local"
	"github.com/weirflow/weir/cli/watch"
)

const overview = `Weir runs Argo Workflows YAML, with no Kubernetes.

Long flags take one dash or two. The FILE - is standard input, and the WORKFLOW @latest is the namespace's newest.
A command that reads a WORKFLOW takes a name or a UID, and looks in the archive too.
WEIR_ADDR, WEIR_NAMESPACE, WEIR_TOKEN and WEIR_CACERT say how to reach a cluster.
Exit codes: 0 done, 1 failed or refused, 2 wrong usage, 3 no agent answered or the outcome is unknown.`

// app is one invocation of a command that this package holds.
type app struct {
	*command.Env
	watcher *watch.Watcher
}

func newApp(env *command.Env) *app { return &app{Env: env, watcher: &watch.Watcher{Env: env}} }

// Main runs a command line and returns its exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	env := command.NewEnv(stdin, stdout, stderr)
	env.Version, env.Stdout.OnError = version(), cancel

	root := newApp(env).root()
	if complete.Requested(args) {
		root.SetArgs(complete.Prepare(env, root, args))
	} else {
		root.SetArgs(command.DoubleDashes(root, args))
	}
	// Cobra's own errors are all about the command line, and come before any command starts.
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	cmd, err := root.ExecuteContextC(ctx)
	switch {
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case err != nil && !started:
		err = command.Usagef("%w", err)
	}
	return env.Report(cmd, err)
}

func (a *app) root() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:           "weir",
		Short:         "Weir runs Argo Workflows YAML, with no Kubernetes",
		Long:          overview,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("weir {{.Version}}\n")
	root.SetOut(a.Stdout)
	root.SetErr(a.Stderr)
	section := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	section("On this machine", local.Command(a.Env), a.lintCommand(), agentcmd.Command(a.Env), a.tlsCommand(), a.apparmorCommand())
	section("Workflows",
		a.submitCommand(), a.listCommand(live), a.getCommand(live), a.whyCommand(), a.watchCommand(), a.waitCommand(), a.logsCommand(), a.cpCommand(),
		a.suspendCommand(), a.resumeCommand(), a.setCommand(), a.stopCommand(), a.terminateCommand(),
		a.retryCommand(live), a.resubmitCommand(live), a.deleteCommand())
	section("Other objects",
		a.applyCommand(), a.templateCommand(), a.clusterTemplateCommand(), a.cronCommand(), a.claimCommand(), a.artifactCommand(),
		a.configMapCommand(), a.secretCommand(), a.lockCommand(), a.archiveCommand(), a.jobCommand())
	section("The cluster", a.nodeCommand(), a.imageCommand(), a.serverCommand(), a.aclCommand(), a.systemCommand(), a.operatorCommand())
	root.AddCommand(a.versionCommand())
	root.InitDefaultHelpCmd()
	help, _, _ := root.Find([]string{"help"})
	help.Args = knownTopic
	return root
}

// knownTopic refuses to help with a command that does not exist, which cobra would count as a success.
func knownTopic(help *cobra.Command, args []string) error {
	topic, rest, err := help.Root().Find(args)
	if err == nil && len(rest) > 0 {
		return fmt.Errorf("%s has no command %q", topic.CommandPath(), rest[0])
	}
	return err
}

// linkedVersion is set by the GNUmakefile.
var linkedVersion string

func version() string {
	if linkedVersion != "" {
		return linkedVersion
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

func (a *app) versionCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print this program's version", Args: command.Arguments(0, 0)}
	out := a.AddOutput(cmd)
	cmd.RunE = func(*cobra.Command, []string) error {
		v := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version(), runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return out.PrintOne(v, v.Version, fmt.Sprintf("weir %s (%s, %s)", v.Version, v.Go, v.Platform))
	}
	return cmd
}
