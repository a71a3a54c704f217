// Package testcluster runs the built binary as three servers and two clients on loopback, and lets a test inject
// faults. Start with Start, and then Member. Agents reach the servers' RPC and gossip ports through proxies, which
// can be partitioned. The test reaches every agent's HTTP port directly.
package testcluster

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/network"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

const (
	servers, clients = 3, 2
	// Device is the named resource of which each client has one.
	Device = "example.com/device"
	// RetentionCount is the servers' -retention-count under Options.ShortRetention.
	RetentionCount = 10
)

// Options are how a cluster differs from the defaults.
type Options struct {
	// Secured turns on TLS and tokens.
	Secured bool
	// ShortTimeouts has the servers count a silent node as disconnected, and then as lost, within seconds.
	ShortTimeouts bool
	// ShortRetention has the servers archive all but a few finished workflows.
	ShortRetention bool
	// MaxTasks is how many tasks each client runs at once. The default is 3, which is low enough for a workload to reach.
	MaxTasks int
	// Driver is that of the clients. The default is raw_exec.
	Driver string
	// FirstRelease starts the agents with the first release's binary, until Member.Upgrade.
	FirstRelease bool
	// Features are what the test's faults need of the agents' machines. The test skips if one cannot be had.
	Features []Feature
}

// Cluster is a running cluster, and a shell whose commands talk to any of its servers.
type Cluster struct {
	*harness.Shell
	Options
	Servers, Clients []*Member
	// API fails over between the servers, and keeps trying for as long as a client does by default.
	API *api.Client
	// LogDir holds the agents' logs, and whatever else should be kept if the test fails.
	LogDir string

	t       testing.TB
	network *network.Network
	// agentShell starts the agents, and has no token. access has the CA and the token with which the test calls them.
	agentShell *harness.Shell
	access     api.Config
	// furthestAhead is the most that any clock has been set ahead.
	furthestAhead time.Duration
}

// Start returns a healthy cluster. At the test's end every agent that still runs must shut down cleanly.
func Start(t testing.TB, options Options) *Cluster {
	t.Helper()
	options.MaxTasks = cmp.Or(options.MaxTasks, 3)
	c := &Cluster{Options: options, t: t, network: network.New(), agentShell: harness.NewShell(t)}
	c.LogDir = filepath.Join(c.agentShell.Dir, "logs")
	harness.Must(c.t, os.Mkdir(c.LogDir, 0o700))
	t.Cleanup(c.close)
	c.requireFeatures()
	if c.Secured {
		c.agentShell.Run(0, "tls", "init", "tls")
		c.access.CAFile = filepath.Join(c.agentShell.Dir, "tls", "ca.pem")
	}
	c.configureMembers()
	c.connect()
	c.UndoFaults()
	if c.Secured {
		c.Await("a server knows a leader", c.API.Health)
		c.access.Token = strings.TrimSpace(c.Run(0, "acl", "bootstrap").Stdout)
		c.connect()
	}
	c.AwaitHealthy()
	return c
}

// configureMembers gives each agent its name, addresses and flags.
func (c *Cluster) configureMembers() {
	var gossipAddresses []string
	for i := range servers {
		m := c.newMember("server", i)
		rpc, gossip := harness.ClosedAddress(c.t), harness.ClosedAddress(c.t)
		gossipProxy := c.proxy(m, gossip)
		m.rpcProxy = c.proxy(m, rpc)
		m.args = append(m.args, "-rpc-addr", rpc, "-advertise-rpc", m.rpcProxy, "-serf-addr", gossip, "-advertise-serf", gossipProxy)
		if c.ShortTimeouts {
			m.args = append(m.args, "-disconnect-after", "2s", "-lost-after", "3s")
		}
		if c.ShortRetention {
			m.args = append(m.args, "-retention-count", strconv.Itoa(RetentionCount))
		}
		c.Servers = append(c.Servers, m)
		m.equip(ServerMemory)
		gossipAddresses = append(gossipAddresses, gossipProxy)
	}
	for _, m := range c.Servers {
		m.args = append(m.args, "-bootstrap-expect", strconv.Itoa(servers), "-join", strings.Join(gossipAddresses, ","))
	}
	for i := range clients {
		m := c.newMember("client", i)
		// Each client is given one server, and must learn of the others.
		m.args = append(m.args, "-servers", c.Servers[i].rpcProxy, "-driver", cmp.Or(c.Driver, "raw_exec"), "-max-tasks", strconv.Itoa(c.MaxTasks), "-resource", Device+"=1")
		c.Clients = append(c.Clients, m)
		m.equip(ClientMemory)
	}
}

func (c *Cluster) proxy(m *Member, port string) string {
	front, err := c.network.Proxy(m.Name, port)
	harness.Must(c.t, err)
	return front
}

func (c *Cluster) newMember(role string, i int) *Member {
	m := &Member{Name: fmt.Sprintf("%s-%d", role, i+1), Address: harness.ClosedAddress(c.t), cluster: c, harms: map[Harm][]Period{}}
	if c.FirstRelease {
		m.binary = harness.FirstRelease(c.t)
	}
	m.DataDir = filepath.Join(c.agentShell.Dir, m.Name)
	m.args = []string{"agent", "-" + role, "-name", m.Name, "-data-dir", m.DataDir, "-http-addr", m.Address, "-log-level", "debug"}
	if c.Secured {
		m.args = append(m.args, "-tls-dir", filepath.Join("tls", role), "-acl")
	}
	return m
}

// connect makes the shells and the API clients. They use the token once there is one.
func (c *Cluster) connect() {
	c.Shell, c.API = c.shellFor(c.Servers...), c.ClientFor(0, c.Servers...)
	for _, m := range c.Members() {
		m.Shell, m.API = c.shellFor(m), c.ClientFor(-1, m)
	}
}

func addressesOf(members []*Member) (addresses []string) {
	for _, m := range members {
		addresses = append(addresses, m.Address)
	}
	return addresses
}

func (c *Cluster) shellFor(members ...*Member) *harness.Shell {
	return c.agentShell.With("WEIR_ADDR="+strings.Join(addressesOf(members), ","), "WEIR_CACERT="+c.access.CAFile, "WEIR_TOKEN="+c.access.Token)
}

// ClientFor returns a client of some agents. retryFor is as in api.Config.
func (c *Cluster) ClientFor(retryFor time.Duration, members ...*Member) *api.Client {
	config := c.access
	config.Addresses, config.RetryFor = addressesOf(members), retryFor
	client, err := api.New(config)
	harness.Must(c.t, err)
	return client
}

// Get sends a plain GET request to an agent, for a reply that is too large to decode.
func (m *Member) Get(ctx context.Context, path string) (*http.Response, error) {
	access, scheme, transport := m.cluster.access, "http://", &http.Transport{DisableKeepAlives: true, DisableCompression: true}
	if ca, err := os.ReadFile(access.CAFile); err == nil {
		scheme, transport.TLSClientConfig = "https://", &tls.Config{RootCAs: x509.NewCertPool()}
		transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(ca)
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+m.Address+path, nil)
	if err != nil {
		return nil, err
	}
	if access.Token != "" {
		request.Header.Set("Authorization", "Bearer "+access.Token)
	}
	return transport.RoundTrip(request)
}

// Members returns the servers, and then the clients.
func (c *Cluster) Members() []*Member { return slices.Concat(c.Servers, c.Clients) }

func (c *Cluster) Member(name string) *Member {
	members := c.Members()
	return members[slices.IndexFunc(members, func(m *Member) bool { return m.Name == name })]
}

// Except returns members without the excluded ones.
func Except(members []*Member, excluded ...*Member) []*Member {
	return slices.DeleteFunc(slices.Clone(members), func(m *Member) bool { return slices.Contains(excluded, m) })
}

// Partition cuts the links between an agent and the others that are given.
func (c *Cluster) Partition(mode network.Mode, m *Member, others ...*Member) {
	c.network.Partition(mode, m.Name, c.hosts(others)...)
}

// Degrade makes the links between an agent and the others that are given slow or lossy, until Heal.
func (c *Cluster) Degrade(quality network.Quality, m *Member, others ...*Member) {
	c.network.Degrade(quality, m.Name, c.hosts(others)...)
}

// Mute drops what an agent sends to the others that are given, while it still hears them.
func (c *Cluster) Mute(m *Member, others ...*Member) {
	for _, other := range c.hosts(others) {
		c.network.Mute(m.Name, other)
	}
}

// hosts returns the agents' names in the network. It skips the test if the proxies cannot tell them apart.
func (c *Cluster) hosts(members []*Member) (names []string) {
	if err := Links.Probe(c.t); err != nil {
		testenv.Lacks(c.t, string(Links), err)
	}
	for _, m := range members {
		names = append(names, m.Name)
	}
	return names
}

// Isolate cuts an agent off from all others.
func (c *Cluster) Isolate(mode network.Mode, m *Member) { c.Partition(mode, m, c.Members()...) }

// Heal makes every link perfect again.
func (c *Cluster) Heal() { c.network.Heal() }

// UndoFaults heals the network, makes room on the disks, thaws what is frozen, and starts the agents that are down.
func (c *Cluster) UndoFaults() {
	c.t.Helper()
	c.Heal()
	for _, m := range c.Members() {
		m.makeRoom()
		m.Thaw()
		if m.outdated {
			m.Kill()
			m.Upgrade()
		} else if m.process == nil {
			m.Start()
		}
	}
}
