// Package history is the history checker. Check takes a record of concurrent API calls, and verifies that each register
// is linearizable and that no index goes down. A register is an object that holds one value.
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

// searchTimeout bounds the search for an order of one register's calls.
const searchTimeout = 2 * time.Minute

// Kind is what a call did.
type Kind string

// A call that is known to have done nothing has no kind. It is left out of the history, so the check fails if it had an effect.
const (
	Write Kind = "write"
	// UnknownWrite is a write whose outcome is unknown. It may take effect at any time after its call, or never.
	UnknownWrite Kind = "unknown write"
	Read         Kind = "read"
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
		switch porcupine.CheckOperationsTimeout(register, operations(byObject[object]), searchTimeout) {
		case porcupine.Illegal:
			breaches = append(breaches, "the history of "+object+" is not linearizable")
		case porcupine.Unknown:
			breaches = append(breaches, "no order was found in time for the history of "+object)
		}
		breaches = append(breaches, checkIndexes(byObject[object])...)
	}
	return breaches
}

// register is the model of a register: a read returns the last value written.
var register = porcupine.Model{
	Init: func() any { return "" },
	Step: func(value, input, _ any) (bool, any) {
		call := input.(Call)
		return call.Kind != Read || call.Value == value, call.Value
	},
}

// operations converts one register's calls to Porcupine's input.
func operations(calls []Call) (all []porcupine.Operation) {
	wasRead := map[string]bool{}
	for _, call := range calls {
		wasRead[call.Value] = wasRead[call.Value] || call.Kind == Read
	}
	for _, call := range calls {
		// An unknown write that nobody read fits at the end of any order, and including it would double the search.
		if call.Kind == Watch || (call.Kind == UnknownWrite && !wasRead[call.Value]) {
			continue
		}
		operation := porcupine.Operation{Input: call, Call: int64(call.Began), Return: int64(call.Ended)}
		if call.Kind == UnknownWrite {
			operation.Return = math.MaxInt64
		}
		all = append(all, operation)
	}
	return all
}

// checkIndexes requires that a read's index is at least that of every read that ended before
// it began, and that reads with the same index have the same value.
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
		switch other, found := atIndex[read.Index]; {
		case read.Index == 0:
			breaches = append(breaches, fmt.Sprintf("no index: %s", read))
		case read.Index < highest.Index:
			breaches = append(breaches, fmt.Sprintf("an index fell: %s, after the %s", read, highest))
		case found && other.Value != read.Value:
			breaches = append(breaches, fmt.Sprintf("one index has two values: %s, and the %s", read, other))
		}
		atIndex[read.Index] = read
	}
	return breaches
}
