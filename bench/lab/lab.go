// Package lab is what the benchmark's workloads share: processes that end with their workload, and the figures that come out.
package lab

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// Lab is the surroundings of one workload.
type Lab struct {
	// Ctx ends on Ctrl-C, and when the workload has taken too long.
	Ctx context.Context
	// Binary is the path of weir.
	Binary string
	// Rounds is how often a short measurement is repeated.
	Rounds int
	// Shrink divides the sizes, for a quick trial whose figures mean nothing.
	Shrink int
	// Under is a command, such as a tracer, through which new agents are started.
	Under []string

	figures  []Figure
	cleanups []func()
}

// failure carries an error out of a workload, which has nothing better to do with one than to give up.
type failure struct{ error }

// Check ends the workload if there is an error. Only the workload's own goroutine, and those of Parallel, may call it.
func Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Must returns a value, or ends the workload.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Failf ends the workload.
func Failf(format string, args ...any) { Check(fmt.Errorf(format, args...)) }

func caught(work func()) (err error) {
	defer func() {
		cause := recover()
		if f, ours := cause.(failure); ours {
			err = f.error
		} else if cause != nil {
			panic(cause)
		}
	}()
	work()
	return nil
}

// Run runs a workload, and returns the figures that it has reported, also if it has failed.
func (l *Lab) Run(workload func(*Lab)) ([]Figure, error) {
	err := caught(func() { l.Scope(func() { workload(l) }) })
	return l.figures, err
}

// Scope ends all that was started within work.
func (l *Lab) Scope(work func()) {
	outer := l.cleanups
	l.cleanups = nil
	defer func() {
		for _, cleanup := range slices.Backward(l.cleanups) {
			cleanup()
		}
		l.cleanups = outer
	}()
	work()
}

// Cleanup runs at the end of the present scope.
func (l *Lab) Cleanup(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// Dir returns a new folder that lasts as long as the scope.
func (l *Lab) Dir() string {
	dir := Must(os.MkdirTemp("", "weir-bench-"))
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Size is n, unless the run is shrunk.
func (l *Lab) Size(n int) int { return max(n/l.Shrink, min(n, 2)) }

// Until waits for a condition, which it tries each millisecond.
func (l *Lab) Until(what string, holds func() bool) {
	for !holds() {
		select {
		case <-l.Ctx.Done():
			Failf("waiting until %s: %w", what, context.Cause(l.Ctx))
		case <-time.After(time.Millisecond):
		}
	}
}

// Parallel calls work for 0 to n-1, on some goroutines.
func Parallel(goroutines, n int, work func(i int)) {
	var next atomic.Int64
	var group errgroup.Group
	for range goroutines {
		group.Go(func() error {
			return caught(func() {
				for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
					work(i)
				}
			})
		})
	}
	Check(group.Wait())
}

// Timed returns the seconds that work takes.
func Timed(work func()) float64 {
	begun := time.Now()
	work()
	return time.Since(begun).Seconds()
}

// Median returns the middle value.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// Pair is the medians of two measurements, and of their ratio.
type Pair struct{ A, B, Ratio float64 }

// Alternate takes two measurements in turn, each in a scope of its own, so that the machine's moods reach both.
func (l *Lab) Alternate(a, b func() float64) Pair {
	var as, bs, ratios []float64
	for i := range l.Rounds {
		l.Scope(func() { as = append(as, a()) })
		l.Scope(func() { bs = append(bs, b()) })
		ratios = append(ratios, as[i]/bs[i])
	}
	return Pair{Median(as), Median(bs), Median(ratios)}
}
