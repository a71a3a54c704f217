package transport

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/structs/msg"
)

const echo Method[msg.BackupRequest, msg.Part] = "echo"

// connectEcho serves a method that passes each answer back in its next part until one is empty. ended gets the handler's error.
func connectEcho(t *testing.T) (near *Session, ended <-chan error) {
	var methods Mux
	result := make(chan error, 1)
	echo.Handle(&methods, func(_ context.Context, r *msg.BackupRequest) (*msg.Part, error) {
		for part := (msg.Part{}); ; {
			answer, err := r.Exchange(part)
			if err != nil || len(answer.Data) == 0 {
				result <- err
				return &part, err
			}
			part = msg.Part{Offset: part.Offset + int64(len(answer.Data)), Data: answer.Data}
		}
	})
	a, b := net.Pipe()
	near, served := newSession(a, true), make(chan struct{})
	go func() {
		defer close(served)
		Accepted(b).Serve(&methods, func(o Origin) Origin { return o }, hclog.NewNullLogger())
	}()
	t.Cleanup(func() {
		near.Close()
		<-served
	})
	return near, result
}

func streaming(exchange func(msg.Part) (msg.Part, error)) *msg.BackupRequest {
	return &msg.BackupRequest{Stream: msg.Stream{Exchange: exchange}}
}

func TestPartsCrossBothWaysAtTheCallersPace(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, _ := connectEcho(t)
		unsent, got := []string{"a", strings.Repeat("b", 1<<20), "c", ""}, ""
		want := strings.Join(unsent, "")
		last, err := echo.Call(t.Context(), near, streaming(func(part msg.Part) (msg.Part, error) {
			<-time.After(2 * time.Minute)
			got += string(part.Data)
			next := unsent[0]
			unsent = unsent[1:]
			return msg.Part{Data: []byte(next)}, nil
		}))
		must(t, err)
		if got != want || last.Offset != int64(len(want)) {
			t.Errorf("%d of %d bytes came back, and the handler counted %d", len(got), len(want), last.Offset)
		}
	})
}

func TestAStreamThatIsGivenUpEndsItsHandler(t *testing.T) {
	bubble(t, func(t *testing.T) {
		near, ended := connectEcho(t)
		own := errors.New("the caller's own")
		if _, err := echo.Call(t.Context(), near, streaming(func(msg.Part) (msg.Part, error) { return msg.Part{}, own })); !errors.Is(err, own) {
			t.Errorf("a failed exchange gave %v", err)
		}
		if <-ended == nil {
			t.Error("the handler took a failed exchange for the end")
		}
		_, err := echo.Call(t.Context(), near, streaming(func(msg.Part) (msg.Part, error) { return msg.Part{}, near.Close() }))
		if handlerErr := <-ended; err == nil || handlerErr == nil {
			t.Errorf("a broken connection gave the caller %v, and the handler %v", err, handlerErr)
		}
	})
}
