package docker

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
)

// The types of a seccomp or AppArmor profile, besides the engine's default.
const (
	profileUnconfined = "Unconfined"
	profileLocalhost  = "Localhost"
)

func (s *settings) secure(security *structs.Security, imageUser string, note func(string)) error {
	s.config.User = imageUser
	if security == nil {
		return nil
	}
	if err := s.setUser(security.Identity); err != nil {
		return err
	}
	if security.FSGroup != nil {
		s.host.GroupAdd = append(s.host.GroupAdd, strconv.FormatInt(*security.FSGroup, 10))
	}
	for _, group := range security.Groups {
		s.host.GroupAdd = append(s.host.GroupAdd, strconv.FormatInt(group, 10))
	}
	s.host.Privileged, s.host.ReadonlyRootfs = isTrue(security.Privileged), isTrue(security.ReadOnlyRootFilesystem)
	if capabilities := security.Capabilities; capabilities != nil {
		s.host.CapAdd, s.host.CapDrop = capabilities.Add, capabilities.Drop
	}
	if allowed := security.AllowPrivilegeEscalation; allowed != nil && !*allowed {
		s.host.SecurityOpt = append(s.host.SecurityOpt, "no-new-privileges")
	}
	if len(security.SELinuxOptions) > 0 {
		say(note, "seLinuxOptions is ignored")
	}
	if security.ProcMount == "Unmasked" {
		say(note, "procMount is ignored")
	}
	return s.setProfiles(security.Identity)
}

func (s *settings) setUser(identity spec.Identity) error {
	if identity.RunAsUser != nil {
		s.config.User = strconv.FormatInt(*identity.RunAsUser, 10)
	}
	user, _, _ := strings.Cut(s.config.User, ":")
	if identity.RunAsGroup != nil {
		s.config.User = fmt.Sprintf("%s:%d", cmp.Or(user, "0"), *identity.RunAsGroup)
	}
	switch uid := s.uid(); {
	case !isTrue(identity.RunAsNonRoot):
	case uid == 0:
		return errors.New("runAsNonRoot is set, and the container would run as root")
	case uid == unknownUser:
		return fmt.Errorf("runAsNonRoot is set, and the image's user %q is not a number, so it may be root; set runAsUser", user)
	}
	return nil
}

// unknownUser stands for a name, which only the image can turn into a number.
const unknownUser = -1

func (s *settings) uid() int {
	user, _, _ := strings.Cut(s.config.User, ":")
	if user == "" || user == "root" {
		return 0
	}
	if uid, err := strconv.Atoi(user); err == nil {
		return uid
	}
	return unknownUser
}

func (s *settings) setProfiles(identity spec.Identity) error {
	if profile := identity.SeccompProfile; profile != nil {
		switch profile.Type {
		case profileUnconfined:
			s.host.SecurityOpt = append(s.host.SecurityOpt, "seccomp=unconfined")
		case profileLocalhost:
			return errors.New("a seccompProfile of type Localhost cannot be used: it names a file of the kubelet's")
		}
	}
	if profile := identity.AppArmorProfile; profile != nil {
		switch profile.Type {
		case profileUnconfined:
			s.host.SecurityOpt = append(s.host.SecurityOpt, "apparmor=unconfined")
		case profileLocalhost:
			s.host.SecurityOpt = append(s.host.SecurityOpt, "apparmor="+profile.LocalhostProfile)
		}
	}
	return nil
}

func isTrue(flag *bool) bool { return flag != nil && *flag }
