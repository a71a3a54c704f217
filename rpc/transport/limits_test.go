package transport

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

func expectRefusal(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v, want %q", err, text)
	}
}

// beyondWindow is more than yamux sends before the other end reads.
var beyondWindow = strings.Repeat("x", 1<<20)

func TestAFrameMayBeAsLongAsItsLimit(t *testing.T) {
	sized := func(length int) io.Reader {
		const msgpackHead = 5
		frame, err := encodeFrames(strings.Repeat("x", length-msgpackHead))
		must(t, err)
		return bytes.NewReader(frame)
	}
	must(t, readFrame(sized(limits.RPCHeadBytes.Max), limits.RPCHeadBytes, new(string)))
	expectRefusal(t, readFrame(sized(limits.RPCHeadBytes.Max+1), limits.RPCHeadBytes, new(string)), "rpc-head-bytes")

	// The largest message is only announced, which must take no memory.
	announce := func(length uint32) error {
		return readFrame(bytes.NewReader(binary.BigEndian.AppendUint32(nil, length)), limits.RPCMessageBytes, new(string))
	}
	if err := announce(uint32(limits.RPCMessageBytes.Max)); !errors.Is(err, io.EOF) {
		t.Errorf("got %v", err)
	}
	expectRefusal(t, announce(uint32(limits.RPCMessageBytes.Max)+1), "rpc-message-bytes")
}

func TestConnectionsGetTheirShareOfTheFiles(t *testing.T) {
	for files, room := range map[uint64]int{256: 153, 20_000: 12_000, 65_536: limits.HTTPConnections.Max, math.MaxUint64: limits.HTTPConnections.Max} {
		q := NewQuota(limits.HTTPConnections, "the number")
		q.limitToFiles(files, HTTPFilesPercent)
		must(t, q.Take(room))
		err := q.Take(1)
		expectRefusal(t, err, "http-connections")
		if strings.Contains(err.Error(), "ulimit") != (room < limits.HTTPConnections.Max) {
			t.Errorf("with %d files: %v", files, err)
		}
	}
}

func TestNodesBeyondTheLimitAreToldAndServersGetIn(t *testing.T) {
	nodes := NewQuota(limits.NodeConnections, "the number")
	must(t, nodes.Take(limits.NodeConnections.Max-1))
	dial := func(protocol Protocol) (net.Conn, error) {
		near, far := net.Pipe()
		greeted := make(chan error)
		go func() {
			_, err := sendHello(near, nil, Hello{Protocol: protocol})
			greeted <- err
		}()
		conn, _, _ := accept(far, nil, func(Hello) error { return nil }, nodes)
		return conn, <-greeted
	}
	last, err := dial(ProtocolNode)
	must(t, err)
	_, err = dial(ProtocolNode)
	expectRefusal(t, err, "node-connections")
	for _, protocol := range []Protocol{ProtocolRaft, ProtocolServer} {
		_, err = dial(protocol)
		must(t, err)
	}

	// Closing twice frees one place.
	must(t, errors.Join(last.Close(), last.Close()))
	_, err = dial(ProtocolNode)
	must(t, err)
	_, err = dial(ProtocolNode)
	expectRefusal(t, err, "node-connections")
}

func TestACallBeyondTheLimitIsRefusedAtOnce(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, far := connect(t, func(context.Context, string) (*msg.BackupReply, error) {
			time.Sleep(2 * limits.StallTimeout) // A parked query is not stalled.
			return &msg.BackupReply{}, nil
		})
		must(t, far.calls.Take(limits.RPCCalls.Max-1))
		for range 2 {
			parked := make(chan error)
			go func() { parked <- near.Call(t.Context(), string(read), &msg.NameRequest{}, &msg.BackupReply{}) }()
			synctest.Wait()
			began := time.Now()
			_, err := write.Call(t.Context(), near, &msg.ObjectRequest{Name: beyondWindow})
			expectRefusal(t, err, "rpc-calls")
			if msg.CodeOf(err) != msg.CodeOverloaded || time.Since(began) > 0 {
				t.Errorf("got %s after %v", msg.CodeOf(err), time.Since(began))
			}
			must(t, <-parked)
			synctest.Wait()
		}
	})
}

func TestALargeCallOfAnUnknownMethodIsRefused(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, _ := connect(t, nil)
		_, err := WorkflowStop.Call(t.Context(), near, &msg.ObjectRequest{Name: beyondWindow})
		expectRefusal(t, err, "no method")
	})
}

func TestAStalledCallIsEnded(t *testing.T) {
	whole, err := encodeFrames(callHead{Method: string(read)}, &msg.NameRequest{})
	must(t, err)
	for name, sent := range map[string][]byte{"no head": nil, "part of a request": whole[:len(whole)-1], "an unread reply": whole} {
		bubble(t, func(t *testing.T) {
			near, far := connect(t, func(context.Context, string) (*msg.BackupReply, error) {
				return &msg.BackupReply{Data: []byte(beyondWindow)}, nil
			})
			must(t, far.calls.Take(limits.RPCCalls.Max-1))
			stream, err := near.mux.OpenStream()
			must(t, err)
			_, err = stream.Write(sent)
			must(t, err)
			time.Sleep(limits.StallTimeout - time.Second)
			expectRefusal(t, far.calls.Take(1), "rpc-calls")
			time.Sleep(2 * time.Second)
			if _, err := read.Call(t.Context(), near, &msg.NameRequest{}); err != nil {
				t.Errorf("%s keeps its place: %v", name, err)
			}
		})
	}
}

func TestASilentDialerIsDropped(t *testing.T) {
	bubble(t, func(t *testing.T) {
		for _, sent := range []string{"", magic + "\x00\x00\x00\x09\x80"} {
			near, far := net.Pipe()
			go func() { _, _ = io.WriteString(near, sent) }()
			began := time.Now()
			if _, _, err := Accept(far, nil, nil); err == nil || time.Since(began) != limits.HandshakeTimeout {
				t.Errorf("after %q: %v after %v", sent, err, time.Since(began))
			}
		}
		_, far := net.Pipe()
		began := time.Now()
		Accepted(far).Serve(nil, nil, nil)
		if time.Since(began) != limits.SilenceTimeout {
			t.Errorf("a silent session lasted %v", time.Since(began))
		}
	})
}
