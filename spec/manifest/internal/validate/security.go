package validate

import "github.com/weirflow/weir/spec"

func identity(id *spec.Identity, at place) {
	atLeast(at, "runAsUser", id.RunAsUser, 0)
	atLeast(at, "runAsGroup", id.RunAsGroup, 0)
	profile(id.SeccompProfile, at, "seccompProfile")
	profile(id.AppArmorProfile, at, "appArmorProfile")
}

// profile leaves a localhostProfile to package support, which refuses it.
func profile(p *spec.SecurityProfile, owner place, field string) {
	if at := owner.Field(field); p != nil && p.LocalhostProfile == "" {
		require(at, field, "type", p.Type)
		oneOf(at.Field("type"), field+".type", p.Type, "RuntimeDefault", "Unconfined")
	}
}

func podSecurity(s *spec.PodSecurityContext, at place) {
	if s == nil {
		return
	}
	identity(&s.Identity, at)
	atLeast(at, "fsGroup", s.FSGroup, 0)
	for i := range s.SupplementalGroups {
		atLeast(at, "supplementalGroups", &s.SupplementalGroups[i], 0)
	}
}
