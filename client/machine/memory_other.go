//go:build !linux

package machine

// ReadMemory finds no pressure outside Linux. macOS grows its swap instead of killing processes.
func ReadMemory() Memory { return unknownMemory }
