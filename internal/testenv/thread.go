package testenv

import (
	"runtime"
	"sync"
	"testing"
)

// ownThreads has the tests that have called TakeThread.
var ownThreads sync.Map

// TakeThread lets a test change its thread for good, so that the processes which it starts inherit the change. The thread ends with the test.
func TakeThread(t testing.TB) {
	runtime.LockOSThread()
	ownThreads.Store(t, true)
}

// HasTakenThread reports whether the test's processes must be started from its own goroutine.
func HasTakenThread(t testing.TB) bool {
	_, taken := ownThreads.Load(t)
	return taken
}
