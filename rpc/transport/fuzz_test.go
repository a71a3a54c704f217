package transport

import (
	"bytes"
	"io"
	"net"
	"testing"
	"time"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// recordedConn is a dialer that has said all that it will, and hears nothing.
type recordedConn struct {
	net.Conn
	said io.Reader
}

func (c recordedConn) Read(p []byte) (int, error) { return c.said.Read(p) }
func (recordedConn) Write(p []byte) (int, error)  { return len(p), nil }
func (recordedConn) SetDeadline(time.Time) error  { return nil }

func framed(t testing.TB, values ...any) []byte {
	data, err := encodeFrames(values...)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// These claim a string, a list and a map of 4 GiB, and nest without end.
var lies = []string{
	"\x00\x00\x00\x0a\x81\xa3Key\xdb\xff\xff\xff\xff", "\x00\x00\x00\x05\xdd\xff\xff\xff\xff", "\x00\x00\x00\x05\xdf\xff\xff\xff\xff",
	"\x00\x00\x10\x03\x81\xa1x" + string(bytes.Repeat([]byte{0x91}, 4096)), "\xff\xff\xff\xff", "\x00\x00\x00\x00",
}

func FuzzHandshake(f *testing.F) {
	f.Add(append([]byte(magic), framed(f, Hello{Protocol: ProtocolNode, Cluster: "c", Key: "k"})...))
	f.Add([]byte("GET / HTTP/1.1\r\n\r\n"))
	f.Add([]byte{tlsHandshakeByte, 3, 1})
	for _, lie := range lies {
		f.Add([]byte(magic + lie))
	}
	f.Fuzz(func(t *testing.T, said []byte) {
		hear := func(said []byte) (Hello, error) {
			_, hello, err := accept(recordedConn{said: bytes.NewReader(said)}, nil, func(Hello) error { return nil }, NewQuota(limits.NodeConnections, ""))
			return hello, err
		}
		hello, err := hear(said)
		if err != nil {
			return
		}
		if again, err := hear(append([]byte(magic), framed(t, hello)...)); !bytes.HasPrefix(said, []byte(magic)) || again != hello {
			t.Errorf("%+v was let in, and comes back as %+v: %v", hello, again, err)
		}
	})
}

func FuzzFrame(f *testing.F) {
	f.Add(framed(f, msg.ReportRequest{Node: "n", Reports: []structs.AllocationReport{{ID: 1, End: &structs.TaskEnd{ExitCode: new(1)}}}, Cleaned: []uint64{2}}, "next"))
	for _, lie := range lies {
		f.Add([]byte(lie))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		from, skipped := bytes.NewReader(data), bytes.NewReader(data)
		if readFrame(from, limits.RPCMessageBytes, new(msg.ReportRequest)) != nil {
			return
		}
		if err := skipFrame(skipped); err != nil || from.Len() != skipped.Len() {
			t.Errorf("reading leaves %d bytes, and skipping %d: %v", from.Len(), skipped.Len(), err)
		}
	})
}
