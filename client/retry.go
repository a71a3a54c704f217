package client

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

const (
	shortestPause, longestPause = 5 * time.Millisecond, 2 * time.Second
	// quietFor is how long the servers may be away without a warning, as they are in every election.
	quietFor = 3 * time.Second
)

// backoff paces the retries of something that keeps failing. The zero value is ready.
type backoff struct{ pause time.Duration }

// wait sleeps about twice as long as last time, or until ctx ends.
func (b *backoff) wait(ctx context.Context) {
	b.pause = min(max(2*b.pause, shortestPause), longestPause)
	_ = pause.For(ctx, b.pause/2+rand.N(b.pause/2)) // Every caller checks ctx next.
}

// retrier follows a run of failures of one operation. It paces the retries, and logs each kind of failure once.
type retrier struct {
	what    string
	logger  hclog.Logger
	backoff backoff
	since   time.Time
	logged  []msg.Code
}

func (c *Client) newRetrier(what string) *retrier { return &retrier{what: what, logger: c.logger} }

func (r *retrier) wrap(err error) error { return fmt.Errorf("%s: %w", r.what, err) }

func (r *retrier) log(err error) {
	if r.since.IsZero() {
		r.since = time.Now()
	}
	code := msg.CodeOf(err)
	if slices.Contains(r.logged, code) || (code.Transient() && time.Since(r.since) < quietFor) {
		return
	}
	r.logged = append(r.logged, code)
	r.logger.Warn(r.what+"; retrying", "error", err)
}

// backOff logs a failure and waits before the next try. It does nothing once ctx has ended, which may be the failure's cause.
func (r *retrier) backOff(ctx context.Context, err error) {
	if ctx.Err() == nil {
		r.log(err)
		r.backoff.wait(ctx)
	}
}

// reset ends the run of failures.
func (r *retrier) reset() {
	if len(r.logged) > 0 {
		r.logger.Info("recovered", "from", r.what, "after", time.Since(r.since).Round(time.Millisecond))
	}
	*r = retrier{what: r.what, logger: r.logger}
}

// callWithin bounds a call to the servers, which might otherwise hang for good.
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
