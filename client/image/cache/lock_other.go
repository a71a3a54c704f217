//go:build !linux

package cache

// Images run only on Linux. Elsewhere these are no commands, so every lock fails.
const setLock, awaitLock, testLock = -1, -1, -1
