package validate

import (
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/manifest/internal/support"
)

// checkPatch decodes a podSpecPatch as far as its tags allow, and runs check on it. It reports the faults that check finds at
// the patch's position in the outer file. Package support reports those of syntax and decoding.
func checkPatch(text string, at position, check func(patch *spec.PodPatch, root position)) {
	if text == "" {
		return
	}
	inner := document.Parse("", []byte(text))
	if len(inner.Documents) != 1 {
		return
	}
	patch := document.Decode[spec.PodPatch](inner.Documents[0])
	ofDecoding := slices.Clone(inner.Faults())
	check(patch, inner.Documents[0])
	for _, f := range inner.Faults() {
		if slices.Contains(ofDecoding, f) {
			continue
		}
		at := at.WithinAt(f.Point)
		if f.Warning {
			at.Warnf("in podSpecPatch: %s", f.Message)
		} else {
			at.Errorf("in podSpecPatch: %s", f.Message)
		}
	}
}

func checkPatchValues(patch *spec.PodPatch, root position) {
	checkPlacement(patch.Affinity, patch.Tolerations, root)
	checkContainerPatches(patch.Containers, root.Field("containers"))
	checkContainerPatches(patch.InitContainers, root.Field("initContainers"))
	if grace := patch.TerminationGracePeriodSeconds; grace != nil {
		root.Field("terminationGracePeriodSeconds").Check(spec.CheckGrace(*grace))
	}
}

func checkContainerPatches(list []spec.ContainerPatch, owner position) {
	for i, c := range list {
		at := owner.Index(i)
		checkResources(c.Resources, at.Field("resources"))
		for j, v := range c.Env {
			checkEnvVar(v, at.Field("env").Index(j))
		}
	}
}

// checkPatchTargets warns of containers that a template's patch names and the template does not have. That is not an error,
// since defaults that are not in the file may add containers.
func (t *template) checkPatchTargets(patch *spec.PodPatch, root position) {
	e := t.effective
	var names []string // those of the init containers come first
	for c := range otherContainers(e, t.at) {
		names = append(names, c.Name)
	}
	if e.Main() != nil {
		names = append(names, spec.MainContainer)
	}
	check := func(field, what string, list []spec.ContainerPatch, names []string) {
		for i, c := range list {
			if c.Name == "" || lang.HasTag(c.Name) || support.IsArgoContainer(field, c.Name) ||
				slices.Contains(names, c.Name) || slices.ContainsFunc(names, lang.HasTag) {
				continue
			}
			at := root.Field(field).Index(i).Field("name")
			hint := at.Suggest(c.Name, slices.Values(names))
			if hint == "" && field == "containers" && e.Main() != nil {
				hint = "; its own is always called " + spec.MainContainer
			}
			at.Warnf("%s has no %s named %q, so this entry does nothing%s", t.title(), what, c.Name, hint)
		}
	}
	check("containers", "container", patch.Containers, names[len(e.InitContainers):])
	check("initContainers", "init container", patch.InitContainers, names[:len(e.InitContainers)])
}
