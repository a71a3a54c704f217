// Package lab has what the benchmark's workloads share: agents and other processes that end with their
// workload, sample workflows, timing, and the figures that come out. Start with Lab.
package lab

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/weirflow/weir/internal/pause"
)

// Lab is the environment of one workload. It plays the part that testing.T does for a test.
type Lab struct {
	// Ctx ends on Ctrl-C, and when the workload has taken too long.
	Ctx context.Context
	// Binary is the path of weir.
	Binary string
	// Engine is the address of a container engine, and Archive is the file of an image to pull. Either may be empty.
	Engine, Archive string
	// Rounds is how often a short measurement is repeated.
	Rounds int
	// Shrink divides the sizes, for a quick run whose figures mean nothing.
	Shrink int
	// Wrapper is a command, such as a tracer, through which new agents are started.
	Wrapper []string

	figures  []Figure
	cleanups []func()
}

// failure is the panic value that ends a workload from any depth, since a workload cannot go on after an error.
type failure struct{ error }

// Check ends the workload if there is an error. Only the workload's own goroutine, and those of Parallel, may call it.
func Check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Must returns value, or ends the workload if there is an error.
func Must[T any](value T, err error) T {
	Check(err)
	return value
}

// Failf ends the workload.
func Failf(format string, args ...any) { Check(fmt.Errorf(format, args...)) }

// catchFailure runs work, and returns the error with which Check ended it, if any.
func catchFailure(work func()) (err error) {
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

// Run runs a workload. It returns the figures that were reported, even if the workload then failed.
func (l *Lab) Run(workload func(*Lab)) ([]Figure, error) {
	err := catchFailure(func() { l.Scope(func() { workload(l) }) })
	return l.figures, err
}

// Scope runs work, and then stops the processes and removes the folders that work made.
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

// Cleanup registers a function to run at the end of the present scope.
func (l *Lab) Cleanup(cleanup func()) { l.cleanups = append(l.cleanups, cleanup) }

// Dir returns a new folder that lasts as long as the scope.
func (l *Lab) Dir() string {
	dir := Must(os.MkdirTemp("", "weir-bench-"))
	l.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// Size returns n divided by Shrink, but at least 2 unless n is smaller.
func (l *Lab) Size(n int) int { return max(n/l.Shrink, min(n, 2)) }

// Until waits for a condition, which it tests each millisecond.
func (l *Lab) Until(what string, holds func() bool) {
	for !holds() {
		if err := pause.For(l.Ctx, time.Millisecond); err != nil {
			Failf("waiting until %s: %w", what, context.Cause(l.Ctx))
		}
	}
}

// Parallel calls work for 0 to n-1 on the given number of goroutines, and waits for them.
func Parallel(goroutines, n int, work func(i int)) {
	var next atomic.Int64
	var group errgroup.Group
	for range goroutines {
		group.Go(func() error {
			return catchFailure(func() {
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

func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// MedianOf takes a measurement n times, and returns the median.
func MedianOf(n int, measure func() float64) float64 {
	values := make([]float64, n)
	for i := range values {
		values[i] = measure()
	}
	return Median(values)
}

// Pair has the medians of two measurements, and the median of their ratio.
type Pair struct{ A, B, Ratio float64 }

// Alternate takes two measurements in turn, each in a scope of its own, so that changes in the machine's load affect both.
func (l *Lab) Alternate(a, b func() float64) Pair {
	var as, bs, ratios []float64
	for i := range l.Rounds {
		l.Scope(func() { as = append(as, a()) })
		l.Scope(func() { bs = append(bs, b()) })
		ratios = append(ratios, as[i]/bs[i])
	}
	return Pair{Median(as), Median(bs), Median(ratios)}
}
