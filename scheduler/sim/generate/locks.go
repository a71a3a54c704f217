package generate

import (
	"slices"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// All locks are in LockNamespace, wherever their workflows are. The ConfigMap Limits holds those of LimitKeys,
// and Pool is the database semaphore.
const (
	LockNamespace = "default"
	Limits        = "limits"
	Pool          = "pool"
)

// LimitKeys are the entries of Limits.
var LimitKeys = []string{"a", "b"}

var (
	semaphores = []spec.Semaphore{
		{Namespace: LockNamespace, ConfigMapKeyRef: &spec.KeyRef{Name: Limits, Key: LimitKeys[0]}},
		{Namespace: LockNamespace, ConfigMapKeyRef: &spec.KeyRef{Name: Limits, Key: LimitKeys[1]}},
		{Namespace: LockNamespace, Database: &spec.DatabaseRef{Key: Pool}},
	}
	mutexes = []spec.Mutex{
		{Namespace: LockNamespace, Name: "m"},
		{Namespace: LockNamespace, Name: "m-" + ParameterTag},
		{Namespace: LockNamespace, Name: "door", Database: true},
	}
)

// synchronization names one to three locks. Nothing keeps a step from needing what a step above it holds.
func (b *builder) synchronization() *spec.Synchronization {
	s := &spec.Synchronization{}
	for range random.Pick(b.Dice, 1, 1, 1, 2, 2, 3) {
		if b.Roll(65) {
			s.Semaphores = appendNew(s.Semaphores, random.Pick(b.Dice, semaphores...))
		} else {
			s.Mutexes = appendNew(s.Mutexes, random.Pick(b.Dice, mutexes...))
		}
	}
	if len(s.Semaphores) == 1 && b.Roll(20) {
		s.Semaphore, s.Semaphores = &s.Semaphores[0], nil
	}
	if len(s.Mutexes) == 1 && b.Roll(20) {
		s.Mutex, s.Mutexes = &s.Mutexes[0], nil
	}
	return s
}

func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
