package validate

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

func checkPodSettings(s *spec.PodSettings, at position) {
	checkPlacement(s.Affinity, s.Tolerations, at)
	checkVolumes(s.Volumes, at.Field("volumes"))
	checkPodSecurity(s.SecurityContext, at.Field("securityContext"))
	checkPatch(s.PodSpecPatch, at.Field("podSpecPatch"), checkPatchValues)
}

func checkPlacement(affinity *spec.Affinity, tolerations []spec.Toleration, owner position) {
	for i, t := range tolerations {
		reportFieldErrors(t.Validate(), owner.Field("tolerations").Index(i))
	}
	required := affinity.Required()
	if required == nil {
		return
	}
	at := owner.Field("affinity").Field("nodeAffinity").Field("requiredDuringSchedulingIgnoredDuringExecution")
	if _, err := required.Terms(); !at.Damaged() {
		at.Check(err)
	}
	for i, term := range required.NodeSelectorTerms {
		at := at.Field("nodeSelectorTerms").Index(i)
		for j, r := range term.MatchExpressions {
			reportFieldErrors(r.ValidateLabel(), at.Field("matchExpressions").Index(j))
		}
		for j, r := range term.MatchFields {
			reportFieldErrors(r.ValidateField(), at.Field("matchFields").Index(j))
		}
	}
}

func checkResources(r spec.Resources, at position) {
	checkAmounts(r.Requests, at.Field("requests"))
	checkAmounts(r.Limits, at.Field("limits"))
}

func checkAmounts(quantities map[string]spec.Quantity, owner position) {
	for name, at := range owner.Members {
		text := string(quantities[name])
		if text == "" || lang.HasTag(name) || lang.HasTag(text) {
			continue
		}
		amount, err := spec.ParseAmount(name, text)
		switch {
		case err != nil:
			at.Check(err)
		case name == "memory" && amount > 0 && strings.HasSuffix(text, "m"):
			at.Warnf("%s of memory is thousandths of a byte; did you mean %q?", text, strings.TrimSuffix(text, "m")+"Mi")
		case name != "cpu" && name != "memory" && spec.Reservable(name) && !strings.Contains(name, "/"):
			at.Key().Warnf("%q counts as a device, and the task waits for a node that offers it%s",
				name, at.Suggest(name, slices.Values([]string{"cpu", "memory", "nvidia.com/gpu"})))
		}
	}
}

func checkIdentity(id *spec.Identity, at position) {
	checkAtLeast(at, "runAsUser", id.RunAsUser, 0)
	checkAtLeast(at, "runAsGroup", id.RunAsGroup, 0)
	checkProfile(id.SeccompProfile, at, "seccompProfile")
	checkProfile(id.AppArmorProfile, at, "appArmorProfile")
}

// checkProfile checks a seccomp or AppArmor profile. It skips a localhostProfile, which package support refuses.
func checkProfile(p *spec.SecurityProfile, owner position, field string) {
	if at := owner.Field(field); p != nil && p.LocalhostProfile == "" {
		require(at, field, "type", p.Type)
		checkOneOf(at.Field("type"), field+".type", p.Type, "RuntimeDefault", "Unconfined")
	}
}

func checkPodSecurity(s *spec.PodSecurityContext, at position) {
	if s == nil {
		return
	}
	checkIdentity(&s.Identity, at)
	checkAtLeast(at, "fsGroup", s.FSGroup, 0)
	for i := range s.SupplementalGroups {
		checkAtLeast(at, "supplementalGroups", &s.SupplementalGroups[i], 0)
	}
}
