package transport

import (
	"context"
	"errors"
	"net"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/rpc/certs"
	"github.com/weirflow/weir/structs/msg"
)

const (
	read  Method[msg.NameRequest, msg.BackupReply]   = "read"
	write Method[msg.ObjectRequest, msg.BackupReply] = "write"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bubble runs a test in fake time. Every test with a session needs it: yamux pools timers, and one that crosses
// the edge of a bubble is fatal. Two collections empty the pool.
func bubble(t *testing.T, test func(*testing.T)) {
	defer runtime.GC()
	defer runtime.GC()
	synctest.Test(t, test)
}

// connect returns the two ends of a session. The far one answers both methods with serve, which gets the request's Name.
func connect(t *testing.T, serve func(context.Context, string) (*msg.BackupReply, error)) (near, far *Session) {
	var methods Mux
	read.Handle(&methods, func(ctx context.Context, r *msg.NameRequest) (*msg.BackupReply, error) {
		return serve(ctx, r.Name)
	})
	write.Handle(&methods, func(ctx context.Context, r *msg.ObjectRequest) (*msg.BackupReply, error) {
		return serve(ctx, r.Name)
	})
	a, b := net.Pipe()
	near, far = newSession(a, true), Accepted(b)
	served := make(chan struct{})
	go func() {
		defer close(served)
		far.Serve(&methods, func(o Origin) Origin { return o }, hclog.NewNullLogger())
	}()
	t.Cleanup(func() {
		near.Close()
		<-served
	})
	return near, far
}

func TestRepliesErrorsAndOriginsCross(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, _ := connect(t, func(ctx context.Context, name string) (*msg.BackupReply, error) {
			switch name {
			case "panic":
				panic("boom")
			case "refuse":
				return nil, &msg.Error{Code: msg.CodeInvalid, Message: "no", Faults: []msg.Fault{{Line: 3}}}
			}
			return &msg.BackupReply{Data: []byte(OriginOf(ctx).User.Token + name)}, nil
		})
		ctx, large := WithOrigin(t.Context(), Origin{User: &User{Token: "t"}}), strings.Repeat("\xff", 3<<20)
		if reply, err := read.Call(ctx, near, &msg.NameRequest{Name: large}); err != nil || string(reply.Data) != "t"+large {
			t.Errorf("a large message did not come back: %v", err)
		}
		_, err := read.Call(ctx, near, &msg.NameRequest{Name: "refuse"})
		if got, ok := errors.AsType[*msg.Error](err); !ok || got.Code != msg.CodeInvalid || got.Faults[0].Line != 3 {
			t.Errorf("got %#v", err)
		}
		if _, err := read.Call(ctx, near, &msg.NameRequest{Name: "panic"}); err == nil || !strings.Contains(err.Error(), "boom") {
			t.Errorf("a panic gave %v", err)
		}
		if _, err := ServerFounding.Call(ctx, near, &msg.Empty{}); err == nil || !strings.Contains(err.Error(), "no method") {
			t.Errorf("an unknown method gave %v", err)
		}
	})
}

func TestACallThatIsCutOffSaysWhetherItMayHaveActed(t *testing.T) {
	bubble(t, func(t *testing.T) {
		for _, cancelled := range []bool{false, true} {
			began, ended := make(chan struct{}), make(chan struct{})
			near, far := connect(t, func(ctx context.Context, _ string) (*msg.BackupReply, error) {
				began <- struct{}{}
				<-ctx.Done()
				ended <- struct{}{}
				return nil, ctx.Err()
			})
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			readErr, writeErr := make(chan error, 1), make(chan error, 1)
			go func() { readErr <- near.Call(ctx, string(read), &msg.NameRequest{}, &msg.BackupReply{}) }()
			go func() { writeErr <- near.Call(ctx, string(write), &msg.ObjectRequest{}, &msg.BackupReply{}) }()
			_, _ = <-began, <-began
			if cancelled {
				cancel()
			} else {
				far.Close()
			}
			_, _ = <-ended, <-ended
			if err := <-readErr; errors.Is(err, context.Canceled) != cancelled || msg.IsElsewhere(err) == cancelled {
				t.Errorf("the read gave %v", err)
			}
			if err := <-writeErr; msg.CodeOf(err) != msg.CodeOutcomeUnknown {
				t.Errorf("the write gave %v", err)
			}
			near.Close()
			if _, err := write.Call(t.Context(), near, &msg.ObjectRequest{}); !msg.IsElsewhere(err) {
				t.Errorf("a write that was never sent gave %v", err)
			}
		}
	})
}

func TestAFrozenPeerIsGivenUp(t *testing.T) {
	bubble(t, func(t *testing.T) {
		a, frozen := net.Pipe()
		defer frozen.Close()
		go func() {
			for buffer := make([]byte, 1024); ; {
				if _, err := frozen.Read(buffer); err != nil {
					return
				}
			}
		}()
		began := time.Now()
		if _, err := read.Call(t.Context(), newSession(a, true), &msg.NameRequest{}); !msg.IsElsewhere(err) || time.Since(began) != dialerIdleTimeout {
			t.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestPersist(t *testing.T) {
	bubble(t, func(t *testing.T) {
		began, tries := time.Now(), 0
		var waited time.Duration
		err := Retry(t.Context(), func(ctx context.Context) (<-chan struct{}, error) {
			// These tries are parked and cut off, and after each the hold starts anew.
			tries++
			if time.Since(began) < time.Minute {
				time.Sleep(time.Second - retryPause)
				return nil, msg.Cutf("the leader has changed")
			}
			waited = OriginOf(ctx).Waited
			return nil, Retry(ctx, func(context.Context) (<-chan struct{}, error) { return nil, msg.Elsewheref("not here") })
		})
		if took := time.Since(began); msg.CodeOf(err) != msg.CodeUnavailable || msg.IsElsewhere(err) || took.Round(time.Second) != time.Minute+RetryWindow || waited != took {
			t.Errorf("got %v after %v, of which a try was told %v", err, took, waited)
		}
		tries = 0
		_ = Retry(t.Context(), func(context.Context) (<-chan struct{}, error) {
			tries++
			return nil, msg.OutcomeUnknown(errors.New("cut off"))
		})
		if tries != 1 {
			t.Errorf("a write in doubt was sent %d times", tries)
		}
	})
}

func TestHandshakes(t *testing.T) {
	keysOf := func() (server, client *certs.Keys) {
		dir := t.TempDir()
		must(t, certs.Init(dir, certs.Order{Validity: time.Hour}))
		server, err := certs.Load(filepath.Join(dir, certs.ServerDir), true)
		must(t, err)
		client, err = certs.Load(filepath.Join(dir, certs.ClientDir), false)
		must(t, err)
		return server, client
	}
	server, client := keysOf()
	foreign, _ := keysOf()
	for name, test := range map[string]struct {
		dialer, acceptor *certs.Keys
		protocol         Protocol
		refusal          string
	}{
		"plain":                {nil, nil, ProtocolRaft, ""},
		"server":               {server, server, ProtocolRaft, ""},
		"client":               {client, server, ProtocolNode, ""},
		"client speaks Raft":   {client, server, ProtocolRaft, "only a server's certificate"},
		"client as a server":   {client, server, ProtocolServer, "only a server's certificate"},
		"client plays server":  {client, client, ProtocolNode, "not server.weir"},
		"another CA":           {foreign, server, ProtocolNode, "same CA"},
		"dialer without TLS":   {nil, server, ProtocolNode, "takes only TLS"},
		"acceptor without TLS": {client, nil, ProtocolNode, "-tls-dir"},
	} {
		t.Run(name, func(t *testing.T) {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			must(t, err)
			defer listener.Close()
			admitted := make(chan bool)
			go func() {
				raw, _ := listener.Accept()
				_, hello, err := Accept(raw, test.acceptor, func(Hello) error { return nil })
				raw.Close()
				admitted <- err == nil && hello.Protocol == test.protocol
			}()
			conn, err := Dial(t.Context(), listener.Addr().String(), test.dialer, nil, Hello{Protocol: test.protocol})
			if err == nil {
				conn.Close()
			}
			if ok := <-admitted; ok != (test.refusal == "") || (err == nil) != ok || !ok && !strings.Contains(err.Error(), test.refusal) {
				t.Errorf("admitted: %t; the dialer got %v", ok, err)
			}
		})
	}
}
