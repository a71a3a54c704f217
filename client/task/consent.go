package task

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/process"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// This file finds what a task asks of the host that needs the consent of the node's operator.

// privilegeIn names the first setting that gives a container as much power as privileged does, or returns "".
func privilegeIn(security *structs.Security) string {
	unconfined := func(profile *spec.SecurityProfile) bool { return profile != nil && profile.Type == "Unconfined" }
	switch {
	case security == nil:
		return ""
	case security.Privileged != nil && *security.Privileged:
		return "privileged"
	case security.ProcMount == "Unmasked":
		return "procMount Unmasked"
	case unconfined(security.SeccompProfile) || unconfined(security.AppArmorProfile):
		return "an Unconfined profile"
	case security.Capabilities != nil:
		for _, name := range security.Capabilities.Add {
			if !slices.Contains(process.DefaultCapabilities, strings.TrimPrefix(strings.ToUpper(name), "CAP_")) {
				return "the capability " + name
			}
		}
	}
	return ""
}

// hostVolume returns the volume that a hostPath leads to, if that lies at or below one of the allowed paths.
func hostVolume(path string, allowed []string) (volume, error) {
	if !filepath.IsAbs(path) {
		return volume{}, fmt.Errorf("the hostPath %s is not absolute", path)
	}
	allowed = resolveAllowed(allowed)
	real := driver.RealPath(filepath.Clean(path))
	if !driver.WithinAny(real, allowed) {
		return volume{}, fmt.Errorf("the hostPath %s needs a node whose agent has -allow-host-path for it, or for a folder above it, once links are followed", path)
	}
	return volume{path: real, isHostPath: true, swappable: driver.WithinAny(filepath.Dir(real), allowed), unconfined: slices.Contains(allowed, "/")}, nil
}

// resolveAllowed returns where the allowed paths lead. It leaves out any that goes through a link in an allowed folder,
// since a task may have made that link.
func resolveAllowed(paths []string) (allowed []string) {
	var resolved []string
	var links [][]string
	for _, given := range paths {
		var followed []string
		path, err := driver.FollowLinks(filepath.Clean(given), func(path string) (string, error) {
			target, _ := os.Readlink(path) // A missing path is not a link either.
			if target != "" {
				followed = append(followed, path)
			}
			return target, nil
		})
		if err == nil {
			resolved, links = append(resolved, path), append(links, followed)
		}
	}
	for i, path := range resolved {
		if !slices.ContainsFunc(links[i], func(link string) bool { return driver.WithinAny(link, resolved) }) {
			allowed = append(allowed, path)
		}
	}
	return allowed
}
