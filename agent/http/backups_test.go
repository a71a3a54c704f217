package http

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const saving, restoring = "GET /v1/operator/snapshot", "PUT /v1/operator/snapshot"

// newLargeSite returns a site whose backup has three parts, and that backup.
func newLargeSite(t *testing.T) (*site, string) {
	s := newSite(t)
	for _, name := range []string{"a", "b", "c"} {
		noise := make([]byte, limits.StreamPartBytes*4/5)
		_, _ = rand.Read(noise)
		secret := &structs.Secret{Namespace: "default", Name: name, Data: map[string]string{"k": string(noise)}}
		if _, err := s.Write(t.Context(), msg.Write{Event: msg.ApplyEvent{Secrets: []*structs.Secret{secret}}}); err != nil {
			t.Fatal(err)
		}
	}
	r := s.do(saving, "")
	if r.Code != http.StatusOK || indexOf(r) == "" || r.Body.Len() < 2*limits.StreamPartBytes {
		t.Fatalf("got %d at index %q, with %d bytes", r.Code, indexOf(r), r.Body.Len())
	}
	return s, r.Body.String()
}

// interceptor is a Caller that is a function.
type interceptor func(ctx context.Context, method string, request, reply any) error

func (i interceptor) Call(ctx context.Context, method string, request, reply any) error {
	return i(ctx, method, request, reply)
}

// afterFirstPart calls event between the first and the second part of a stream. If that fails, the call is tried again, as with a new leader.
func (s *site) afterFirstPart(event func() error) {
	s.config.Servers = interceptor(func(ctx context.Context, method string, request, reply any) error {
		streamer, ok := request.(msg.Streamer)
		if !ok {
			return s.Methods().Call(ctx, method, request, reply)
		}
		exchange, happened := streamer.Streamed().Exchange, false
		streamer.Streamed().Exchange = func(part msg.Part) (msg.Part, error) {
			answer, err := exchange(part)
			if err == nil && !happened {
				happened = true
				err = event()
			}
			return answer, err
		}
		return s.Methods().Call(ctx, method, request, reply)
	})
}

// expectBrokenOff checks that a download ends in a broken connection, before its end.
func (s *site) expectBrokenOff(whole string) {
	s.T.Helper()
	r := httptest.NewRecorder()
	defer func() {
		if err, _ := recover().(error); !errors.Is(err, http.ErrAbortHandler) || r.Body.Len() > len(whole)/2 {
			s.T.Errorf("the download ended with %v after %d of %d bytes", err, r.Body.Len(), len(whole))
		}
	}()
	newHandler(s.config).ServeHTTP(r, httptest.NewRequest(http.MethodGet, "http://localhost/v1/operator/snapshot", nil))
}

func TestATransferIsNotJoinedFromTwoTries(t *testing.T) {
	s, backup := newLargeSite(t)
	s.afterFirstPart(func() error { return msg.Cutf("the leader has changed") })
	s.expectBrokenOff(backup)
	expectError(t, s.do(restoring, backup), http.StatusServiceUnavailable, msg.CodeUnavailable, "nothing was changed")
}

func TestATransferEndsWithItsCallersRights(t *testing.T) {
	for _, download := range []bool{true, false} {
		s, backup := newLargeSite(t)
		admin := *s
		s.afterFirstPart(func() error {
			decode[api.Token](t, admin.do("POST /v1/acl/bootstrap", ""), http.StatusOK)
			return nil
		})
		if download {
			s.expectBrokenOff(backup)
		} else {
			expectError(t, s.do(restoring, backup), http.StatusUnauthorized, msg.CodeUnauthorized, "token")
		}
		// From now on not a byte is read.
		body := strings.NewReader(backup)
		expectError(t, s.send(httptest.NewRequest(http.MethodPut, "http://localhost/v1/operator/snapshot", body)), http.StatusUnauthorized, msg.CodeUnauthorized, "token")
		if body.Len() != len(backup) {
			t.Error("a stranger's body was read")
		}
	}
}

func TestABrokenUploadChangesNothing(t *testing.T) {
	s, backup := newLargeSite(t)
	for _, length := range []int{0, len(backup) / 2, len(backup)} {
		body := io.MultiReader(strings.NewReader(backup[:length]), iotest.ErrReader(io.ErrUnexpectedEOF))
		expectError(t, s.send(httptest.NewRequest(http.MethodPut, "http://localhost/v1/operator/snapshot", body)), http.StatusBadRequest, msg.CodeInvalid, "reading the request's body")
	}
	if decode[api.Scheduler](t, s.do("GET /v1/operator/scheduler", ""), http.StatusOK).Paused {
		t.Error("the backup was restored")
	}
}

func TestOnlyAStalledTransferTimesOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, backup := newLargeSite(t)
		p, head := s.listen(t), fmt.Sprintf("%s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n", restoring, len(backup))
		p.dial(get("/v1/operator/snapshot")).lasts("a download that is not read", limits.StreamTimeout)

		began := time.Now()
		expectError(t, p.dial(head+backup[:99]).reply(), http.StatusBadRequest, msg.CodeInvalid, "timeout")
		if took := time.Since(began).Truncate(time.Second); took != limits.StreamTimeout {
			t.Errorf("a stalled upload lasted %v", took)
		}

		slow := p.dial(head)
		for part := range slices.Chunk([]byte(backup), len(backup)/10) {
			<-time.After(limits.StreamTimeout - time.Second)
			if _, err := io.Copy(slow, bytes.NewReader(part)); err != nil {
				t.Fatal(err)
			}
		}
		decode[api.RestoreResult](t, slow.reply(), http.StatusOK)
	})
}

func TestBackupsReachALeaderWithoutStreams(t *testing.T) {
	s, backup := newLargeSite(t)
	s.config.Servers = interceptor(func(ctx context.Context, method string, request, reply any) error {
		if _, ok := request.(msg.Streamer); ok {
			return new(transport.Mux).Call(ctx, method, request, reply)
		}
		return s.Methods().Call(ctx, method, request, reply)
	})
	if r := s.do(saving, ""); r.Body.String() != backup || indexOf(r) == "" {
		t.Errorf("got %d at index %q, with %d of %d bytes", r.Code, indexOf(r), r.Body.Len(), len(backup))
	}
	first := decode[api.RestoreResult](t, s.do(restoring, backup, "Idempotency-Key", "once"), http.StatusOK)
	s.config.Servers = s.Methods()
	if again := decode[api.RestoreResult](t, s.do(restoring, backup, "Idempotency-Key", "once"), http.StatusOK); again != first {
		t.Errorf("a streamed repeat gave %v after %v", again, first)
	}
}
