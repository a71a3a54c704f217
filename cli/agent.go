package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

// shutdownLimit is far more than an agent needs, and only keeps a stuck one from hanging for ever.
const shutdownLimit = 30 * time.Second

// agentFlags are the flags that `agent` shares with `run`.
type agentFlags struct {
	config   agent.Config
	logLevel string
	logJSON  bool
}

func addAgentFlags(cmd *cobra.Command, logLevel string) *agentFlags {
	f, flags := &agentFlags{}, cmd.Flags()
	flags.StringSliceVar(&f.config.Drivers, "driver", nil, "run tasks with this `DRIVER`: exec or raw_exec (repeatable; default: the best that works here)")
	flags.IntVar(&f.config.MaxTasks, "max-tasks", 0, "run at most `N` tasks at once (default 128)")
	flags.StringVar(&f.logLevel, "log-level", logLevel, "the agent's log `LEVEL`: trace, debug, info, warn, error or off")
	return f
}

// agentConfig checks the flags and completes their configuration.
func (a *app) agentConfig(cmd *cobra.Command, f *agentFlags) (agent.Config, error) {
	level := hclog.LevelFromString(f.logLevel)
	if level == hclog.NoLevel {
		return agent.Config{}, usagef("--log-level %q is none of trace, debug, info, warn, error and off", f.logLevel)
	}
	if cmd.Flags().Changed("max-tasks") && f.config.MaxTasks < 1 {
		return agent.Config{}, usagef("--max-tasks must be at least 1")
	}
	config := f.config
	config.Logger = hclog.New(&hclog.LoggerOptions{Level: level, JSONFormat: f.logJSON, Output: a.stderr})
	return config, nil
}

func (a *app) agentCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "agent -dev",
		Short: "Run a server and a node in one process",
		Long: `Run a server and a node in one process, until SIGINT or SIGTERM.
State is kept in memory, or with -data-dir on disk, where workflows and their tasks outlive a crash.`,
		Example: "  weir agent -dev -data-dir ./data",
		Args:    arguments(0, 0),
	}
	f, flags := addAgentFlags(cmd, "info"), cmd.Flags()
	flags.BoolVar(&f.config.Dev, "dev", false, "be a whole cluster of one")
	flags.StringVar(&f.config.DataDir, "data-dir", "", "keep state and logs in this `FOLDER`")
	flags.StringVar(&f.config.Name, "name", "", "the node's `NAME` (default: the host's)")
	flags.StringVar(&f.config.HTTPAddr, "http-addr", "", "serve the HTTP API at `HOST:PORT` (default 127.0.0.1:2746)")
	flags.StringVar(&f.config.RPCAddr, "rpc-addr", "", "serve RPC at `HOST:PORT` (default: a free port)")
	flags.BoolVar(&f.logJSON, "log-json", false, "log JSON, one object a line")
	labels := flags.StringArray("label", nil, "label the node, as `KEY=VALUE` (repeatable)")
	retention := addRetention(flags)
	// Whoever asks for these gives their other flags too, so the answer must come while parsing.
	for _, role := range []string{"server", "client"} {
		flags.BoolFunc(role, "", func(string) error { return errOnlyDev })
		flags.Lookup(role).Hidden = true
	}
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if errors.Is(err, errOnlyDev) {
			return errOnlyDev
		}
		return err
	})

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !f.config.Dev {
			return usageError{errOnlyDev}
		}
		if flags.Changed("data-dir") && f.config.DataDir == "" {
			return usagef("--data-dir is empty; leave it out to keep state in memory")
		}
		config, err := a.agentConfig(cmd, f)
		if err != nil {
			return err
		}
		if config.Labels, err = parseLabels("label", *labels); err != nil {
			return err
		}
		if config.Retention, err = retention(); err != nil {
			return err
		}
		return a.serve(config)
	}
	return cmd
}

var errOnlyDev = errors.New("this version has only `weir agent -dev`, which is a server and a client in one process")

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
	address, data := "http://"+running.HTTPAddr(), config.DataDir
	if data == "" {
		data = "in memory (-data-dir keeps it)"
	}
	drivers := strings.Join(running.Drivers(), ", ")
	if !running.RunsImages() {
		drivers += " (for templates without an image; -driver raw_exec runs all)"
	}
	var f render.Fields
	f.Add("  HTTP", address)
	f.Add("  RPC", running.RPCAddr())
	f.Add("  Node", running.Name())
	f.Add("  Driver", drivers)
	f.Add("  Data", data)

	style := a.stdout.page()
	var hint []string
	if address != api.DefaultAddress {
		hint = []string{"  export WEIR_ADDR=" + address}
	}
	title := style.Paint(render.Bold, "Weir "+version()) + " is ready"
	return append(paragraphs([]string{title}, style.Fields(f), hint), "")
}
