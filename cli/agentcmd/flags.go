package agentcmd

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/hashicorp/go-hclog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Flags are the flags that `agent` shares with `run`.
type Flags struct {
	config   agent.Config
	logLevel string
	logJSON  bool
}

// AddFlags gives cmd the shared flags. logLevel is the default, and labelFlag the name of the flag for the node's labels.
func AddFlags(cmd *cobra.Command, logLevel, labelFlag string) *Flags {
	f := &Flags{}
	flags := cmd.Flags()
	flags.StringSliceVar(&f.config.Drivers, "driver", nil, "run tasks with this `DRIVER`: docker, oci or exec (both only on Linux), or raw_exec (repeatable; default the best that works here, but -client needs it)")
	flags.IntVar(&f.config.MaxTasks, "max-tasks", 0, "run at most `N` tasks at once (default 128)")
	addNodeFlags(flags, &f.config, labelFlag)
	AddCacheFlags(flags, &f.config.Images, "under the oci driver, ")
	AddRegistryFlags(flags, &f.config.Images, "under the oci driver, ")
	flags.StringVar(&f.logLevel, "log-level", logLevel, "the agent's log `LEVEL`: trace, debug, info, warn, error or off")
	return f
}

// Config checks the flags, and returns the configuration that they make.
func (f *Flags) Config(env *command.Env, cmd *cobra.Command) (agent.Config, error) {
	level := hclog.LevelFromString(f.logLevel)
	if level == hclog.NoLevel {
		return agent.Config{}, command.Usagef("--log-level %q is none of trace, debug, info, warn, error and off", f.logLevel)
	}
	if cmd.Flags().Changed("max-tasks") && f.config.MaxTasks < 1 {
		return agent.Config{}, command.Usagef("--max-tasks must be at least 1")
	}
	config := f.config
	config.Version = env.Version
	config.Logger = hclog.New(&hclog.LoggerOptions{Level: level, JSONFormat: f.logJSON, Output: env.Stderr})
	return config, nil
}

func addRoleFlags(flags *pflag.FlagSet, c *agent.Config) {
	flags.BoolVar(&c.Dev, "dev", false, "be a whole cluster of one, both server and client")
	flags.BoolVar(&c.Server, "server", false, "be a server, which takes part in Raft")
	flags.BoolVar(&c.Client, "client", false, "be a client, which runs tasks")
	flags.StringVar(&c.DataDir, "data-dir", "", "keep state and logs in this `FOLDER`; only -dev can do without, and is then in memory")
	flags.StringVar(&c.Name, "name", "", "the agent's `NAME` (default the host's)")
	flags.IntVar(&c.BootstrapExpect, "bootstrap-expect", 0, "found a cluster once `N` servers see each other and none has one; a new server needs this or -join")
	flags.StringSliceVar(&c.Join, "join", nil, "as a server, try the gossip `HOST[:PORT]` of others until one answers; its own may be among them (repeatable; default port 2748)")
	flags.StringSliceVar(&c.Servers, "servers", nil, "as a client that is no server, find the servers by the RPC `HOST[:PORT]` of any (repeatable; default port 2747)")
	flags.DurationVar(&c.DisconnectAfter, "disconnect-after", agent.DefaultDisconnectAfter, "give no more work to a node that is silent for this `DURATION`")
	flags.DurationVar(&c.LostAfter, "lost-after", agent.DefaultLostAfter, "end the tasks of a node that is silent for this `DURATION` as Error")
	flags.DurationVar(&c.DeadServerAfter, "dead-server-after", agent.DefaultDeadServerAfter, "drop a server that is down for this `DURATION`, if enough others remain")
}

func addNetworkFlags(flags *pflag.FlagSet, c *agent.Config) {
	flags.StringVar(&c.Bind, "bind", "", "listen at this `IP` (default 127.0.0.1)")
	flags.StringVar(&c.HTTPAddr, "http-addr", "", "serve the HTTP API at `IP:PORT` (default port 2746)")
	flags.StringVar(&c.RPCAddr, "rpc-addr", "", "as a server, serve RPC at `IP:PORT` (default port 2747; under -dev a free one)")
	flags.StringVar(&c.SerfAddr, "serf-addr", "", "as a server, gossip at `IP:PORT`, over TCP and UDP (default port 2748; under -dev not at all)")
	flags.StringVar(&c.AdvertiseRPC, "advertise-rpc", "", "tell others to reach RPC at `HOST[:PORT]` (default the bound address; under -bind 0.0.0.0 the machine's only IPv4 address)")
	flags.StringVar(&c.AdvertiseSerf, "advertise-serf", "", "tell others to reach gossip at `HOST[:PORT]` (default the bound address; under -bind 0.0.0.0 the host of RPC)")
	flags.StringVar(&c.TLSDir, "tls-dir", "", "secure every port with this `FOLDER`, the server or client one of \"weir tls init\"")
	flags.BoolVar(&c.ACL, "acl", false, "serve no user without a token")
	flags.BoolVar(&c.Insecure, "insecure", false, "serve other users, and listen off loopback, without TLS or tokens, so that whoever reaches the agent can run code")
	flags.StringSliceVar(&c.AllowHosts, "allow-host", nil, "without TLS and tokens, also answer HTTP requests for this host `NAME` (repeatable)")
}

// addNodeFlags takes the name of the flag for labels, since in `run` --label would be mistaken for the workflow's --labels.
func addNodeFlags(flags *pflag.FlagSet, c *agent.Config, labelFlag string) {
	flags.BoolVar(&c.IgnoreImages, "ignore-images", false, "let exec and raw_exec take tasks that name an image, and run this machine's programs instead (implied under -dev and run if -driver names only those)")
	flags.StringSliceVar(&c.AllowHostPaths, "allow-host-path", nil, "let tasks mount this `FOLDER` of the machine, and those below it, as a hostPath (repeatable)")
	flags.BoolVar(&c.AllowPrivileged, "allow-privileged", false, "let containers be privileged, which gives them the machine")
	flags.BoolVar(&c.AllowHostNetwork, "allow-host-network", false, "let containers that ask for hostNetwork share this machine's network")
	flags.StringVar(&c.TaskAddress, "task-address", "", "tell other tasks to reach daemons that share this machine's network at this `IP` (default 127.0.0.1)")
	c.Labels, c.Resources = map[string]string{}, structs.Resources{}
	flags.Var(listFlag(func(pair string) error {
		key, value, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("it is not KEY=VALUE")
		}
		c.Labels[key] = value
		return cmp.Or(spec.ValidLabelKey(key), spec.ValidLabelValue(value))
	}), labelFlag, "label the node, as `KEY=VALUE` (repeatable)")
	flags.Var(listFlag(func(text string) error {
		taint, err := parseTaint(text)
		c.Taints = append(c.Taints, taint)
		return err
	}), "taint", "keep off the tasks that do not tolerate `KEY[=VALUE][:EFFECT]`, where EFFECT is NoSchedule unless given (repeatable)")
	flags.Var(listFlag(func(pair string) (err error) {
		name, amount, ok := strings.Cut(pair, "=")
		if !ok {
			return errors.New("it is not NAME=AMOUNT")
		}
		c.Resources[name], err = spec.ParseAmount(name, amount)
		return err
	}), "resource", "offer `NAME=AMOUNT`, as in nvidia.com/gpu=2, cpu=6 or memory=12Gi (repeatable; default the machine's CPU and memory)")
}

// listFlag is a repeatable flag of comma-separated items.
type listFlag func(item string) error

func (listFlag) String() string { return "" }
func (listFlag) Type() string   { return "list" }

func (add listFlag) Set(items string) error {
	for item := range strings.SplitSeq(items, ",") {
		if err := add(item); err != nil {
			return err
		}
	}
	return nil
}

func parseTaint(text string) (structs.Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	effects := []string{"NoSchedule", structs.PreferNoSchedule, "NoExecute"}
	taint := structs.Taint{Key: key, Value: value, Effect: cmp.Or(effect, effects[0])}
	if !slices.Contains(effects, taint.Effect) {
		return taint, errors.New("the effects are " + strings.Join(effects, ", "))
	}
	return taint, cmp.Or(spec.ValidLabelKey(key), spec.ValidLabelValue(value))
}

// addRetention adds the flags that bound how long finished workflows are kept, and returns a function that reads them.
func addRetention(flags *pflag.FlagSet) func() (structs.Retention, error) {
	const mebibyte = 1 << 20
	r := structs.DefaultRetention()
	flags.DurationVar(&r.Age, "retention-age", r.Age, "archive a workflow that has no ttlStrategy this `DURATION` after its end; 0 never does")
	flags.IntVar(&r.Count, "retention-count", r.Count, "keep at most `N` finished workflows that have no ttlStrategy out of the archive; 0 is no bound")
	flags.DurationVar(&r.ArchiveAge, "archive-age", r.ArchiveAge, "delete a workflow that has been in the archive for this `DURATION`; 0 never does")
	flags.IntVar(&r.ArchiveCount, "archive-count", r.ArchiveCount, "keep at most `N` workflows in the archive; 0 is no bound")
	size := flags.Int("archive-mib", r.ArchiveBytes/mebibyte, "keep about `N` MiB at most in the archive, shared fairly between namespaces; 0 is no bound")
	return func() (structs.Retention, error) {
		if min(r.Age, r.ArchiveAge) < 0 || min(r.Count, r.ArchiveCount, *size) < 0 {
			return r, command.Usagef("no --retention-* or --archive-* flag can be negative; 0 is no bound")
		}
		r.ArchiveBytes = min(*size, math.MaxInt/mebibyte) * mebibyte
		if r == (structs.Retention{}) {
			// An agent would take the zero value for the default, and not for "no bounds".
			r.Count = math.MaxInt
		}
		return r, nil
	}
}
