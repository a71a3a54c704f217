package agent

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/structs"
)

const (
	defaultHTTPAddr = "127.0.0.1:2746"
	defaultRPCAddr  = "127.0.0.1:0"
)

// Config describes an agent.
type Config struct {
	// Dev runs a server and a client in one process. It is the only mode so far.
	Dev bool
	// Name is the node's name; by default, the host's.
	Name string
	// DataDir makes the state durable. Without it the state is in memory, and tasks use a folder that Shutdown removes.
	DataDir string
	// HTTPAddr and RPCAddr are host:port on loopback, where port 0 picks a free one.
	// By default they are 127.0.0.1:2746 and a free port.
	HTTPAddr, RPCAddr string

	// Drivers, MaxTasks and Labels describe the node. Their zero values choose defaults.
	Drivers  []string
	MaxTasks int
	Labels   map[string]string

	// Retention says how long finished workflows are kept. A zero bound is no bound,
	// but the zero value as a whole stands for structs.DefaultRetention.
	Retention structs.Retention

	// Logger may be nil.
	Logger hclog.Logger
}

// complete checks the config and fills in its defaults.
func (c Config) complete() (Config, error) {
	if !c.Dev {
		return c, errors.New("this version runs an agent only as a server and a client in one: use -dev")
	}
	if c.MaxTasks < 0 {
		return c, fmt.Errorf("the number of tasks at once cannot be %d", c.MaxTasks)
	}
	if r := c.Retention; min(r.Age, r.ArchiveAge) < 0 || min(r.Count, r.ArchiveCount, r.ArchiveBytes) < 0 {
		return c, errors.New("a bound of the retention cannot be negative: use 0 for no bound")
	}
	if c.Logger == nil {
		c.Logger = hclog.NewNullLogger()
	}
	if c.Name == "" {
		host, _ := os.Hostname()
		c.Name = cmp.Or(host, "localhost")
	}
	var httpErr, rpcErr, dirErr error
	c.HTTPAddr, httpErr = loopbackAddr("HTTP", cmp.Or(c.HTTPAddr, defaultHTTPAddr))
	c.RPCAddr, rpcErr = loopbackAddr("RPC", cmp.Or(c.RPCAddr, defaultRPCAddr))
	if c.DataDir != "" {
		c.DataDir, dirErr = filepath.Abs(c.DataDir)
	}
	return c, errors.Join(httpErr, rpcErr, dirErr)
}

// loopbackAddr returns the address to bind. It resolves no name, as one could lead anywhere.
func loopbackAddr(what, address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return "", fmt.Errorf("the %s address %q is not host:port", what, address)
	}
	if strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	if ip, err := netip.ParseAddr(host); err != nil || !ip.IsLoopback() {
		return "", fmt.Errorf("the %s address %q is not on loopback: whoever can reach an agent can run code on it, "+
			"and this version has no TLS or tokens; use 127.0.0.1:%s", what, address, port)
	}
	return net.JoinHostPort(host, port), nil
}
