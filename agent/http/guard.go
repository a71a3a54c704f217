package http

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/weirflow/weir/structs/msg"
)

// guard refuses what a web page of another site could send through its visitor's browser.
// Submitting a workflow is running code, so listening on loopback is not protection enough.
func (c *Config) guard(r *http.Request) error {
	if !c.answersTo(r) {
		return msg.Errorf(msg.CodeForbidden, "the agent does not answer to the host %.200q; -allow-host adds a name", r.Host)
	}
	// The scheme is left out, since a proxy may have ended the TLS.
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) && !strings.EqualFold(origin, "https://"+r.Host) {
		return msg.Errorf(msg.CodeForbidden, "requests from the web page at %.200q are refused", origin)
	}
	// Images, scripts and links send no Origin.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return msg.Errorf(msg.CodeForbidden, "requests from other sites' web pages are refused")
	}
	return nil
}

// answersTo stops a page that has pointed its own name at the agent, since its requests then carry that name.
// No browser would take the agent's certificate for such a page. Nor has it a token, but it could make the first, as its visitor.
func (c *Config) answersTo(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	_, err := netip.ParseAddr(host)
	needsToken := c.NeedsToken && (c.Insecure || r.URL.Path != "/v1/acl/bootstrap")
	return c.TLS != nil || needsToken || isLoopback(host) || c.Exposed && err == nil ||
		slices.ContainsFunc(c.Hosts, func(allowed string) bool { return strings.EqualFold(allowed, host) })
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
