package supervisor

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// Consent is what a node's operator lets tasks have of the host.
type Consent struct {
	// HostPaths are absolute.
	HostPaths  []string
	Privileged bool
	Stubs      bool
}

// usualCapabilities are those that a container has anyway.
var usualCapabilities = []string{
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "NET_RAW", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

// checkSecurity treats as privileged whatever else would take a container as far.
func (c Consent) checkSecurity(security *structs.Security) error {
	if security == nil || c.Privileged {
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

// hostPath returns where a path leads, if tasks may have that.
func (c Consent) hostPath(path string) (string, error) {
	if !filepath.IsAbs(path) {
		return "", fmt.Errorf("the hostPath %s is not absolute", path)
	}
	resolved := driver.RealPath(filepath.Clean(path))
	for _, allowed := range c.HostPaths {
		if _, ok := below(driver.RealPath(filepath.Clean(allowed)), resolved); ok {
			return resolved, nil
		}
	}
	return "", fmt.Errorf("the hostPath %s needs a node whose agent has -allow-host-path for it, or for a folder above it, once links are followed", path)
}

// below returns path relative to dir, if it is dir or lies in it.
func below(dir, path string) (string, bool) {
	rest, err := filepath.Rel(dir, path)
	return rest, err == nil && filepath.IsLocal(rest)
}
