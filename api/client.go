package api

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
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
	DefaultAddress = "http://127.0.0.1:" + defaultPort
	defaultPort    = "2746"
	// DefaultNamespace holds the objects that name no other.
	DefaultNamespace = "default"
	// AllNamespaces is the namespace in which lists cover the whole cluster.
	AllNamespaces = "*"
	// Latest may stand for the name of the namespace's newest workflow.
	Latest = "@latest"
)

// Config says how to reach a cluster. The zero value reaches a local agent.
type Config struct {
	// Addresses are the URLs, or hosts with or without a port, of agents of one cluster.
	Addresses []string
	Namespace string
	Token     string
	// CAFile, if set, holds the only certificates that are trusted, in PEM. Addresses without a scheme then mean https.
	CAFile string
	// RetryFor is how long a request is repeated while the cluster cannot serve it.
	// Zero means ten seconds. If it is negative, each address is tried once.
	RetryFor time.Duration
	// HTTPClient replaces the default one, and with it CAFile's trust. A Timeout on it cuts blocking queries and log streams short.
	HTTPClient *http.Client
}

// ConfigFromEnv reads WEIR_ADDR (comma-separated), WEIR_NAMESPACE, WEIR_TOKEN and WEIR_CACERT.
func ConfigFromEnv() Config {
	return Config{
		Addresses: strings.Fields(strings.ReplaceAll(os.Getenv("WEIR_ADDR"), ",", " ")),
		Namespace: os.Getenv("WEIR_NAMESPACE"),
		Token:     strings.TrimSpace(os.Getenv("WEIR_TOKEN")),
		CAFile:    os.Getenv("WEIR_CACERT"),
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
	// untraced is set for a caller's own HTTP client, which may not report when it has connected.
	untraced bool
}

// New checks the configuration and returns a client. It makes no connection.
func New(config Config) (*Client, error) {
	c := &Client{
		preferred: new(atomic.Int64),
		namespace: cmp.Or(config.Namespace, DefaultNamespace),
		token:     config.Token,
		retryFor:  cmp.Or(config.RetryFor, 10*time.Second),
		http:      cmp.Or(config.HTTPClient, defaultHTTPClient),
		untraced:  config.HTTPClient != nil,
	}
	scheme := "http://"
	if config.CAFile != "" {
		scheme = "https://"
	}
	if config.CAFile != "" && config.HTTPClient == nil {
		authority, err := readCA(config.CAFile)
		if err != nil {
			return nil, err
		}
		c.http = newHTTPClient(&tls.Config{RootCAs: authority})
	}
	if len(config.Addresses) == 0 {
		config.Addresses = []string{strings.TrimPrefix(DefaultAddress, "http://")}
	}
	for _, address := range config.Addresses {
		base, err := baseURL(address, scheme)
		if err != nil {
			return nil, err
		}
		c.addresses = append(c.addresses, base)
	}
	return c, nil
}

// Namespace returns the namespace that the client works in.
func (c *Client) Namespace() string { return c.namespace }

// Address returns the URL of the agent that last served a request, or else of the first.
func (c *Client) Address() string { return c.addresses[c.preferred.Load()] }

// InNamespace returns a client for another namespace that shares this one's connections.
func (c *Client) InNamespace(namespace string) *Client {
	other := *c
	other.namespace = cmp.Or(namespace, DefaultNamespace)
	return &other
}

var defaultHTTPClient = newHTTPClient(nil)

func newHTTPClient(trust *tls.Config) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			// This never picks a proxy for localhost or a loopback address.
			Proxy:                 http.ProxyFromEnvironment,
			DialContext:           (&net.Dialer{Timeout: 5 * time.Second}).DialContext,
			TLSClientConfig:       trust,
			TLSHandshakeTimeout:   10 * time.Second,
			ExpectContinueTimeout: 10 * time.Second,
			MaxIdleConnsPerHost:   16,
			IdleConnTimeout:       30 * time.Second,
		},
		// Following a redirect would turn a write into a read, and report it as done.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

func readCA(path string) (*x509.CertPool, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("reading the CA: %w", err)
	}
	authority := x509.NewCertPool()
	if found := authority.AppendCertsFromPEM(text); !found {
		return nil, fmt.Errorf("%s holds no certificate in PEM", path)
	}
	return authority, nil
}

func baseURL(address, scheme string) (string, error) {
	full := address
	if !strings.Contains(full, "://") {
		full = scheme + full
	}
	u, err := url.Parse(full)
	if err != nil || u.Host == "" || u.RawQuery != "" || u.Fragment != "" || (u.Scheme != "http" && u.Scheme != "https") {
		return "", fmt.Errorf("%q is not an agent's address, such as %s", address, DefaultAddress)
	}
	if full != address && u.Port() == "" {
		u.Host = net.JoinHostPort(u.Hostname(), defaultPort)
	}
	return strings.TrimRight(u.String(), "/"), nil
}
