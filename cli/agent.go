package cli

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

	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/agent/ui"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

// shutdownLimit is far more than an agent needs, and only keeps a stuck one from hanging for ever.
const shutdownLimit = 30 * time.Second

func (a *app) agentCommand() *cobra.Command {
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
		Args: arguments(0, 0),
	}
	f, flags := addAgentFlags(cmd, "info", "label"), cmd.Flags()
	addRoleFlags(flags, &f.config)
	addNetworkFlags(flags, &f.config)
	flags.BoolVar(&f.logJSON, "log-json", false, "log JSON, one object a line")
	retention := addRetention(flags)
	files := flags.StringArray(configFlag, nil, "read flags from this HCL `FILE`; the command line wins, and then the last file (repeatable)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := a.applyConfigFiles(flags, *files); err != nil {
			return usageError{err}
		}
		if flags.Changed("data-dir") && f.config.DataDir == "" {
			return usagef("--data-dir is empty; only -dev can do without, and then leave it out")
		}
		if flags.Changed("tls-dir") && f.config.TLSDir == "" {
			return usagef("--tls-dir is empty; leave it out to run without TLS")
		}
		config, err := a.agentConfig(cmd, f)
		if err != nil {
			return err
		}
		config.Retention, err = retention()
		if err != nil {
			return err
		}
		if err := config.Check(); err != nil {
			return usageError{err}
		}
		return a.serve(config)
	}
	return cmd
}

// serve runs an agent until a signal. A second signal does not wait for its shutdown.
func (a *app) serve(config agent.Config) error {
	signals, release := catchSignals()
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
		a.stdout.print(a.banner(running, config)...)
		select {
		case <-ctx.Done():
		case <-running.Done():
		}
		done <- shutDown(running)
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

// catchSignals delivers the requests to end. It also turns a write to a closed pipe from sudden death into an error.
func catchSignals() (signals <-chan os.Signal, release func()) {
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

func shutDown(running *agent.Agent) error {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownLimit)
	defer cancel()
	if err := running.Shutdown(ctx); err != nil {
		return fmt.Errorf("shutting the agent down: %w", err)
	}
	return nil
}

func (a *app) banner(running *agent.Agent, config agent.Config) []string {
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

	style := a.stdout.page()
	var hint []string
	title := style.Paint(render.Bold, "Weir "+version()) + " has started"
	if config.Dev {
		title = style.Paint(render.Bold, "Weir "+version()) + " is ready"
	}
	if config.Dev && address != api.DefaultAddress {
		hint = []string{"  export WEIR_ADDR=" + address}
	}
	if _, file := running.PrivateToken(); file != "" {
		hint = append(hint, "  export "+tokenFrom(file))
	}
	return append(paragraphs([]string{title}, style.Fields(f), hint), "")
}

// tokenFrom has a shell read WEIR_TOKEN from a file, so that the token shows in no log and on no command line.
func tokenFrom(file string) string {
	return `WEIR_TOKEN="$(cat '` + strings.ReplaceAll(file, "'", `'\''`) + `')"`
}
