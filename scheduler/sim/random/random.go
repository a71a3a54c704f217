// Package random is the simulator's only source of randomness, so that a seed decides a whole history.
package random

import "math/rand/v2"

// Source gives the same sequence of numbers for the same seed.
type Source struct{ *rand.Rand }

func New(seed uint64) Source { return Source{rand.New(rand.NewPCG(seed, 0x5eed))} }

// Percent is a probability from 0 to 100.
type Percent int

// Chance returns true with the probability p. It draws no number if p is zero.
func (d Source) Chance(p Percent) bool { return p > 0 && d.IntN(100) < int(p) }

// Between returns a number from low to high, both included.
func (d Source) Between(low, high int) int { return low + d.IntN(high-low+1) }

// ZeroOr returns zero or p, with equal probability. A seed that turns some features off tests the others more deeply.
func (d Source) ZeroOr(p Percent) Percent { return Pick(d, 0, p) }

// Pick returns one of the choices, each with the same probability.
func Pick[T any](d Source, choices ...T) T { return choices[d.IntN(len(choices))] }
