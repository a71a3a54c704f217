package http

import (
	"net/http"
	"net/netip"
	"net/url"
	"strings"

	"github.com/weirflow/weir/structs"
)

// guard refuses what a web page of another site could send through its visitor's browser.
// Submitting a workflow is running code, so listening on loopback is not protection enough.
func guard(r *http.Request) error {
	// A page can point its own name at 127.0.0.1, but its requests then carry that name.
	if !isLoopback((&url.URL{Host: r.Host}).Hostname()) {
		return structs.Errorf(structs.CodeForbidden, "the agent answers only to localhost and loopback addresses, not to the host %.200q", r.Host)
	}
	if origin := r.Header.Get("Origin"); origin != "" && !strings.EqualFold(origin, "http://"+r.Host) {
		return structs.Errorf(structs.CodeForbidden, "requests from the web page at %.200q are refused", origin)
	}
	// Images, scripts and links send no Origin.
	if site := r.Header.Get("Sec-Fetch-Site"); site != "" && site != "same-origin" && site != "none" {
		return structs.Errorf(structs.CodeForbidden, "requests from other sites' web pages are refused")
	}
	return nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return strings.EqualFold(host, "localhost") || (err == nil && address.IsLoopback())
}
