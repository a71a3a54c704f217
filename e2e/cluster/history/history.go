// Package history checks a record of concurrent calls to the API: that registers are linearizable, and that no index falls.
package history

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// searchPatience bounds the search for one register's order.
const searchPatience = 2 * time.Minute

// Kind is what a call did.
type Kind string

// The kinds. A call that is known to have done nothing is left out, so the check fails if it had an effect.
const (
	Write Kind = "write"
	// UnsureWrite may take effect at any time after its call, or never.
	UnsureWrite Kind = "unsure write"
	Read        Kind = "read"
	// Watch is a read of which only the index is checked.
	Watch Kind = "watch"
)

// Call is one call that was answered. No two writes have the same value, and a register begins empty.
type Call struct {
	Kind          Kind
	Agent, Object string
	Value         string
	Index         uint64
	// Began and Ended are on one monotonic clock.
	Began, Ended time.Duration
}

func (c Call) String() string {
	return fmt.Sprintf("%s of %s through %s from %s to %s: %q at index %d", c.Kind, c.Object, c.Agent, c.Began, c.Ended, c.Value, c.Index)
}

// Check returns the promises that were broken.
func Check(calls []Call) (breaches []string) {
	byObject := map[string][]Call{}
	for _, call := range calls {
		byObject[call.Object] = append(byObject[call.Object], call)
	}
	for _, object := range slices.Sorted(maps.Keys(byObject)) {
		switch porcupine.CheckOperationsTimeout(register, operations(byObject[object]), searchPatience) {
		case porcupine.Illegal:
			breaches = append(breaches, "the history of "+object+" is not linearizable")
		case porcupine.Unknown:
			breaches = append(breaches, "no order was found in time for the history of "+object)
		}
		breaches = append(breaches, checkIndexes(byObject[object])...)
	}
	return breaches
}

var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(value, input, _ any) (bool, any) {
		call := input.(Call)
		return call.Kind != Read || call.Value == value, call.Value
	},
}

func operations(calls []Call) (all []porcupine.Operation) {
	seen := map[string]bool{}
	for _, call := range calls {
		seen[call.Value] = seen[call.Value] || call.Kind == Read
	}
	for _, call := range calls {
		operation := porcupine.Operation{Input: call, Call: int64(call.Began), Return: int64(call.Ended)}
		switch {
		case call.Kind == Watch:
			continue
		case call.Kind == UnsureWrite && !seen[call.Value]:
			// It fits at the end of any order, and would double the search.
			continue
		case call.Kind == UnsureWrite:
			operation.Return = math.MaxInt64
		}
		all = append(all, operation)
	}
	return all
}

// checkIndexes holds each read to the highest index of those that ended before it began, and to any value read at its own.
func checkIndexes(calls []Call) (breaches []string) {
	reads := slices.DeleteFunc(slices.Clone(calls), func(c Call) bool { return c.Kind != Read && c.Kind != Watch })
	ended := slices.SortedFunc(slices.Values(reads), func(a, b Call) int { return cmp.Compare(a.Ended, b.Ended) })
	slices.SortFunc(reads, func(a, b Call) int { return cmp.Compare(a.Began, b.Began) })
	var highest Call
	atIndex := map[uint64]Call{}
	for _, read := range reads {
		for ; ended[0].Ended < read.Began; ended = ended[1:] {
			if ended[0].Index > highest.Index {
				highest = ended[0]
			}
		}
		switch other, met := atIndex[read.Index]; {
		case read.Index == 0:
			breaches = append(breaches, fmt.Sprintf("no index: %s", read))
		case read.Index < highest.Index:
			breaches = append(breaches, fmt.Sprintf("an index fell: %s, after the %s", read, highest))
		case met && other.Value != read.Value:
			breaches = append(breaches, fmt.Sprintf("one index has two values: %s, and the %s", read, other))
		}
		atIndex[read.Index] = read
	}
	return breaches
}
