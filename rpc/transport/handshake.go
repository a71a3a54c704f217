package transport

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/google/uuid"

	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

// A connection opens with TLS, if the cluster uses it; then the dialer sends the magic and a Hello, and gets a welcome.
const (
	magic            = "WEIR"
	tlsHandshakeByte = 0x16
)

// Protocol says what a connection carries after its handshake.
type Protocol uint8

// The protocols. The values are only ever added to.
const (
	// ProtocolRaft is Raft's own, from one server to another.
	ProtocolRaft Protocol = iota + 1
	// ProtocolServer is a Session between servers, and ProtocolNode one from a client.
	ProtocolServer
	ProtocolNode
)

// Hello is how a dialer introduces itself.
type Hello struct {
	Protocol Protocol
	// Cluster is the ID of the dialer's cluster, once it has one. A node's must be in the lineage of the server's state.
	Cluster string
	// Target is the ID of the server that a Raft connection is meant for, so that another at its address cannot vote in its name.
	Target string
	// Key is the secret from which a node's ID derives.
	Key string
}

// CheckLineage returns an error if a server's state does not descend from a node's cluster. Registering there would stop the node's tasks.
func CheckLineage(lineage structs.Lineage, cluster string) error {
	switch {
	case cluster == "" || lineage.Has(cluster):
		return nil
	case lineage == "":
		return errors.New("it has no cluster's state yet")
	}
	return errors.New("it is of another cluster than this client's. Restore a backup there; " +
		"or to join it and end the node's tasks, remove the file `cluster` from the client's data folder and restart it")
}

// IDOf derives an agent's ID from its key. A node thus proves its ID by showing the key, and no server has to store it.
func IDOf(key string) string {
	const customVersion = 8
	return uuid.NewHash(sha256.New(), uuid.Nil, []byte(key), customVersion).String()
}

// welcome is the server's answer to a Hello. Refusal is empty if the dialer is accepted.
type welcome struct{ Refusal string }

// OtherUserError explains why another agent is refused after it has failed a check of package sockowner.
func OtherUserError(cause error) error {
	return fmt.Errorf("without TLS an agent talks only to those of its own user and of root, but %w; "+
		"run the agents as one user, or give each -tls-dir or -insecure", cause)
}

// Dial connects to a server's RPC port. keys is nil in a cluster without TLS. check, if set, sees the connection before anything is sent.
func Dial(ctx context.Context, address string, keys *certs.Keys, check func(net.Conn) error, hello Hello) (net.Conn, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, limits.HandshakeTimeout, fmt.Errorf("it did not answer within %s", limits.HandshakeTimeout))
	defer cancel()
	raw, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if check != nil {
		if err := check(raw); err != nil {
			raw.Close()
			return nil, fmt.Errorf("connecting to %s: %w", address, OtherUserError(err))
		}
	}
	disarm := context.AfterFunc(ctx, func() { raw.Close() })
	conn, err := sendHello(raw, keys, hello)
	if disarmed := disarm(); !disarmed {
		err = context.Cause(ctx)
	}
	if err != nil {
		raw.Close()
		return nil, fmt.Errorf("connecting to %s: %w", address, err)
	}
	return conn, nil
}

// sendHello does the dialer's part of the handshake.
func sendHello(conn net.Conn, keys *certs.Keys, hello Hello) (net.Conn, error) {
	if keys != nil {
		secured := tls.Client(conn, keys.Dialing())
		if err := secured.Handshake(); err != nil {
			return nil, fmt.Errorf("TLS failed (has it a -tls-dir of the same CA?): %w", err)
		}
		conn = secured
	}
	greeting, _ := encodeFrames(hello) // A Hello always encodes.
	_, err := conn.Write(append([]byte(magic), greeting...))
	var answer welcome
	if err == nil {
		err = readFrame(conn, limits.RPCHeadBytes, &answer)
	}
	if err != nil {
		return nil, fmt.Errorf("the handshake failed (is it a server's RPC port?): %w", err)
	}
	if answer.Refusal != "" {
		return nil, errors.New("refused: " + answer.Refusal)
	}
	return conn, nil
}

// Accept does a server's part of the handshake. check may refuse the dialer, who is told why.
func Accept(raw net.Conn, keys *certs.Keys, check func(Hello) error) (net.Conn, Hello, error) {
	return accept(raw, keys, check, nodeConnections())
}

// nodeConnections is shared by the whole process, like the open files that it protects.
// Servers are not counted, so that many nodes cannot keep them out.
var nodeConnections = sync.OnceValue(func() *Quota { return ConnectionQuota(limits.NodeConnections, nodeFilesPercent) })

func accept(raw net.Conn, keys *certs.Keys, check func(Hello) error, nodes *Quota) (_ net.Conn, hello Hello, err error) {
	if err := raw.SetDeadline(time.Now().Add(limits.HandshakeTimeout)); err != nil {
		return nil, hello, err
	}
	conn, refusal, err := acceptTLS(raw, keys)
	if err != nil {
		return nil, hello, err
	}
	if hello, err = readHello(conn); err != nil {
		return nil, hello, err
	}
	if secured, ok := conn.(*tls.Conn); ok && hello.Protocol != ProtocolNode && !certs.IsServer(secured.ConnectionState()) {
		refusal = errors.New("only a server's certificate may speak as a server")
	}
	if refusal == nil {
		refusal = check(hello)
	}
	if refusal == nil && hello.Protocol == ProtocolNode {
		refusal = nodes.Take(1)
	}
	if refusal != nil {
		_ = writeFrame(conn, welcome{refusal.Error()}) // The dialer is refused whether or not it hears why.
		return nil, hello, refusal
	}
	if hello.Protocol == ProtocolNode {
		conn = countedConn{conn, sync.OnceFunc(func() { nodes.GiveBack(1) })}
	}
	if err := cmp.Or(writeFrame(conn, welcome{}), raw.SetDeadline(time.Time{})); err != nil {
		conn.Close() // This gives back a node's place.
		return nil, hello, err
	}
	return conn, hello, nil
}

// acceptTLS starts TLS if the dialer does. For a dialer that wrongly does not, it returns the plain connection and a refusal to send.
func acceptTLS(raw net.Conn, keys *certs.Keys) (conn net.Conn, refusal, err error) {
	buffered := bufferedConn{raw, bufio.NewReader(raw)}
	first, err := buffered.reader.Peek(1)
	switch {
	case err != nil:
		return nil, nil, err
	case first[0] != tlsHandshakeByte && keys != nil:
		return buffered, errors.New("this server takes only TLS: give the agent a -tls-dir"), nil
	case first[0] != tlsHandshakeByte:
		return buffered, nil, nil
	case keys == nil:
		return nil, nil, errors.New("the dialer speaks TLS, and this server has no -tls-dir")
	}
	secured := tls.Server(buffered, keys.Accepting())
	return secured, nil, secured.Handshake()
}

func readHello(conn net.Conn) (hello Hello, err error) {
	var opening [len(magic)]byte
	if _, err := io.ReadFull(conn, opening[:]); err != nil {
		return hello, err
	}
	if string(opening[:]) != magic {
		return hello, errors.New("the dialer is not a Weir agent")
	}
	err = readFrame(conn, limits.RPCHeadBytes, &hello)
	return hello, err
}

// bufferedConn reads through the buffer that acceptTLS has peeked into.
type bufferedConn struct {
	net.Conn
	reader *bufio.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }

// countedConn holds a place in a Quota until it is closed.
type countedConn struct {
	net.Conn
	giveBack func()
}

func (c countedConn) Close() error {
	c.giveBack()
	return c.Conn.Close()
}
