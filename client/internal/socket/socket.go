// Package socket reaches Unix sockets in a node's folder, however deep that lies, and carries msgpack messages over them.
package socket

import (
	"bufio"
	"bytes"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/hashicorp/go-msgpack/v2/codec"
	"github.com/tinylib/msgp/msgp"

	"github.com/weirflow/weir/internal/msgpack"
)

// addressBytes is the longest path that fits in a socket's address on every system.
const addressBytes = 100

// Listen makes a socket at path that only this user can dial, whatever the umask.
// Closing it leaves the file, since a successor may have replaced that by then.
func Listen(path string) (*net.UnixListener, error) {
	return withAddress(path, func(address *net.UnixAddr) (*net.UnixListener, error) {
		listener, err := net.ListenUnix("unix", address)
		if err != nil {
			return nil, err
		}
		listener.SetUnlinkOnClose(false)
		if err := os.Chmod(path, 0o600); err != nil {
			listener.Close()
			return nil, err
		}
		return listener, nil
	})
}

func Dial(path string) (*Wire, error) {
	conn, err := withAddress(path, func(address *net.UnixAddr) (*net.UnixConn, error) { return net.DialUnix("unix", nil, address) })
	if err != nil {
		return nil, err
	}
	return NewWire(conn), nil
}

// withAddress calls use with an address for path. One that is too long goes through a short-lived link.
func withAddress[T any](path string, use func(*net.UnixAddr) (T, error)) (none T, _ error) {
	if len(path) > addressBytes {
		short, err := os.MkdirTemp("/tmp", "weir-")
		if err != nil {
			return none, err
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "run")
		if err := os.Symlink(filepath.Dir(path), link); err != nil {
			return none, err
		}
		path = filepath.Join(link, filepath.Base(path))
	}
	return use(&net.UnixAddr{Net: "unix", Name: path})
}

// Wire carries messages over a socket. Any goroutine may send, and one at a time may receive.
type Wire struct {
	*net.UnixConn
	in *msgp.Reader
	// received is the message that is being decoded.
	received bytes.Buffer
	decoder  *codec.Decoder

	sending sync.Mutex
	out     *bufio.Writer
	encoder *codec.Encoder
}

// NewWire takes over a connection.
func NewWire(conn *net.UnixConn) *Wire {
	out := bufio.NewWriter(conn)
	return &Wire{
		UnixConn: conn, in: msgp.NewReader(conn), decoder: codec.NewDecoderBytes(nil, msgpack.Lenient),
		out: out, encoder: codec.NewEncoder(out, msgpack.Lenient),
	}
}

// WireFromFile takes over a file that is a Unix socket.
func WireFromFile(file *os.File) (*Wire, error) {
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return NewWire(conn.(*net.UnixConn)), nil
}

// Pair returns the two ends of a new connection: a wire for this process, and a file to hand to a child.
func Pair() (*Wire, *os.File, error) {
	// The lock keeps a concurrent fork from inheriting the sockets before they are close-on-exec.
	syscall.ForkLock.RLock()
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(pair[0])
		syscall.CloseOnExec(pair[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	theirs := os.NewFile(uintptr(pair[1]), "agent")
	ours, err := WireFromFile(os.NewFile(uintptr(pair[0]), "supervisor"))
	if err != nil {
		return nil, nil, errors.Join(err, theirs.Close())
	}
	return ours, theirs, nil
}

func (w *Wire) Send(message any) error {
	w.sending.Lock()
	defer w.sending.Unlock()
	if err := w.encoder.Encode(message); err != nil {
		return err
	}
	return w.out.Flush()
}

// keptBytes is the largest buffer that a wire keeps for its next message.
const keptBytes = 2 << 20

// Receive reads a whole message before it decodes it. On a stream, the codec would allocate whatever a false length claims.
func (w *Wire) Receive(message any) error {
	w.received.Reset()
	if _, err := w.in.CopyNext(&w.received); err != nil {
		return err
	}
	w.decoder.ResetBytes(w.received.Bytes())
	if w.received.Cap() > keptBytes {
		w.received = bytes.Buffer{}
		defer w.decoder.ResetBytes([]byte{})
	}
	return w.decoder.Decode(message)
}
