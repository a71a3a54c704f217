package task

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// usualCapabilities are those that a container has anyway.
var usualCapabilities = []string{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// checkSecurity treats as privileged whatever else would take a container as far.
func (c *Settings) checkSecurity(security *structs.Security) error {
	if security == nil || c.AllowPrivileged {
		return nil
	}
	refuse := func(what string) error {
		return fmt.Errorf("securityContext asks for %s, which needs a node whose agent has -allow-privileged", what)
	}
	if security.Privileged != nil && *security.Privileged {
		return refuse("privileged")
	}
	if security.ProcMount == "Unmasked" {
		return refuse("procMount Unmasked")
	}
	for _, profile := range []*spec.SecurityProfile{security.SeccompProfile, security.AppArmorProfile} {
		if profile != nil && profile.Type == "Unconfined" {
			return refuse("an Unconfined profile")
		}
	}
	if security.Capabilities != nil {
		for _, name := range security.Capabilities.Add {
			if !slices.Contains(usualCapabilities, strings.TrimPrefix(strings.ToUpper(name), "CAP_")) {
				return refuse("the capability " + name)
			}
		}
	}
	return nil
}

// hostPath returns the volume that a path leads to, if tasks may have that.
func (c *Settings) hostPath(path string) (volume, error) {
	if !filepath.IsAbs(path) {
		return volume{}, fmt.Errorf("the hostPath %s is not absolute", path)
	}
	allowed := c.allowedPaths()
	v := volume{path: driver.RealPath(filepath.Clean(path)), foreign: true, unconfined: slices.Contains(allowed, "/")}
	if !liesInAny(v.path, allowed) {
		return volume{}, fmt.Errorf("the hostPath %s needs a node whose agent has -allow-host-path for it, or for a folder above it, once links are followed", path)
	}
	v.swappable = liesInAny(filepath.Dir(v.path), allowed)
	return v, nil
}

// allowedPaths returns where HostPaths lead. It leaves out one that goes through a link in an allowed folder, which a task may have made.
func (c *Settings) allowedPaths() []string {
	var resolved []string
	var links [][]string
	for _, given := range c.AllowHostPaths {
		var followed []string
		path, err := driver.FollowLinks(filepath.Clean(given), func(path string) (string, error) {
			target, _ := os.Readlink(path) // what is missing is no link
			if target != "" {
				followed = append(followed, path)
			}
			return target, nil
		})
		if err == nil {
			resolved, links = append(resolved, path), append(links, followed)
		}
	}
	var allowed []string
	for i, path := range resolved {
		if !slices.ContainsFunc(links[i], func(link string) bool { return liesInAny(link, resolved) }) {
			allowed = append(allowed, path)
		}
	}
	return allowed
}

func liesInAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool {
		_, inside := below(dir, path)
		return inside
	})
}

// below returns path relative to dir, if it is dir or lies in it.
func below(dir, path string) (string, bool) {
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}
