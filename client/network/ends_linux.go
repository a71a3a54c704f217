package network

import (
	"cmp"
	"errors"
	"io"
	"net"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"gvisor.dev/gvisor/pkg/tcpip"
	"gvisor.dev/gvisor/pkg/tcpip/adapters/gonet"
	"gvisor.dev/gvisor/pkg/tcpip/transport/tcp"
)

// halfCloser is either end of a TCP connection that is relayed. Its Read returns io.EOF only if the peer has sent all.
// A plain socket does not promise that: it reports a reset once, perhaps to a write, and reads as ended from then on.
type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// nearEnd faces the task.
type nearEnd struct {
	*gonet.TCPConn
	endpoint tcpip.Endpoint
}

func (e nearEnd) Read(buffer []byte) (int, error) {
	size, err := e.TCPConn.Read(buffer)
	if errors.Is(err, io.EOF) && tcp.EndpointState(e.endpoint.State()) == tcp.StateError {
		return size, syscall.ECONNRESET
	}
	return size, err
}

// farEnd is the socket that continues a connection.
type farEnd struct {
	*net.TCPConn
	// writing is held during a write. broken is the error of one that failed, unless the peer had finished sending by then.
	writing sync.Mutex
	broken  error
}

func (e *farEnd) Write(data []byte) (int, error) {
	e.writing.Lock()
	defer e.writing.Unlock()
	size, err := e.TCPConn.Write(data)
	if err != nil && !errors.Is(err, syscall.EPIPE) {
		e.broken = err
	}
	return size, err
}

func (e *farEnd) Read(buffer []byte) (int, error) {
	size, err := e.TCPConn.Read(buffer)
	if !errors.Is(err, io.EOF) || e.isConnected() {
		return size, err
	}
	// No write waits long on a socket that has lost its peer.
	e.writing.Lock()
	defer e.writing.Unlock()
	return size, cmp.Or(e.broken, err)
}

func (e *farEnd) isConnected() bool {
	return control(e, func(fd int) error {
		_, err := unix.Getpeername(fd)
		return err
	}) == nil
}

// CloseWrite also lets the kernel go on delivering after the socket is closed.
func (e *farEnd) CloseWrite() error { return errors.Join(e.TCPConn.CloseWrite(), e.SetLinger(-1)) }
