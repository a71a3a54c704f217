// Package keeper builds a tiny program that the docker driver mounts into containers. The program waits for the end
// of its standard input, and then kills everything else in the container. That ties a leased task to its supervisor.
// It also serves as the idle process that holds a network for several containers.
//
// It is written in assembly, in asm/, because it must run in any image, even one with no shell, and on an engine whose
// system is not the agent's. For safety it kills only if an engine started it, from outside its PID namespace.
package keeper

import (
	"fmt"

	"github.com/weirflow/weir/client/internal/executable"
)

// Path is where a container finds the program.
const Path = "/.weir-keeper"

// Program returns a static Linux executable for an architecture as an engine names it.
func Program(architecture string) ([]byte, error) {
	switch architecture {
	case "x86_64", "amd64":
		return executable.New(architecture, []byte(amd64))
	case "aarch64", "arm64":
		return executable.New(architecture, []byte(arm64))
	}
	return nil, fmt.Errorf("leases and tasks of several containers need an engine on amd64 or arm64, and this one is on %s", architecture)
}
