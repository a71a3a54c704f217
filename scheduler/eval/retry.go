package eval

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"time"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Retry says what follows an attempt that failed or ended as Error.
type Retry struct {
	// Again asks for another attempt, from NotBefore on. Otherwise Message says why there is none.
	Again     bool
	NotBefore structs.Time
	Message   string
}

// Retry applies a retry step's strategy to its last attempt. It never waits out a backoff only to give up.
func (c *Context) Retry(s, last *structs.Step) (Retry, error) {
	strategy := c.Template(s).RetryStrategy
	if !policyAllows(strategy, last) {
		return Retry{Message: last.Message}, nil
	}
	f := fields{scope: &scope{Context: c, body: s, ended: last}}
	retries := last.Position - s.FirstCounted
	if int64(retries) >= f.count("retryStrategy.limit", strategy.Limit, math.MaxInt64) || f.err != nil {
		return Retry{Message: "No more retries left"}, f.err
	}
	if strategy.Expression != "" {
		holds, err := c.Lang.Condition(f.text("retryStrategy.expression", strategy.Expression), f.scope)
		f.fail("retryStrategy.expression", err)
		if !holds {
			return Retry{Message: "retryStrategy.expression evaluated to false"}, f.err
		}
	}

	var wait time.Duration
	if strategy.Backoff != nil {
		wait = f.backoff(strategy.Backoff, retries)
	}
	if strategy.Limit == "" && retries >= maxImmediateRetries {
		wait = max(wait, time.Second)
	}
	end := f.retryDeadline(s)
	next := c.Now.Add(wait)
	switch {
	case end != 0 && c.Now >= end:
		return Retry{Message: MaxDurationExceeded}, f.err
	case end != 0 && next >= end:
		return Retry{Message: "Backoff would exceed max duration limit"}, f.err
	default:
		return Retry{Again: true, NotBefore: next, Message: fmt.Sprintf("Backoff for %s", wait)}, f.err
	}
}

// maxImmediateRetries is how many retries with no limit may follow at once. Later ones wait, or a step that fails
// in a millisecond would fill the state within minutes.
const maxImmediateRetries = 10

// MaxDurationExceeded is Argo's message for a retry that ran out of time.
const MaxDurationExceeded = "Max duration limit exceeded"

// RetryDeadline returns when backoff.maxDuration ends a retry step's later attempts, or zero.
func (c *Context) RetryDeadline(s *structs.Step) (structs.Time, error) {
	f := fields{scope: c.bodyScope(s)}
	end := f.retryDeadline(s)
	return end, f.err
}

func (f *fields) retryDeadline(s *structs.Step) structs.Time {
	backoff := f.Template(s).RetryStrategy.Backoff
	if backoff == nil {
		return 0
	}
	if d := f.duration("backoff.maxDuration", backoff.MaxDuration, spec.ParseDuration); d > 0 {
		return f.Draft.EndOf(s.RanAt, d)
	}
	return 0
}

// backoff returns the wait after an attempt, counting attempts from 0.
func (f *fields) backoff(backoff *spec.Backoff, attempt int) time.Duration {
	if backoff.Duration == "" {
		f.fail("backoff", errors.New("it has no duration"))
	}
	wait := f.duration("backoff.duration", backoff.Duration, spec.ParseDuration)
	factor := time.Duration(f.count("backoff.factor", backoff.Factor, 1))
	maxWait := cmp.Or(f.duration("backoff.cap", backoff.Cap, spec.ParseDuration), math.MaxInt64)
	for ; attempt > 0 && factor > 1 && wait > 0; attempt-- {
		if wait > maxWait/factor {
			return maxWait
		}
		wait *= factor
	}
	return min(wait, maxWait)
}

// transient matches the messages of network faults, after which OnTransientError retries.
var transient = regexp.MustCompile(`(?i)i/o timeout|timed out|handshake timeout|connection (reset|refused|closed|lost)|` +
	`broken pipe|no route to host|network is unreachable|temporary failure|unexpected EOF|` +
	`closed the connection|invalid connection|error when reading response body|did not complete within requested timeout`)

func policyAllows(strategy *spec.RetryStrategy, last *structs.Step) bool {
	if last.Interrupted {
		return true // The task is known to be gone, and its end says nothing about it.
	}
	switch strategy.RetryPolicy {
	case spec.RetryAlways:
		return true
	case spec.RetryOnFailure:
		return last.Phase == structs.PhaseFailed
	case spec.RetryOnError:
		return last.Phase == structs.PhaseError
	case spec.RetryOnTransientError:
		return transient.MatchString(last.Message)
	default:
		return strategy.Expression != "" || last.Phase == structs.PhaseFailed
	}
}
