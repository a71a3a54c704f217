package network

import (
	"fmt"
	"net/netip"
	"os"
	"strings"
	"sync"
)

const (
	dnsPort = 53
	// mostNameServers is how many the C libraries and Go take from a resolv.conf.
	mostNameServers = 3
)

// resolvers follows the host's resolv.conf.
//
// The host's name servers are often where no task may go: on its loopback, at a link-local address or behind IPv6. So tasks
// ask at the router's address and the next two, and port 53 of each stands for one of the host's servers.
type resolvers struct {
	path string

	mu     sync.Mutex
	read   os.FileInfo
	parsed *resolvConf
}

type resolvConf struct {
	// servers maps the address that a task asks to the host's server.
	servers  map[netip.Addr]netip.Addr
	forTasks string
}

// server returns the host's name server that an address stands for.
func (r *resolvers) server(alias netip.AddrPort) (_ netip.AddrPort, ok bool) {
	if alias.Port() != dnsPort {
		return alias, false
	}
	server, ok := r.current().servers[alias.Addr()]
	return netip.AddrPortFrom(server, dnsPort), ok
}

// current reads the file again if it has changed, as when a laptop joins another network.
func (r *resolvers) current() *resolvConf {
	info, _ := os.Stat(r.path)
	r.mu.Lock()
	defer r.mu.Unlock()
	if !os.SameFile(info, r.read) || !info.ModTime().Equal(r.read.ModTime()) || info.Size() != r.read.Size() {
		text, _ := os.ReadFile(r.path) // A missing file means the defaults.
		r.read, r.parsed = info, parseResolvConf(string(text))
	}
	return r.parsed
}

func parseResolvConf(text string) *resolvConf {
	var servers []netip.Addr
	var kept strings.Builder
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		if len(words) < 2 {
			continue
		}
		switch words[0] {
		case "nameserver":
			if server, err := netip.ParseAddr(words[1]); err == nil && len(servers) < mostNameServers {
				servers = append(servers, server.Unmap())
			}
		case "search", "domain", "options", "sortlist":
			fmt.Fprintln(&kept, strings.Join(words, " "))
		}
	}
	if len(servers) == 0 {
		servers = []netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	}
	conf, alias := &resolvConf{servers: map[netip.Addr]netip.Addr{}}, router
	for _, server := range servers {
		conf.servers[alias] = server
		conf.forTasks += "nameserver " + alias.String() + "\n"
		alias = alias.Next()
	}
	conf.forTasks += kept.String()
	return conf
}
