package api

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"math/rand/v2"
	"time"
)

const (
	// watchWait is how long a query of a watch blocks. It also bounds how long a dead connection goes unnoticed.
	watchWait     = time.Minute
	maxWatchPause = 2 * time.Second
)

var errNoIndex = errors.New("the read cannot be watched, since its answer has no index")

// Update is a state that [Watch] has seen.
type Update[T any] struct {
	// Found is false while the object does not exist. Value is then the zero value.
	Found bool
	Value T
	Meta  Meta
}

// WatchOptions are the options of [Watch]. The zero value follows the leader's state through any outage.
type WatchOptions struct {
	// Stale lets any server answer, so that the watch goes on while there is no leader. It still never goes back in time.
	Stale bool
	// Wait is how long each query may block. It is a minute by default.
	Wait time.Duration
	// MinInterval is the least time from an update to the next query. Changes within it come as one.
	MinInterval time.Duration
	// GiveUpAfter, unless zero, is how long an outage may last before the watch ends with its error.
	// It counts from the first read that fails, which Config.RetryFor delays.
	GiveUpAfter time.Duration
	// OnOutage and OnRecovery, if set, are called once when an outage begins and once when it ends, on the loop's goroutine.
	OnOutage   func(error)
	OnRecovery func()
}

// Watch yields the current state of a blocking read, and then a new one whenever that has changed.
// read passes its arguments on to a method of [Client], and returns that method's results.
//
// A watch yields states, not events. Those that pass while the loop's body runs are skipped, and two in a row
// may be equal, as after an outage or a restored backup. An object that does not exist is a state like any other.
//
// While no agent can serve the read, Watch tries again, with growing and random pauses. It ends only when the loop
// does, or after yielding an error: the context's, a refusal such as that of a revoked token, or any other from read.
func Watch[T any](ctx context.Context, read func(context.Context, Query) (T, Meta, error), options WatchOptions) iter.Seq2[Update[T], error] {
	return func(yield func(Update[T], error) bool) {
		w := watcher[T]{WatchOptions: options, read: read}
		for {
			update, err := w.next(ctx)
			if !yield(update, err) || err != nil {
				return
			}
			w.notBefore = time.Now().Add(w.MinInterval)
		}
	}
}

// watcher is one run of a watch.
type watcher[T any] struct {
	WatchOptions
	read func(context.Context, Query) (T, Meta, error)
	// index and found are of the newest answer. index is zero before the first.
	index uint64
	found bool
	// notBefore is when the next query may go, and lostAt when the present outage began.
	notBefore, lostAt time.Time
}

// next queries until it gets a state that is worth yielding.
func (w *watcher[T]) next(ctx context.Context) (none Update[T], _ error) {
	query := w.queryPast(w.index)
	for pauses := (backoff{limit: maxWatchPause}); ; {
		if err := sleep(ctx, time.Until(w.notBefore)); err != nil {
			return none, err
		}
		asked := time.Now()
		value, meta, err := w.read(ctx, query)
		absent := CodeOf(err) == CodeNotFound && meta.Index > 0
		switch {
		case ctx.Err() != nil:
			return none, ctx.Err()
		case err != nil && !absent:
			if keepTrying := w.noteFailure(err); !keepTrying {
				return none, err
			}
			// Ask without an index: the agent that comes back may have lost its state, and would not reach the old index for long.
			query = w.queryPast(0)
			w.notBefore = time.Now().Add(pauses.next())
		case meta.Index == 0:
			return none, errNoIndex
		case query.Stale && meta.Index < w.index:
			// Either this server lags or the cluster has started afresh. Only the leader knows.
			query = Query{}
		default:
			moved := meta.Index != w.index
			if isNews := w.accept(meta.Index, !absent); isNews {
				if absent {
					value = none.Value
				}
				return Update[T]{Found: !absent, Value: value, Meta: meta}, nil
			}
			query = w.queryPast(w.index)
			if !moved {
				// Back off, so that a read which ignores its Query and always answers at once does not spin.
				w.notBefore = asked.Add(pauses.next())
			} else {
				w.notBefore = time.Now().Add(w.MinInterval)
			}
		}
	}
}

func (w *watcher[T]) queryPast(index uint64) Query {
	return Query{Index: index, Wait: cmp.Or(w.Wait, watchWait), Stale: w.Stale}
}

// accept records an answer, and reports whether to yield it. It ignores the index of an absent object, which any deletion raises.
func (w *watcher[T]) accept(index uint64, found bool) bool {
	recovered := !w.lostAt.IsZero()
	if recovered && w.OnRecovery != nil {
		w.OnRecovery()
	}
	news := w.index == 0 || found != w.found || found && (index != w.index || recovered)
	w.index, w.found, w.lostAt = index, found, time.Time{}
	return news
}

// noteFailure records the start of an outage, and reports whether the watch should keep trying.
func (w *watcher[T]) noteFailure(err error) bool {
	if !errors.Is(err, ErrUnavailable) && CodeOf(err) != CodeOverloaded {
		return false
	}
	if w.lostAt.IsZero() {
		w.lostAt = time.Now()
		if w.OnOutage != nil {
			w.OnOutage(err)
		}
	}
	return w.GiveUpAfter == 0 || time.Since(w.lostAt) < w.GiveUpAfter
}

const firstPause = 50 * time.Millisecond

// backoff gives pauses that double up to a limit. Each is cut by up to half at random, so that the clients
// of a failed agent do not all come back together.
type backoff struct{ last, limit time.Duration }

func (b *backoff) next() time.Duration {
	b.last = min(max(2*b.last, firstPause), b.limit)
	return b.last/2 + rand.N(b.last/2)
}

// sleep waits for d. It returns the context's error if the context is done by then.
func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}
