package generate

import (
	"slices"

	"github.com/weirflow/weir/scheduler/sim/random"
	"github.com/weirflow/weir/spec"
)

// Every lock is in LockNamespace, whichever namespace its workflow is in. Limits names the ConfigMap that
// holds the limits of the ConfigMap semaphores, and Pool names the database semaphore.
const (
	LockNamespace = "default"
	Limits        = "limits"
	Pool          = "pool"
)

// LimitKeys are the keys of the ConfigMap Limits, one for each semaphore.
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

// synchronization names one to three locks. A step may need a lock that a step above it holds, which makes a deadlock.
func (b *builder) synchronization() *spec.Synchronization {
	s := &spec.Synchronization{}
	for range random.Pick(b.Source, 1, 1, 1, 2, 2, 3) {
		if b.Chance(65) {
			s.Semaphores = appendNew(s.Semaphores, random.Pick(b.Source, semaphores...))
		} else {
			s.Mutexes = appendNew(s.Mutexes, random.Pick(b.Source, mutexes...))
		}
	}
	if len(s.Semaphores) == 1 && b.Chance(20) {
		s.Semaphore, s.Semaphores = &s.Semaphores[0], nil
	}
	if len(s.Mutexes) == 1 && b.Chance(20) {
		s.Mutex, s.Mutexes = &s.Mutexes[0], nil
	}
	return s
}

// appendNew appends item unless list has it.
func appendNew[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
