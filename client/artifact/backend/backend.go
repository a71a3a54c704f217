// Package backend defines the interface of an artifact store, and holds what several stores share. Start with Backend.
package backend

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// Backend is a store, opened at one artifact's location. It only moves bytes: its caller packs, unpacks and checks them.
// Only an artifact repository, such as an S3 bucket, has keys. Any other store has one object at the location, and is given an empty key.
type Backend interface {
	// Get begins to read a whole object. Like Stat, it fails with ErrAbsent if there is none.
	Get(ctx context.Context, key string) (Content, error)
	// Put stores all that write writes, durably, or else nothing.
	Put(ctx context.Context, key string, write func(io.Writer) error) error
	Delete(ctx context.Context, key string) error
	Stat(ctx context.Context, key string) (Object, error)
	// ReadAt fills p from an object that Stat or List has returned. Calls to it may overlap.
	ReadAt(ctx context.Context, object Object, p []byte, offset int64) error
	// List visits a repository's objects under a prefix, at any depth. It fails with ErrAbsent if there are none.
	List(ctx context.Context, prefix string, visit func(Object) error) error
	// Relay runs in the agent, and writes the object for a Get that the supervisor cannot do by itself. See package relay.
	Relay(ctx context.Context, servers transport.Caller, w io.Writer) error
	Close()
}

// Content is an object that is being read.
type Content struct {
	io.ReadCloser
	// Entries is set if this is not the stored form but a plain tarball of a folder's entries, made for this one read.
	Entries bool
}

// Object describes a stored object. ETag, if the store has one, changes whenever the object does.
type Object struct {
	Key, ETag string
	Size      int64
	Modified  time.Time
}

// UndoTimeout bounds the removal of what a failed save has stored, which goes on after its context has ended.
const UndoTimeout = 10 * time.Second

// ErrAbsent means that a store has no such artifact. It is the only failure that an optional input excuses.
var ErrAbsent = errors.New("no such artifact")

// ErrRestart means that a read broke off and cannot resume. Its caller drops what it has read, and calls Get on the same Backend
// again at once. The store does the waiting, and bounds the tries.
var ErrRestart = errors.New("the download has to begin again")

// NoBucketError means that a repository's whole bucket is missing. That fails any load, but leaves nothing to delete.
type NoBucketError struct{ Err error }

func (e *NoBucketError) Error() string { return e.Err.Error() }

// Base is what a Backend is opened with. It refuses every operation, so a store embeds it and overrides those that it supports.
type Base struct {
	// Request has the artifact, and a value for each Secret that its location requires.
	Request msg.ArtifactRequest
	// Dir is the node's folder for artifacts. It may not exist yet.
	Dir string
	// Timeout is how long a transfer may make no progress.
	Timeout time.Duration
	// Backoff is the longest wait before the first repeat of a request. It doubles with each further one.
	Backoff time.Duration
	// Evicted, if set, says when and why the node has evicted an allocation's held artifacts, or returns "".
	Evicted func(structs.AllocationID) string
}

func (b *Base) kind() string { return b.Request.Address().Kind }

func (b *Base) Get(context.Context, string) (Content, error) {
	return Content{}, fmt.Errorf("an artifact in %s cannot be loaded", b.kind())
}

func (b *Base) Put(context.Context, string, func(io.Writer) error) error {
	return fmt.Errorf("an artifact cannot be saved to %s", b.kind())
}

func (b *Base) Delete(context.Context, string) error {
	return fmt.Errorf("an artifact in %s cannot be deleted", b.kind())
}

func (b *Base) Stat(context.Context, string) (Object, error) {
	return Object{}, msg.Errorf(msg.CodeInvalid, "a node does not serve an artifact in %s", b.kind())
}

func (b *Base) Relay(context.Context, transport.Caller, io.Writer) error {
	return msg.Errorf(msg.CodeInvalid, "the agent does not relay an artifact in %s", b.kind())
}

func (*Base) ReadAt(context.Context, Object, []byte, int64) error    { return errors.ErrUnsupported }
func (*Base) List(context.Context, string, func(Object) error) error { return errors.ErrUnsupported }
func (*Base) Close()                                                 {}

// Secret returns the value of a Secret's entry, or nothing if ref is nil or is optional and missing.
func (b *Base) Secret(ref *spec.KeyRef) string {
	if ref == nil {
		return ""
	}
	return b.Request.Credentials[structs.CredentialKey(ref)]
}

// SecretLine is Secret without the newline that ends a Secret made from a file.
func (b *Base) SecretLine(ref *spec.KeyRef) string { return strings.TrimRight(b.Secret(ref), "\r\n") }

// ContentType is the media type of what is saved under a name. The name counts only for a file that is stored as it is.
func (b *Base) ContentType(name string) string {
	switch a := &b.Request.Artifact; {
	case a.Packing == structs.PackingZip:
		return "application/zip"
	case a.Packing != structs.PackingNone:
		return "application/gzip"
	case a.Folder && !a.Address().Repository:
		return "application/x-tar"
	case path.Ext(name) == ".log":
		return "text/plain; charset=utf-8" // Hosts' tables lack this one, or give it a type that browsers do not show.
	}
	return cmp.Or(mime.TypeByExtension(path.Ext(name)), "application/octet-stream")
}

const dialTimeout = 30 * time.Second

// Route leads to addresses that neither the host nor a proxy can reach, such as those of a workflow's daemons.
type Route struct {
	To   netip.Prefix
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
}

type routeKey struct{}

// WithRoute has the transfers under a context use a route. Each transfer has its own transport, so no other gets its connections.
func WithRoute(ctx context.Context, route *Route) context.Context {
	return context.WithValue(ctx, routeKey{}, route)
}

// routeTo returns the context's route if it leads to a host, and otherwise nil.
func routeTo(ctx context.Context, host string) *Route {
	route, _ := ctx.Value(routeKey{}).(*Route)
	if ip, err := netip.ParseAddr(host); route == nil || err != nil || !route.To.Contains(ip) {
		return nil
	}
	return route
}

// NewTransport returns an HTTP transport that never decompresses a body, and gives up on a server that is silent for Timeout.
func (b *Base) NewTransport() *http.Transport {
	return &http.Transport{
		Proxy: func(request *http.Request) (*url.URL, error) {
			if routeTo(request.Context(), request.URL.Hostname()) != nil {
				return nil, nil
			}
			return http.ProxyFromEnvironment(request)
		},
		TLSClientConfig:     &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     dialTimeout,
		DisableCompression:  true,
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			dial := (&net.Dialer{Timeout: dialTimeout}).DialContext
			host, _, _ := net.SplitHostPort(address)
			if route := routeTo(ctx, host); route != nil {
				dial = route.Dial
			}
			conn, err := dial(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return &timeoutConn{conn, b.Timeout}, nil
		},
	}
}

// timeoutConn extends its deadline at each read and write. That fails only on a closed connection, as the read or write then does.
type timeoutConn struct {
	net.Conn
	timeout time.Duration
}

func (c *timeoutConn) Read(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Read(p)
}

func (c *timeoutConn) Write(p []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.timeout))
	return c.Conn.Write(p)
}
