package spec

import "slices"

// Synchronization names the locks that a workflow or a template needs.
type Synchronization struct {
	Semaphores []Semaphore `json:"semaphores,omitempty"`
	Mutexes    []Mutex     `json:"mutexes,omitempty"`
	Semaphore  *Semaphore  `json:"semaphore,omitempty"` // v3 only
	Mutex      *Mutex      `json:"mutex,omitempty"`     // v3 only
}

// AllSemaphores returns the semaphores, with Argo 3's single semaphore last. s may be nil.
func (s *Synchronization) AllSemaphores() []Semaphore {
	if s == nil {
		return nil
	}
	return withSingular(s.Semaphores, s.Semaphore)
}

// AllMutexes returns the mutexes, with Argo 3's single mutex last. s may be nil.
func (s *Synchronization) AllMutexes() []Mutex {
	if s == nil {
		return nil
	}
	return withSingular(s.Mutexes, s.Mutex)
}

func withSingular[T any](list []T, one *T) []T {
	if one == nil {
		return list
	}
	return append(slices.Clip(list), *one)
}

// Semaphore is a lock whose limit is kept in a ConfigMap or under a database key.
type Semaphore struct {
	ConfigMapKeyRef *KeyRef      `json:"configMapKeyRef,omitempty"`
	Database        *DatabaseRef `json:"database,omitempty"`
	Namespace       string       `json:"namespace,omitempty"`
}

// DatabaseRef names a stored limit.
type DatabaseRef struct {
	Key string `json:"key,omitempty"`
}

// Mutex is a lock with one permit.
type Mutex struct {
	Name      string `json:"name,omitempty"`
	Database  bool   `json:"database,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}
