//go:build !linux

package driver

const reachFlags = OutputFlags
