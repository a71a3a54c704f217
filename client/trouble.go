package client

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

// quietFor is how long servers may be away without a warning, as they are in every election.
const quietFor = 3 * time.Second

// callWithin bounds a call, which might otherwise hang for good.
func callWithin[Request, Reply any](
	ctx context.Context, timeout time.Duration, method transport.Method[Request, Reply], servers transport.Caller, request *Request,
) (*Reply, error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	reply, err := method.Call(bounded, servers, request)
	if err != nil && bounded.Err() != nil && ctx.Err() == nil {
		return nil, msg.Errorf(msg.CodeUnavailable, "no server answered within %s", timeout)
	}
	return reply, err
}

// trouble is a run of failures of one thing. It paces the retries, and logs each kind of failure once.
type trouble struct {
	what   string
	logger hclog.Logger
	pause  backoff
	since  time.Time
	logged []msg.Code
}

func (c *Client) newTrouble(what string) *trouble { return &trouble{what: what, logger: c.logger} }

func (t *trouble) explain(err error) error { return fmt.Errorf("%s: %w", t.what, err) }

func (t *trouble) note(err error) {
	if t.since.IsZero() {
		t.since = time.Now()
	}
	code := msg.CodeOf(err)
	passing := code == msg.CodeUnavailable || code == msg.CodeOverloaded || code == msg.CodeOutcomeUnknown
	if slices.Contains(t.logged, code) || (passing && time.Since(t.since) < quietFor) {
		return
	}
	t.logged = append(t.logged, code)
	t.logger.Warn(t.what+"; retrying", "error", err)
}

// endure notes a failure, unless the end of ctx caused it, and waits before the next try.
func (t *trouble) endure(ctx context.Context, err error) {
	if ctx.Err() == nil {
		t.note(err)
		t.pause.wait(ctx)
	}
}

// clear ends the run.
func (t *trouble) clear() {
	if len(t.logged) > 0 {
		t.logger.Info("recovered", "from", t.what, "after", time.Since(t.since).Round(time.Millisecond))
	}
	t.pause, t.since, t.logged = backoff{}, time.Time{}, nil
}
