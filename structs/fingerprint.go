package structs

import "slices"

// Fingerprint is a hash of a step's inputs, by which a rerun decides whether to keep the step. It leaves out what only names
// the run or the attempt, and the values of Secrets. Zero means unknown.
type Fingerprint uint64

// Basis takes a value's place in fingerprints when the value would differ in another run although nothing was changed,
// as one that contains the workflow's name does. It is a hash of the expression and of the other variables that the expression read.
// All other values have the basis zero, and are hashed as they are.
type Basis uint64

// The lowest bits of a basis say why its value varies.
const (
	// BasisRun is for what names the run or the attempt: the workflow's name, a step's ID, a daemon's address.
	BasisRun Basis = 1 << iota
	// BasisMoment is for what depends on when it was read: the clock, chance, a global output.
	BasisMoment

	// BasisBits masks those two.
	BasisBits = BasisRun | BasisMoment
	// BasisLost marks a value that was made from the address of a daemon which a retry restarts. It matches no new basis.
	BasisLost = ^Basis(0)
)

// OfMoment reports whether the value varies only with when it was read, so that a rerun can go on with the old value.
func (b Basis) OfMoment() bool { return b&BasisBits == BasisMoment }

// SameParameters reports whether two lists differ only in what varies between runs.
func SameParameters(a, b []Parameter) bool {
	return slices.EqualFunc(a, b, func(p, q Parameter) bool {
		return p.Name == q.Name && p.GlobalName == q.GlobalName && (p.Value == q.Value || (p.Basis != 0 && p.Basis == q.Basis))
	})
}

// KeepMoments restores the earlier value of each parameter whose basis is OfMoment, such as one made from the clock.
// A rerun must agree with the steps that it keeps, which saw those values.
func KeepMoments(parameters, earlier []Parameter) {
	for i, p := range parameters {
		if old := FindParameter(earlier, p.Name); old != nil && old.Basis == p.Basis && p.Basis.OfMoment() {
			parameters[i] = *old
		}
	}
}
