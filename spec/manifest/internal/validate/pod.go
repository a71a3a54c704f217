package validate

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

func podSettings(s *spec.PodSettings, at place) {
	placement(s.Affinity, s.Tolerations, at)
	volumes(s.Volumes, at.Field("volumes"))
	podSecurity(s.SecurityContext, at.Field("securityContext"))
	inPatch(s.PodSpecPatch, at.Field("podSpecPatch"), patchValues)
}

func placement(affinity *spec.Affinity, tolerations []spec.Toleration, owner place) {
	for i, t := range tolerations {
		report(t.Flaws(), owner.Field("tolerations").Index(i))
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
			report(r.LabelFlaws(), at.Field("matchExpressions").Index(j))
		}
		for j, r := range term.MatchFields {
			report(r.FieldFlaws(), at.Field("matchFields").Index(j))
		}
	}
}

func resources(r spec.Resources, at place) {
	amounts(r.Requests, at.Field("requests"))
	amounts(r.Limits, at.Field("limits"))
}

func amounts(quantities map[string]spec.Quantity, owner place) {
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
