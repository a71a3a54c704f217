package artifact

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

const dialPatience = 30 * time.Second

// newTransport passes bodies on as they are, and gives up on a server that has fallen silent.
func (s *Store) newTransport(config *tls.Config) *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		TLSClientConfig:     config,
		TLSHandshakeTimeout: dialPatience,
		IdleConnTimeout:     dialPatience,
		DisableCompression:  true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: dialPatience}).DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &watchedConn{conn, s.patience}, nil
		},
	}
}

type watchedConn struct {
	net.Conn
	patience time.Duration
}

func (c *watchedConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // a closed connection fails below
	return c.Conn.Read(p)
}

func (c *watchedConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.patience)) // likewise
	return c.Conn.Write(p)
}

// keyring looks up Secrets' entries in an order, and remembers the first that is missing.
type keyring struct {
	values structs.Credentials
	err    error
}

func (k *keyring) get(ref *spec.KeyRef) string {
	if ref == nil {
		return ""
	}
	value, found := k.values[structs.CredentialKey(ref)]
	if !found && !ref.Optional && k.err == nil {
		k.err = fmt.Errorf("the node was not given the key %q of the Secret %q", ref.Key, ref.Name)
	}
	return value
}

// line leaves out the newline with which a Secret made from a file ends.
func (k *keyring) line(ref *spec.KeyRef) string { return strings.TrimRight(k.get(ref), "\r\n") }
