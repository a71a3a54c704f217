package agent

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

const (
	loopback = "127.0.0.1"
	httpPort = "2746"
	rpcPort  = "2747"
	serfPort = "2748"
	freePort = "0"
)

// Network is where an agent listens. A client that is not also a server has only the HTTP port.
type Network struct {
	// Bind is the IP of the addresses below that are not given; by default 127.0.0.1.
	Bind string
	// These are IP:port, where port 0 picks a free one. Dev takes a free port for RPC, and gossips only if SerfAddr is given.
	HTTPAddr, RPCAddr, SerfAddr string
	// These are where other agents reach the ports, if not at their own addresses. AdvertiseRPC may be a host name.
	AdvertiseRPC, AdvertiseSerf string
}

// completeNetwork fills in the default addresses, and checks them all.
func (c *Config) completeNetwork() (err error) {
	bind := cmp.Or(c.Bind, loopback)
	if _, err := parseIP(bind); err != nil {
		return fmt.Errorf("-bind wants an IP address, not %q", bind)
	}
	complete := func(what string, address *string, port string) {
		if err == nil {
			*address, err = c.checkBindAddress(what, cmp.Or(*address, net.JoinHostPort(bind, port)))
		}
	}
	complete("HTTP", &c.HTTPAddr, httpPort)
	if c.Dev {
		complete("RPC", &c.RPCAddr, freePort)
	} else if c.Server {
		complete("RPC", &c.RPCAddr, rpcPort)
	}
	if c.gossips() {
		complete("gossip", &c.SerfAddr, serfPort)
	}
	var joinErr, serversErr error
	c.Join, joinErr = withPorts("-join", c.Join, serfPort)
	c.Servers, serversErr = withPorts("-servers", c.Servers, rpcPort)
	return cmp.Or(err, joinErr, serversErr)
}

func (c *Config) gossips() bool { return c.Server && (!c.Dev || c.SerfAddr != "") }

// checkBindAddress returns the address to bind. It accepts no host name but localhost, since a name could resolve to any address.
func (c *Config) checkBindAddress(what, address string) (string, error) {
	host, port, err := net.SplitHostPort(address)
	if _, portErr := strconv.ParseUint(port, 10, 16); err != nil || portErr != nil {
		return "", fmt.Errorf("the %s address %q is not host:port", what, address)
	}
	ip, err := parseIP(cmp.Or(host, "0.0.0.0"))
	if err != nil {
		return "", fmt.Errorf("the %s address %q is not on loopback, nor an IP address and a port, such as %s:%s", what, address, loopback, port)
	}
	if missing := c.missingFlags(); !ip.IsLoopback() && missing != "" {
		return "", fmt.Errorf("the %s address %q is not on loopback, and whoever can reach an agent can run code on its cluster: "+
			"add %s, or accept that with -insecure", what, address, missing)
	}
	return net.JoinHostPort(ip.String(), port), nil
}

// missingFlags names the flags that the agent would need in order to listen off loopback.
func (s Security) missingFlags() string {
	var flags []string
	if s.TLSDir == "" && !s.Insecure {
		flags = append(flags, "-tls-dir (see `weir tls init`)")
	}
	if !s.ACL && !s.Insecure {
		flags = append(flags, "-acl")
	}
	return strings.Join(flags, " and ")
}

func parseIP(host string) (netip.Addr, error) {
	if strings.EqualFold(host, "localhost") {
		host = loopback
	}
	return netip.ParseAddr(host)
}

// withPorts gives the default port to the addresses that have none.
func withPorts(flag string, addresses []string, port string) (full []string, err error) {
	for _, given := range addresses {
		host, own, err := net.SplitHostPort(strings.TrimSpace(given))
		if err != nil {
			host, own = strings.Trim(given, "[] "), port
		}
		_, notIP := netip.ParseAddr(host)
		if n, err := strconv.ParseUint(own, 10, 16); err != nil || n == 0 || host == "" || notIP != nil && strings.ContainsAny(host, "/:@ ") {
			return nil, fmt.Errorf("%s wants host or host:port, not %q", flag, given)
		}
		full = append(full, net.JoinHostPort(host, own))
	}
	return full, nil
}

// advertiseAddress returns where other agents reach a bound port.
func advertiseAddress(flag, given string, bound netip.AddrPort) (string, error) {
	port := strconv.Itoa(int(bound.Port()))
	switch {
	case given != "":
		full, err := withPorts(flag, []string{given}, port)
		return strings.Join(full, ""), err
	case !bound.Addr().Unmap().IsUnspecified():
		return netip.AddrPortFrom(bound.Addr().Unmap(), bound.Port()).String(), nil
	}
	ip, err := soleAddress()
	if err != nil {
		return "", fmt.Errorf("%w; say with %s which one other agents should use", err, flag)
	}
	return net.JoinHostPort(ip, port), nil
}

// soleAddress is the machine's IPv4 address off loopback, if it has just one.
func soleAddress() (string, error) {
	all, err := net.InterfaceAddrs()
	if err != nil {
		return "", fmt.Errorf("listing the machine's addresses: %w", err)
	}
	var found []string
	for _, address := range all {
		if network, ok := address.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
			found = append(found, network.IP.String())
		}
	}
	if len(found) != 1 {
		return "", fmt.Errorf("the machine has %d IPv4 addresses off loopback %v", len(found), found)
	}
	return found[0], nil
}

// gossipAddresses returns the address to bind and the one to advertise.
func (n Network) gossipAddresses() (bind, advertise netip.AddrPort, err error) {
	bind = netip.MustParseAddrPort(n.SerfAddr)
	// If the port is bound to every address, the host of -advertise-rpc also serves for gossip.
	host, _, noPort := net.SplitHostPort(n.AdvertiseRPC)
	if noPort != nil {
		host = n.AdvertiseRPC
	}
	if !bind.Addr().IsUnspecified() {
		host = ""
	}
	address, err := advertiseAddress("-advertise-serf", cmp.Or(n.AdvertiseSerf, host), bind)
	if err != nil {
		return bind, advertise, err
	}
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return bind, advertise, fmt.Errorf("the address to advertise for gossip: %w", err)
	}
	return bind, netip.AddrPortFrom(resolved.AddrPort().Addr().Unmap(), uint16(resolved.Port)), nil
}

func boundAt(port net.Listener) netip.AddrPort { return port.Addr().(*net.TCPAddr).AddrPort() }

// listen opens the HTTP or the RPC port.
func (a *Agent) listen(what, address string) (net.Listener, error) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("cannot open the %s port: %w; -%s-addr names another", what, err, strings.ToLower(what))
	}
	a.closers = append(a.closers, func() error {
		_ = listener.Close() // Whatever served on it may have closed it already.
		return nil
	})
	return listener, nil
}
