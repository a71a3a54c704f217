package validate

import (
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

func podSettings(s *spec.PodSettings, at place) {
	placement(s.Affinity, s.Tolerations, at)
	volumes(s.Volumes, at.Field("volumes"))
	podSecurity(s.SecurityContext, at.Field("securityContext"))
	podPatch(s.PodSpecPatch, at.Field("podSpecPatch"))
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

// podPatch checks the values of a patch that can be read before it is rendered. Package support reports its syntax.
func podPatch(text string, at place) {
	if text == "" {
		return
	}
	var inner document.Report
	documents := document.Parse([]byte(text), &inner)
	if len(documents) != 1 {
		return
	}
	root := documents[0]
	patch := document.Decode[spec.PodPatch](root)
	unreadable := slices.Clone(inner.Faults())
	placement(patch.Affinity, patch.Tolerations, root)
	containerPatches(patch.Containers, root.Field("containers"))
	containerPatches(patch.InitContainers, root.Field("initContainers"))
	for _, f := range inner.Faults() {
		switch at := at.Within(offsetOf(text, f.Line, f.Column)); {
		case slices.Contains(unreadable, f):
		case f.Warning:
			at.Warnf("in podSpecPatch: %s", f.Message)
		default:
			at.Errorf("in podSpecPatch: %s", f.Message)
		}
	}
}

func containerPatches(list []spec.ContainerPatch, owner place) {
	for i, c := range list {
		at := owner.Index(i)
		resources(c.Resources, at.Field("resources"))
		for j, v := range c.Env {
			envVar(v, at.Field("env").Index(j))
		}
	}
}

func offsetOf(text string, line, column int) int {
	for offset, r := range text {
		switch {
		case line == 1 && column == 1:
			return offset
		case line == 1:
			column--
		case r == '\n':
			line--
		}
	}
	return 0
}
