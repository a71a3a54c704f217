package userns

import (
	_ "embed"
	"fmt"
	"os"
	"strings"
)

// Ubuntu, from 24.04 on, lets any program make a user namespace, but denies it every capability there unless its AppArmor profile
// has the rule userns. So what fails is a later call, such as the first mount, with an error that does not name AppArmor.

//go:embed weir.apparmor
var profile string

const (
	// profiledPath is the binary's path in the profile's file.
	profiledPath = "/usr/local/bin/weir"
	// restrictionFile has the setting kernel.apparmor_restrict_unprivileged_userns.
	restrictionFile = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
)

// AppArmorProfile returns the profile for a binary, whose path must be absolute and free of symbolic links.
func AppArmorProfile(binary string) (string, error) {
	// The profile is loaded by root, so a path must not be able to add rules, or to match other programs.
	if i := strings.IndexFunc(binary, func(r rune) bool { return r < ' ' || strings.ContainsRune(`"\*?[]{}^`, r) }); i >= 0 {
		return "", fmt.Errorf("AppArmor gives a meaning to the %q in %q: move the binary to %s", binary[i], binary, profiledPath)
	}
	return strings.Replace(profile, profiledPath, binary, 1), nil
}

// Explain adds the likely cause and its remedy to the error of a driver that needs a user namespace, if AppArmor restricts those for this process.
func Explain(err error) error {
	if err == nil || !IsNeeded() {
		return err
	}
	restricted, _ := os.ReadFile(restrictionFile) // Only some kernels have these files.
	label, _ := os.ReadFile("/proc/self/attr/apparmor/current")
	return explain(err, string(restricted), string(label))
}

func explain(err error, restricted, label string) error {
	if strings.TrimSpace(restricted) != "1" || strings.HasPrefix(label, "weir ") {
		return err
	}
	return fmt.Errorf("%w; AppArmor restricts user namespaces here, so install Weir's profile: "+
		"`weir apparmor | sudo tee /etc/apparmor.d/weir && sudo apparmor_parser -r /etc/apparmor.d/weir`", err)
}
