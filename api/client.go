// Package api is the Go client of Weir's HTTP API. It depends on the standard library alone.
//
// A Client tries its addresses in turn, and repeats for a bounded time a request that an agent could not serve.
// Every write carries one idempotency key through all its tries, so it takes effect at most once.
//
// A call fails with the context's error; with one that matches [ErrUnavailable] or [ErrOutcomeUnknown];
// or with an [*Error], which is the cluster's refusal.
package api

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// DefaultAddress is where an agent listens unless told otherwise.
	DefaultAddress = "http://127.0.0.1:2746"
	// DefaultNamespace holds the objects that name no other.
	DefaultNamespace = "default"
	// AllNamespaces is the namespace in which lists cover the whole cluster.
	AllNamespaces = "*"
	// Latest may stand for the name of the namespace's newest workflow.
	Latest = "@latest"
)

// Config says how to reach a cluster. The zero value reaches a local agent.
type Config struct {
	// Addresses are the URLs, or host:port pairs, of agents of one cluster.
	Addresses []string
	Namespace string
	Token     string
	// RetryFor is how long a request is repeated while the cluster cannot serve it.
	// Zero means ten seconds. If it is negative, each address is tried once.
	RetryFor time.Duration
	// HTTPClient replaces the default one. A Timeout on it cuts blocking queries and log streams short.
	HTTPClient *http.Client
}

// ConfigFromEnv reads WEIR_ADDR (comma-separated), WEIR_NAMESPACE and WEIR_TOKEN.
func ConfigFromEnv() Config {
	return Config{
		Addresses: strings.Fields(strings.ReplaceAll(os.Getenv("WEIR_ADDR"), ",", " ")),
		Namespace: os.Getenv("WEIR_NAMESPACE"),
		Token:     os.Getenv("WEIR_TOKEN"),
	}
}

// Client calls a cluster within one namespace. It is safe for concurrent use.
type Client struct {
	addresses []string
	// preferred is the position of the address that last served a request.
	preferred *atomic.Int64
	namespace string
	token     string
	retryFor  time.Duration
	http      *http.Client
}

// New checks the configuration and returns a client. It makes no connection.
func New(config Config) (*Client, error) {
	c := &Client{
		preferred: new(atomic.Int64),
		namespace: cmp.Or(config.Namespace, DefaultNamespace),
		token:     config.Token,
		retryFor:  cmp.Or(config.RetryFor, 10*time.Second),
		http:      cmp.Or(config.HTTPClient, defaultHTTPClient),
	}
	for _, address := range config.Addresses {
		base, err := baseURL(address)
		if err != nil {
			return nil, err
		}
		c.addresses = append(c.addresses, base)
	}
	if len(c.addresses) == 0 {
		c.addresses = []string{DefaultAddress}
	}
	return c, nil
}

// Namespace returns the namespace that the client works in.
func (c *Client) Namespace() string { return c.namespace }

// InNamespace returns a client for another namespace that shares this one's connections.
func (c *Client) InNamespace(namespace string) *Client {
	other := *c
	other.namespace = cmp.Or(namespace, DefaultNamespace)
	return &other
}

var defaultHTTPClient = &http.Client{
	Transport: &http.Transport{
		// This never picks a proxy for localhost or a loopback address.
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		MaxIdleConnsPerHost: 16,
		IdleConnTimeout:     30 * time.Second,
	},
	// Following a redirect would turn a write into a read, and report it as done.
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func baseURL(address string) (string, error) {
	full := address
	if !strings.Contains(full, "://") {
		full = "http://" + full
	}
	u, err := url.Parse(full)
	if err != nil || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", fmt.Errorf("%q is not an agent's address, such as %s", address, DefaultAddress)
	}
	return strings.TrimRight(u.String(), "/"), nil
}
