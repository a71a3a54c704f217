package api_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/weirflow/weir/api"
)

// answer is what a scripted read returns.
type answer struct {
	index uint64
	value string
	err   error
}

var (
	errEnd  = errors.New("the end")
	outage  = answer{err: fmt.Errorf("%w: refused", api.ErrUnavailable)}
	missing = &api.Error{Code: api.CodeNotFound, Message: "not found"}
)

// transcript watches a script, and tells the queries ("?INDEX"), the updates and the outages in order.
func transcript(t *testing.T, options api.WatchOptions, script ...answer) string {
	var told []string
	options.OnOutage = func(error) { told = append(told, "lost") }
	options.OnRecovery = func() { told = append(told, "back") }
	script = append(script, answer{err: errEnd})
	read := func(_ context.Context, q api.Query) (string, api.Meta, error) {
		query := fmt.Sprint("?", q.Index)
		if q.Stale {
			query += "s"
		}
		a := script[0]
		told, script = append(told, query), script[1:]
		return a.value, api.Meta{Index: a.index}, a.err
	}
	for update, err := range api.Watch(t.Context(), read, options) {
		if errors.Is(err, errEnd) {
			continue
		}
		switch {
		case err != nil:
			told = append(told, "("+err.Error()+")")
		case update.Found:
			told = append(told, fmt.Sprintf("%s@%d", update.Value, update.Meta.Index))
		default:
			told = append(told, fmt.Sprintf("absent%s@%d", update.Value, update.Meta.Index))
		}
	}
	return strings.Join(told, " ")
}

func TestWatch(t *testing.T) {
	stale := api.WatchOptions{Stale: true}
	for name, c := range map[string]struct {
		options api.WatchOptions
		script  []answer
		want    string
	}{
		"a wait that runs out is no news": {
			script: []answer{{3, "a", nil}, {3, "a", nil}, {5, "b", nil}},
			want:   "?0 a@3 ?3 ?3 b@5 ?5",
		},
		"absence is told once, whatever else is deleted": {
			script: []answer{{1, "", missing}, {4, "", missing}, {6, "a", nil}, {7, "junk", missing}},
			want:   "?0 absent@1 ?1 ?4 a@6 ?6 absent@7 ?7",
		},
		"an outage is told once, and followed by a fresh read": {
			script: []answer{{3, "a", nil}, outage, {err: &api.Error{Code: api.CodeOverloaded}}, outage, {3, "b", nil}},
			want:   "?0 a@3 ?3 lost ?0 ?0 ?0 back b@3 ?3",
		},
		"a cluster that starts afresh is followed down": {
			script: []answer{{90, "a", nil}, {2, "b", nil}},
			want:   "?0 a@90 ?90 b@2 ?2",
		},
		"a lagging server does not turn time back": {
			options: stale, script: []answer{{9, "b", nil}, {4, "", missing}, {9, "b", nil}, {10, "c", nil}},
			want: "?0s b@9 ?9s ?0 ?9s c@10 ?10s",
		},
		"nor does it while there is no leader": {
			options: stale, script: []answer{{9, "b", nil}, {4, "a", nil}, outage, {4, "a", nil}, outage, {10, "c", nil}},
			want: "?0s b@9 ?9s ?0 lost ?0s ?0 ?0s back c@10 ?10s",
		},
		"the leader confirms a fresh start to a stale watch": {
			options: stale, script: []answer{{90, "a", nil}, {2, "b", nil}, {2, "b", nil}},
			want: "?0s a@90 ?90s ?0 b@2 ?2s",
		},
		"a refusal ends it": {
			script: []answer{{3, "a", nil}, {err: &api.Error{Code: api.CodeUnauthorized, Message: "revoked"}}},
			want:   "?0 a@3 ?3 (revoked)",
		},
		"a missing route is not a missing object": {script: []answer{{err: missing}}, want: "?0 (not found)"},
		"a read that cannot block is refused": {
			script: []answer{{value: "a"}},
			want:   "?0 (the read cannot be watched, since its answer has no index)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				if diff := cmp.Diff(c.want, transcript(t, c.options, c.script...)); diff != "" {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		})
	}
}

// gaps watches until the first error, and returns that and the times between the reads.
func gaps(ctx context.Context, options api.WatchOptions, next func() answer) (between []time.Duration, err error) {
	last := time.Now()
	read := func(context.Context, api.Query) (string, api.Meta, error) {
		between, last = append(between, time.Since(last)), time.Now()
		a := next()
		return a.value, api.Meta{Index: a.index}, a.err
	}
	for _, err = range api.Watch(ctx, read, options) {
	}
	return between[1:], err
}

func TestWatchBacksOffWithJitter(t *testing.T) {
	for want, always := range map[error]answer{api.ErrUnavailable: outage, context.DeadlineExceeded: {index: 3}} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			began := time.Now()
			between, err := gaps(ctx, api.WatchOptions{GiveUpAfter: time.Minute}, func() answer { return always })
			if !errors.Is(err, want) || time.Since(began) < time.Minute {
				t.Fatalf("it ended after %v with %v, want %v", time.Since(began), err, want)
			}
			late := between[8:]
			if least, most := slices.Min(late), slices.Max(late); between[0] > 50*time.Millisecond || least < time.Second || most > 2*time.Second || least == most {
				t.Errorf("the pauses were %v", between)
			}
		})
	}
}

func TestWatchKeepsItsIntervalAndEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 2500*time.Millisecond)
		defer cancel()
		var index uint64
		between, err := gaps(ctx, api.WatchOptions{MinInterval: time.Second}, func() answer { index++; return answer{index: index} })
		if !errors.Is(err, context.DeadlineExceeded) || !slices.Equal(between, []time.Duration{time.Second, time.Second}) {
			t.Errorf("it ended with %v after pauses of %v", err, between)
		}
	})
}
