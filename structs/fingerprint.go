package structs

import "slices"

// Fingerprint sums up what a step was given, leaving out what only names the run or the attempt. Zero means unknown.
// It is never shown, and no Secret's value goes into it.
type Fingerprint uint64

// Basis stands for a value that would come out differently in another run although nothing was changed, such as one with
// the workflow's name in it. It sums up the text that gave the value and the other variables that this read.
// Any other value stands for itself, and has the basis zero.
type Basis uint64

// The lowest bits of a basis say why its value varies.
const (
	// BasisRun is for what names the run or the attempt: the workflow's name, a step's ID, a daemon's address.
	BasisRun Basis = 1 << iota
	// BasisMoment is for what depends on when it was read: the clock, chance, a global output.
	BasisMoment

	// BasisBits masks those two.
	BasisBits = BasisRun | BasisMoment
	// BasisLost is the basis of all that has read the address of a daemon which a retry starts again.
	BasisLost = ^Basis(0)
)

// OfMoment reports whether the value varies with the moment alone, so that a rerun can go on with the old one.
func (b Basis) OfMoment() bool { return b&BasisBits == BasisMoment }

// SameParameters reports whether two lists differ only in what varies between runs.
func SameParameters(a, b []Parameter) bool {
	return slices.EqualFunc(a, b, func(p, q Parameter) bool {
		return p.Name == q.Name && p.GlobalName == q.GlobalName && (p.Value == q.Value || (p.Basis != 0 && p.Basis == q.Basis))
	})
}

// KeepMoments puts back into parameters the earlier values of those that differ only by when they were worked out.
// The steps that a rerun keeps have seen these, and a global output may since have been set by a later step.
func KeepMoments(parameters, earlier []Parameter) {
	for i, p := range parameters {
		if old := FindParameter(earlier, p.Name); old != nil && old.Basis == p.Basis && p.Basis.OfMoment() {
			parameters[i] = *old
		}
	}
}
