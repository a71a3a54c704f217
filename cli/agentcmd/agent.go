// Package agentcmd is `weir agent`: its flags, its config files, and the running of an agent until a signal.
// `weir run` shares some of the flags and the signals. Start reading at Command.
package agentcmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/agent/ui"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/cli/render"
)

// shutdownTimeout is far more than an agent needs, and only keeps a stuck one from hanging for ever.
const shutdownTimeout = 30 * time.Second

// Command returns `weir agent`.
func Command(env *command.Env) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent -dev | -server | -client",
		Short: "Run a server, a client that runs tasks, or both",
		Long: `Run an agent until SIGINT, SIGTERM or SIGHUP; a second signal exits at once. Its log goes to standard error.
-dev is a whole cluster in one process, in memory unless it has -data-dir. It stops its tasks when it ends.
-server and -client, apart or together, are members of a real cluster. A client's tasks run on when it stops.
An address off loopback needs -tls-dir and -acl, or else -insecure. Without tokens an agent serves only its own user and root.
A repeatable flag other than -config also takes a list with commas.`,
		Example: `  weir agent -dev
  weir agent -server -data-dir /var/lib/weir -bootstrap-expect 3 -join s1,s2,s3 -bind 10.0.0.1 -tls-dir /etc/weir/tls -acl
  weir agent -client -data-dir /var/lib/weir -servers s1,s2,s3 -driver exec -tls-dir /etc/weir/tls
  weir agent -config /etc/weir/agent.hcl`,
		Args: command.Arguments(0, 0),
	}
	f, flags := AddFlags(cmd, "info", "label"), cmd.Flags()
	addRoleFlags(flags, &f.config)
	addNetworkFlags(flags, &f.config)
	flags.Var(&f.config.DiskBudget, "disk-budget", "as a client, keep at most this `SIZE` of finished tasks' logs and artifacts, as in 50Gi or 10% of the file system")
	flags.Var(&f.config.KeepBudget, "keep-budget", "as a client, take no new volume claims or artifacts saved under a key once those have this `SIZE`, as in 500Gi or 80% of the file system")
	flags.BoolVar(&f.logJSON, "log-json", false, "log JSON, one object a line")
	retention := addRetention(flags)
	configFiles := flags.StringArray(configFlag, nil, "read flags from this HCL `FILE`; the command line wins, and then the last file (repeatable)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := applyConfigFiles(env, flags, *configFiles); err != nil {
			return command.Usagef("%w", err)
		}
		if flags.Changed("data-dir") && f.config.DataDir == "" {
			return command.Usagef("--data-dir is empty; only -dev can do without, and then leave it out")
		}
		if flags.Changed("tls-dir") && f.config.TLSDir == "" {
			return command.Usagef("--tls-dir is empty; leave it out to run without TLS")
		}
		config, err := f.Config(env, cmd)
		if err != nil {
			return err
		}
		if config.Retention, err = retention(); err != nil {
			return err
		}
		if err := config.Check(); err != nil {
			return command.Usagef("%w", err)
		}
		return serve(env, config)
	}
	return cmd
}

// serve runs an agent until a signal. A second signal does not wait for its shutdown.
func serve(env *command.Env, config agent.Config) error {
	// The collector works harder near the limit, instead of letting the heap double. The agent sizes its budget for requests from it too.
	if _, err := memlimit.Set(memlimit.WithProvider(memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem))); err != nil {
		config.Logger.Warn("the agent does not know how much memory it may use; GOMEMLIMIT tells it", "error", err)
	}
	signals, release := CatchSignals()
	defer release()
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()

	done := make(chan error, 1)
	go func() {
		running, err := agent.Start(context.WithoutCancel(ctx), config)
		if err != nil {
			done <- err
			return
		}
		env.Stdout.Print(banner(env, running, config)...)
		select {
		case <-ctx.Done():
		case <-running.Done():
		}
		done <- ShutDown(running)
	}()
	for {
		select {
		case err := <-done:
			return err
		case sig := <-signals:
			if ctx.Err() != nil {
				return errors.New("interrupted twice, so tasks may be left running")
			}
			config.Logger.Info("shutting down; a second signal exits at once", "signal", sig)
			cancel()
		}
	}
}

// CatchSignals delivers the signals that ask the process to end. It also catches SIGPIPE, so that a write to a closed pipe
// returns an error and does not kill the process.
func CatchSignals() (signals <-chan os.Signal, release func()) {
	ends, pipes := make(chan os.Signal, 4), make(chan os.Signal, 1)
	signal.Notify(ends, os.Interrupt, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(ends, syscall.SIGHUP)
	}
	signal.Notify(pipes, syscall.SIGPIPE)
	return ends, func() {
		signal.Stop(ends)
		signal.Stop(pipes)
	}
}

// ShutDown stops an agent, within a timeout.
func ShutDown(running *agent.Agent) error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if err := running.Shutdown(ctx); err != nil {
		return fmt.Errorf("shutting the agent down: %w", err)
	}
	return nil
}

// banner draws what an agent prints once it has started.
func banner(env *command.Env, running *agent.Agent, config agent.Config) []string {
	address := "http://" + running.HTTPAddr()
	if config.TLSDir != "" {
		address = "https://" + running.HTTPAddr()
	}
	var f render.Fields
	f.Add("  HTTP", address)
	f.Add("  UI", address+ui.Root)
	f.Add("  RPC", running.RPCAddr())
	f.Add("  Gossip", running.SerfAddr())
	f.Add("  Servers", strings.Join(config.Servers, ", "))
	if config.Dev || config.Client {
		drivers := strings.Join(running.Drivers(), ", ")
		if !running.RunsImages() {
			drivers += " (tasks with an image wait for another node; see -ignore-images)"
		}
		f.Add("  Node", running.Name())
		f.Add("  Driver", drivers)
	} else {
		f.Add("  Server", running.Name())
	}
	f.Add("  Data", cmp.Or(config.DataDir, "in memory (-data-dir keeps it)"))

	style := env.Stdout.Page()
	var hint []string
	title := style.Paint(render.Bold, "Weir "+config.Version) + " has started"
	if config.Dev {
		title = style.Paint(render.Bold, "Weir "+config.Version) + " is ready"
	}
	if config.Dev && address != api.DefaultAddress {
		hint = []string{"  export WEIR_ADDR=" + address}
	}
	if _, file := running.PrivateToken(); file != "" {
		hint = append(hint, "  export "+TokenFrom(file))
	}
	return append(render.Paragraphs([]string{title}, style.Fields(f), hint), "")
}

// TokenFrom returns a shell assignment that reads WEIR_TOKEN from a file, so that the token shows in no log and on no command line.
func TokenFrom(file string) string {
	return `WEIR_TOKEN="$(cat '` + strings.ReplaceAll(file, "'", `'\''`) + `')"`
}
