// Package dice is the simulator's only source of chance.
package random

import "math/rand/v2"

// Dice gives the same throws for the same seed.
type Dice struct{ *rand.Rand }

// New returns the dice of a seed.
func New(seed uint64) Dice { return Dice{rand.New(rand.NewPCG(seed, 0x5eed))} }

// Percent is how likely something is.
type Percent int

// Roll reports whether something so likely happens.
func (d Dice) Roll(p Percent) bool { return p > 0 && d.IntN(100) < int(p) }

// Between returns a number from low to high, both included.
func (d Dice) Between(low, high int) int { return low + d.IntN(high-low+1) }

// Maybe returns p or, as often, zero. A seed that leaves some things out gets further into the others.
func (d Dice) Maybe(p Percent) Percent { return Pick(d, 0, p) }

// Pick returns one of the choices.
func Pick[T any](d Dice, choices ...T) T { return choices[d.IntN(len(choices))] }
