package agent

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/client"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// The defaults of a server's timeouts.
const (
	DefaultDisconnectAfter = 10 * time.Second
	DefaultLostAfter       = 5 * time.Minute
	DefaultDeadServerAfter = 10 * time.Minute
	// minDisconnectAfter allows for one late heartbeat.
	minDisconnectAfter = 2 * msg.HeartbeatInterval
)

// Config describes an agent. Its zero values choose defaults.
type Config struct {
	// Server and Client are its roles. Dev is both: a cluster of one, which stops its tasks when it shuts down.
	Server, Client, Dev bool
	// Name defaults to the host's name.
	Name, Version string
	// DataDir makes the state durable. Only Dev can do without: its state is then in memory, and tasks use a folder that Shutdown removes.
	DataDir string
	Network
	Security

	// BootstrapExpect is how many servers found the cluster. Join are gossip addresses of servers.
	BootstrapExpect int
	Join            []string
	// A silent node counts as disconnected, and later as lost. A server that is down for DeadServerAfter may be removed.
	DisconnectAfter, LostAfter, DeadServerAfter time.Duration
	// Retention says how long finished workflows are kept. A zero bound means unlimited,
	// but the zero value as a whole stands for structs.DefaultRetention.
	Retention structs.Retention

	// Servers are RPC addresses, for a client that is not also a server.
	Servers []string
	// These describe the node.
	Drivers   []string
	MaxTasks  int
	Labels    map[string]string
	Taints    []structs.Taint
	Resources structs.Resources
	// DiskBudget bounds the logs and artifacts that the node keeps of finished tasks.
	DiskBudget client.DiskBudget
	// KeepBudget bounds its claims, and the artifacts that it keeps under a key.
	KeepBudget client.KeepBudget
	// Images is for the oci driver. Dev turns DockerLogins on unless it is set, and without DataDir keeps images in the user's cache folder.
	Images client.ImageConfig
	// IgnoreImages lets exec and raw_exec take tasks that name an image. Dev implies it if Drivers names only those.
	IgnoreImages bool
	// AllowHostPaths, AllowPrivileged and AllowHostNetwork say what tasks may ask of the node. TaskAddress is where other tasks reach its daemons.
	AllowHostPaths   []string
	AllowPrivileged  bool
	AllowHostNetwork bool
	TaskAddress      string

	// Local is set by `weir run` alone. It lets templates be stubs, and ignores what the node cannot offer.
	Local *server.Local

	// Logger may be nil.
	Logger hclog.Logger
}

// Security says who may talk to an agent.
type Security struct {
	// TLSDir is a folder that `weir tls init` made for the agent's role.
	TLSDir string
	// ACL refuses users without a token even before the first is made.
	ACL bool
	// Insecure allows addresses off loopback without TLSDir and ACL, and serves every user of the machine.
	Insecure bool
	// AllowHosts are further names by which HTTP requests may call an agent that has neither TLSDir nor ACL.
	AllowHosts []string
}

// Check returns the first error in the config that can be found without starting.
func (c Config) Check() error {
	_, err := c.complete()
	return err
}

// complete checks the config and fills in its defaults.
func (c Config) complete() (_ Config, err error) {
	c.DisconnectAfter = cmp.Or(c.DisconnectAfter, DefaultDisconnectAfter)
	c.LostAfter = cmp.Or(c.LostAfter, DefaultLostAfter)
	c.DeadServerAfter = cmp.Or(c.DeadServerAfter, DefaultDeadServerAfter)
	if err := cmp.Or(c.checkRoles(), c.checkAmounts(), c.Images.Check()); err != nil {
		return c, err
	}
	if c.Dev {
		c.Server, c.Client = true, true
		c.IgnoreImages = c.IgnoreImages || registry.Runs(c.Drivers) == structs.HostPrograms
	}
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}
	if c.Name == "" {
		host, _ := os.Hostname()
		c.Name = cmp.Or(host, "localhost")
	}
	if len(c.Name) > 128 || !validName.MatchString(c.Name) {
		return c, fmt.Errorf("the name %.100q is not up to 128 letters, digits, dots, dashes and underscores", c.Name)
	}
	for _, dir := range []*string{&c.DataDir, &c.TLSDir} {
		if *dir != "" && err == nil {
			*dir, err = filepath.Abs(*dir)
		}
	}
	networkErr := c.completeNetwork()
	return c, cmp.Or(err, networkErr)
}

var validName = regexp.MustCompile(`^[\pL\pN_][\pL\pN._-]*$`)

func (c *Config) checkRoles() error {
	switch {
	case !c.Dev && !c.Server && !c.Client:
		return errors.New("an agent needs a role: -server, -client, both, or -dev")
	case c.Dev && (c.Server || c.Client):
		return errors.New("-dev is a server and a client already")
	case !c.Dev && c.DataDir == "":
		return errors.New("a server or a client needs -data-dir")
	case !c.Server && (c.BootstrapExpect != 0 || len(c.Join) > 0):
		return errors.New("-bootstrap-expect and -join are for -server; a client finds its cluster by -servers")
	case (c.Server || c.Dev) && len(c.Servers) > 0:
		return errors.New("-servers is for a client that is no server; servers find each other by -join")
	case c.Client && !c.Server && len(c.Servers) == 0:
		return errors.New("a client needs -servers, the RPC address of at least one server")
	case c.Client && len(c.Drivers) == 0:
		return errors.New("a client runs only the drivers that it is given: add -driver oci, -driver docker, -driver exec or -driver raw_exec")
	case !c.Client && !c.Dev && (len(c.Drivers)+len(c.Labels)+len(c.Taints)+len(c.Resources) > 0 || c.MaxTasks != 0):
		return errors.New("-driver, -max-tasks, -label, -taint and -resource describe a node; add -client to run tasks here")
	case c.KeepBudget != client.KeepBudget{} && !c.Client && !c.Dev:
		return errors.New("-keep-budget bounds a node's claims and keyed artifacts; add -client to run tasks here")
	case c.DiskBudget != client.DiskBudget{} && !c.Client && !c.Dev:
		return errors.New("-disk-budget bounds what a node keeps of its tasks; add -client to run tasks here")
	case !c.Images.IsDefault() && !c.Client && !c.Dev:
		return errors.New("-image-cache, -image-budget, -registry-mirror, -registry-ca and -allow-docker-logins describe a node; add -client to run tasks here")
	case c.IgnoreImages && !c.Client && !c.Dev:
		return errors.New("-ignore-images describes a node; add -client to run tasks here")
	case c.IgnoreImages && len(c.Drivers) > 0 && !registry.Runs(c.Drivers).Has(structs.HostPrograms):
		return errors.New("-ignore-images needs a driver that runs the host's programs: add -driver exec or -driver raw_exec")
	}
	return nil
}

func (c *Config) checkAmounts() error {
	switch r := c.Retention; {
	case c.MaxTasks < 0:
		return fmt.Errorf("the number of tasks at once cannot be %d", c.MaxTasks)
	case c.BootstrapExpect < 0:
		return fmt.Errorf("-bootstrap-expect cannot be %d", c.BootstrapExpect)
	case min(r.Age, r.ArchiveAge) < 0 || min(r.Count, r.ArchiveCount, r.ArchiveBytes) < 0:
		return errors.New("a bound of the retention cannot be negative: use 0 for no bound")
	case c.DisconnectAfter < minDisconnectAfter:
		return fmt.Errorf("-disconnect-after must be at least %s, since heartbeats are %s apart", minDisconnectAfter, msg.HeartbeatInterval)
	case c.LostAfter < c.DisconnectAfter:
		return fmt.Errorf("-lost-after (%s) cannot be less than -disconnect-after (%s)", c.LostAfter, c.DisconnectAfter)
	case c.DeadServerAfter < 0:
		return errors.New("-dead-server-after cannot be negative")
	}
	return nil
}
