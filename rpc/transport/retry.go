package transport

import (
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/structs/msg"
)

const (
	// Hold is how long a call is retried while no server can serve it. That covers an election.
	Hold = 5 * time.Second
	// retryPause is the wait between two tries while the route stays the same.
	retryPause = 50 * time.Millisecond
)

// Persist calls try until it is not refused as Elsewhere, and gives up once nobody has served it for the time of Hold. try
// also returns a channel that closes when the route changes, which ends the pause before the next try.
func Persist(ctx context.Context, try func(context.Context) (changed <-chan struct{}, err error)) error {
	origin, began := OriginOf(ctx), time.Now()
	if origin.Held {
		_, err := try(ctx)
		return err
	}
	origin.Held = true
	for giveUp := (time.Time{}); ; origin.Waited = time.Since(began) {
		changed, err := try(WithOrigin(ctx, origin))
		if !msg.IsElsewhere(err) {
			return err
		}
		// An interrupted query was being served until now, so its time for retries starts again.
		if refusal, _ := errors.AsType[*msg.Error](err); giveUp.IsZero() || refusal.Cut {
			giveUp = time.Now().Add(Hold)
		}
		if time.Now().After(giveUp) {
			return msg.Errorf(msg.CodeUnavailable, "%v", err)
		}
		select {
		case <-changed:
		case <-time.After(retryPause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// CallWhile makes a call that is interrupted when route is cancelled. If the call
// cannot have changed anything, it is then refused as Elsewhere.
func CallWhile(ctx, route context.Context, peer Caller, method string, request, reply any) error {
	call, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(route, func() { cancel(context.Cause(route)) })()
	err := peer.Call(call, method, request, reply)
	if errors.Is(err, context.Canceled) && ctx.Err() == nil {
		return msg.Cutf("%v", context.Cause(route))
	}
	return err
}
