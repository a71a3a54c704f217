package wire

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/weirflow/weir/structs/msg"
)

// shuttingDown is an agent that shuts down during any call.
type shuttingDown struct{ cancel context.CancelFunc }

func (s shuttingDown) Call(ctx context.Context, _ string, _, _ any) error {
	s.cancel()
	return ctx.Err()
}

// A client takes "invalid" as final, and would not try another agent.
func TestAShutdownDuringALargeBodyIsAnOutage(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	request := httptest.NewRequestWithContext(ctx, http.MethodPost, "/", strings.NewReader(strings.Repeat("x", 2*SmallBodyBytes)))
	x := &Exchange{Writer: httptest.NewRecorder(), Request: request, Servers: shuttingDown{cancel}}
	if _, err := x.Body(); err == nil || x.Classify(err).Code != msg.CodeUnavailable {
		t.Errorf("got %v", err)
	}
}
