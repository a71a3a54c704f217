// Package registry lists the drivers, and is the only package that looks them up by name.
// A new driver is a package that exports a driver.Kind, and a line in kinds.
//
// This file answers questions about names, for flags and configuration. choice.go makes drivers and picks one for each task.
package registry

import (
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/client/driver/oci"
	"github.com/weirflow/weir/client/driver/rawexec"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/internal/lists"
	"github.com/weirflow/weir/structs"
)

// kinds is in order of preference. A node that is given no driver takes the first that works for images,
// and the first that works for host programs.
var kinds = []driver.Kind{
	docker.Kind,
	oci.Kind,
	exec.Kind,
	rawexec.Kind,
}

// AlwaysWorks names the driver that no supervisor refuses, whatever its machine or its release.
var AlwaysWorks = rawexec.Kind.Name

// All returns every driver, in order of preference.
func All() []driver.Kind { return slices.Clone(kinds) }

// Lookup returns the driver of that name, or the zero Kind if there is none.
func Lookup(name string) driver.Kind { return lookup(kinds, name) }

func lookup(among []driver.Kind, name string) driver.Kind {
	if i := slices.IndexFunc(among, func(kind driver.Kind) bool { return kind.Name == name }); i >= 0 {
		return among[i]
	}
	return driver.Kind{}
}

// Names returns the names of the drivers that can work on this operating system.
func Names() (names []string) {
	for _, kind := range kinds {
		if !kind.PrivateView || runtime.GOOS == "linux" {
			names = append(names, kind.Name)
		}
	}
	return names
}

// Check refuses a name that no driver has.
func Check(names []string) error {
	known := lists.Map(kinds, func(kind driver.Kind) string { return kind.Name })
	for _, name := range names {
		if !slices.Contains(known, name) {
			last := len(known) - 1
			return fmt.Errorf("unknown driver %q: use %s or %s", name, strings.Join(known[:last], ", "), known[last])
		}
	}
	return nil
}

// Runs returns what the named drivers run between them: structs.Images, structs.HostPrograms, both or neither.
func Runs(names []string) (runs structs.Abilities) {
	for _, name := range names {
		runs |= Lookup(name).Runs
	}
	return runs
}

// Secrets lists the secrets that any driver finds in a task. They are masked whichever driver runs it.
func Secrets(task *structs.Task) (secrets []string) {
	for _, kind := range kinds {
		if kind.Secrets != nil {
			secrets = append(secrets, kind.Secrets(task)...)
		}
	}
	return secrets
}

// NeedsUserNamespace reports whether a supervisor must be started in one to use the named drivers.
func NeedsUserNamespace(names []string) bool {
	usable := slices.Concat(candidates(kinds, names, structs.Images), candidates(kinds, names, structs.HostPrograms))
	return userns.IsNeeded() && slices.ContainsFunc(usable, func(kind driver.Kind) bool { return kind.PrivateView })
}

// candidates returns the drivers to try for one sort of task: the first suitable one that is named, or all if none is named.
func candidates(among []driver.Kind, names []string, runs structs.Abilities) []driver.Kind {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(among), func(kind driver.Kind) bool { return kind.Runs != runs })
	}
	for _, name := range names {
		if kind := lookup(among, name); kind.Runs == runs {
			return []driver.Kind{kind}
		}
	}
	return nil
}
