package validate

import (
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

func checkVolumes(list []spec.Volume, owner position) {
	unique := newNameSet("volume", nameForm{})
	for i, v := range list {
		at := owner.Index(i)
		require(at, "a volume", "name", v.Name)
		if v.Name != "" {
			unique.claim(v.Name, at.Field("name"))
		}
		var sources []string
		for key := range at.Members {
			if key != "name" {
				sources = append(sources, key)
			}
		}
		checkAtMostOne(at, "the volume", sources...)

		if e := v.EmptyDir; e != nil {
			checkEmptyDir(e, at.Field("emptyDir"))
		}
		if h := v.HostPath; h != nil {
			checkHostPath(h, at.Field("hostPath"))
		}
		if c := v.PersistentVolumeClaim; c != nil {
			require(at.Field("persistentVolumeClaim"), "persistentVolumeClaim", "claimName", c.ClaimName)
		}
		if s := v.Secret; s != nil {
			require(at.Field("secret"), "a secret volume", "secretName", s.SecretName)
			checkMode(at.Field("secret"), "defaultMode", s.DefaultMode)
			checkItems(s.Items, at.Field("secret"))
		}
		if c := v.ConfigMap; c != nil {
			checkProjection(&c.Projection, at, "configMap")
			checkMode(at.Field("configMap"), "defaultMode", c.DefaultMode)
		}
		if d := v.DownwardAPI; d != nil {
			checkDownwardFiles(&d.DownwardProjection, at.Field("downwardAPI"))
			checkMode(at.Field("downwardAPI"), "defaultMode", d.DefaultMode)
		}
		if p := v.Projected; p != nil {
			checkMode(at.Field("projected"), "defaultMode", p.DefaultMode)
			for j, source := range p.Sources {
				at := at.Field("projected").Field("sources").Index(j)
				checkAtMostOne(at, "the source", "secret", "configMap", "downwardAPI")
				checkProjection(source.Secret, at, "secret")
				checkProjection(source.ConfigMap, at, "configMap")
				if source.DownwardAPI != nil {
					checkDownwardFiles(source.DownwardAPI, at.Field("downwardAPI"))
				}
			}
		}
	}
}

func checkEmptyDir(e *spec.EmptyDir, at position) {
	inMemory := e.Medium == spec.MediumMemory || lang.HasTag(e.Medium)
	if !inMemory && e.Medium != "" {
		at.Field("medium").Warnf("the medium %.80q is ignored: an emptyDir is on the node's disk unless its medium is %s", e.Medium, spec.MediumMemory)
	}
	switch size := string(e.SizeLimit); {
	case size != "" && !inMemory:
		at.Field("sizeLimit").Key().Warnf("sizeLimit is ignored: an emptyDir on the node's disk may have any size")
	case size != "" && !lang.HasTag(size):
		_, err := spec.ParseAmount("memory", size)
		at.Field("sizeLimit").Check(err)
	}
}

func checkHostPath(h *spec.HostPath, at position) {
	require(at, "hostPath", "path", h.Path)
	if h.Path != "" && !lang.HasTag(h.Path) && (!path.IsAbs(h.Path) || slices.Contains(strings.Split(h.Path, "/"), "..")) {
		at.Field("path").Errorf(`the path of a hostPath must be absolute, and may not hold ".."`)
	}
	checkOneOf(at.Field("type"), "hostPath.type", h.Type,
		"Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice")
}

func checkClaimTemplates(list []spec.PersistentVolumeClaim, owner position) {
	unique := newNameSet("claim", nameForm{})
	for i := range list {
		name, at := list[i].Metadata.Name, owner.Index(i).Field("metadata").Field("name")
		if name == "" {
			at.Errorf("a volume claim template needs metadata.name")
		} else if isNew := unique.claim(name, at); isNew {
			at.Check(unlessTagged(name, spec.ValidName))
		}
		checkClaimSpec(&list[i].Spec, owner.Index(i).Field("spec"))
	}
}

func checkClaimSpec(s *spec.ClaimSpec, at position) {
	checkOneOf(at.Field("volumeMode"), "volumeMode", s.VolumeMode, "Filesystem")
	for i, mode := range s.AccessModes {
		checkOneOf(at.Field("accessModes").Index(i), "an access mode", mode, "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
	}
}

func checkProjection(p *spec.Projection, owner position, field string) {
	if p != nil {
		require(owner.Field(field), field, "name", p.Name)
		checkItems(p.Items, owner.Field(field))
	}
}

func checkItems(list []spec.KeyToPath, owner position) {
	for i, item := range list {
		at := owner.Field("items").Index(i)
		reportFieldErrors(item.Validate(), at)
		checkMode(at, "mode", item.Mode)
	}
}

func checkMode(owner position, field string, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		owner.Field(field).Errorf("%s must be between 0 and 0777 (511), not %d: write an octal mode with a leading 0", field, *mode)
	}
}

func checkMounts(list []spec.VolumeMount, owner position) {
	for i, m := range list {
		at := owner.Field("volumeMounts").Index(i)
		require(at, "a volume mount", "name", m.Name)
		checkAtMostOne(at, "the volume mount", "subPath", "subPathExpr")
		reportFieldErrors(m.Validate(), at)
	}
}

// checkMountedVolumes checks that each of a container's mounts names a volume. It does nothing unless all volumes are known.
func (w *workflow) checkMountedVolumes(t *template, list []spec.VolumeMount, container position) {
	if len(list) == 0 || w.isStored || w.spec.WorkflowTemplateRef != nil ||
		w.at.Field("volumes").Damaged() || w.at.Field("volumeClaimTemplates").Damaged() || t.at.Field("volumes").Damaged() {
		return
	}
	var names []string
	for _, v := range slices.Concat(t.effective.Volumes, w.merged.Volumes) {
		names = append(names, v.Name)
	}
	for _, claim := range w.merged.VolumeClaimTemplates {
		names = append(names, claim.Metadata.Name)
	}
	if slices.ContainsFunc(names, lang.HasTag) {
		return
	}
	for i, m := range list {
		if at := container.Field("volumeMounts").Index(i).Field("name"); m.Name != "" && !lang.HasTag(m.Name) && !slices.Contains(names, m.Name) {
			at.Errorf("there is no volume named %q%s", m.Name, at.Suggest(m.Name, slices.Values(names)))
		}
	}
}

// checkDownwardRefs checks a fieldRef or a resourceFieldRef. Package support checks the names in them.
func checkDownwardRefs(field *spec.FieldRef, amount *spec.ResourceFieldRef, owner position) {
	if field != nil {
		require(owner.Field("fieldRef"), "fieldRef", "fieldPath", field.FieldPath)
	}
	if amount == nil {
		return
	}
	at := owner.Field("resourceFieldRef")
	require(at, "resourceFieldRef", "resource", amount.Resource)
	if resource, _, err := amount.Target(); err == nil && !lang.HasTag(string(amount.Divisor)) {
		_, err := amount.Unit(resource)
		at.Field("divisor").Check(err)
	}
}

func checkDownwardFiles(p *spec.DownwardProjection, owner position) {
	for i, item := range p.Items {
		at := owner.Field("items").Index(i)
		reportFieldErrors(item.Validate(), at)
		checkMode(at, "mode", item.Mode)
		checkExactlyOne(at, "the item", "fieldRef", "resourceFieldRef")
		checkDownwardRefs(item.FieldRef, item.ResourceFieldRef, at)
	}
}
