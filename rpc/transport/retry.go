package transport

import (
	"context"
	"errors"
	"time"

	"github.com/weirflow/weir/structs/msg"
)

const (
	// Hold is how long a call waits for somebody to serve it, which covers an election.
	Hold = 5 * time.Second
	// retryPause is the wait between two tries while the route stays the same.
	retryPause = 50 * time.Millisecond
)

// Persist makes tries until one is not refused as Elsewhere, or none has been served for the time of Hold.
// A try also returns a channel that closes when the next would go another way.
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
		// A query that was cut off has been served until now.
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

// CallWhile makes a call that is broken off when route ends. If it cannot have changed anything, it is then refused as Elsewhere.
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
