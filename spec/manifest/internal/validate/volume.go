package validate

import (
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
)

func volumes(list []spec.Volume, owner place) {
	unique := newNames("volume", nameForm{})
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
		atMostOne(at, "the volume", sources...)

		if h := v.HostPath; h != nil {
			hostPath(h, at.Field("hostPath"))
		}
		if c := v.PersistentVolumeClaim; c != nil {
			require(at.Field("persistentVolumeClaim"), "persistentVolumeClaim", "claimName", c.ClaimName)
		}
		if s := v.Secret; s != nil {
			require(at.Field("secret"), "a secret volume", "secretName", s.SecretName)
			mode(at.Field("secret"), "defaultMode", s.DefaultMode)
			items(s.Items, at.Field("secret"))
		}
		if c := v.ConfigMap; c != nil {
			projection(&c.Projection, at, "configMap")
			mode(at.Field("configMap"), "defaultMode", c.DefaultMode)
		}
		if d := v.DownwardAPI; d != nil {
			downwardFiles(&d.DownwardProjection, at.Field("downwardAPI"))
			mode(at.Field("downwardAPI"), "defaultMode", d.DefaultMode)
		}
		if p := v.Projected; p != nil {
			mode(at.Field("projected"), "defaultMode", p.DefaultMode)
			for j, source := range p.Sources {
				at := at.Field("projected").Field("sources").Index(j)
				atMostOne(at, "the source", "secret", "configMap", "downwardAPI")
				projection(source.Secret, at, "secret")
				projection(source.ConfigMap, at, "configMap")
				if source.DownwardAPI != nil {
					downwardFiles(source.DownwardAPI, at.Field("downwardAPI"))
				}
			}
		}
	}
}

func hostPath(h *spec.HostPath, at place) {
	require(at, "hostPath", "path", h.Path)
	if h.Path != "" && !lang.HasTag(h.Path) && (!path.IsAbs(h.Path) || slices.Contains(strings.Split(h.Path, "/"), "..")) {
		at.Field("path").Errorf(`the path of a hostPath must be absolute, and may not hold ".."`)
	}
	oneOf(at.Field("type"), "hostPath.type", h.Type,
		"Directory", "DirectoryOrCreate", "File", "FileOrCreate", "Socket", "CharDevice", "BlockDevice")
}

func claimTemplates(list []spec.PersistentVolumeClaim, owner place) {
	unique := newNames("claim", nameForm{})
	for i := range list {
		name, at := list[i].Metadata.Name, owner.Index(i).Field("metadata").Field("name")
		if name == "" {
			at.Errorf("a volume claim template needs metadata.name")
		} else if isNew := unique.claim(name, at); isNew {
			at.Check(unlessTagged(name, spec.ValidName))
		}
		claimSpec(&list[i].Spec, owner.Index(i).Field("spec"))
	}
}

func claimSpec(s *spec.ClaimSpec, at place) {
	oneOf(at.Field("volumeMode"), "volumeMode", s.VolumeMode, "Filesystem")
	for i, mode := range s.AccessModes {
		oneOf(at.Field("accessModes").Index(i), "an access mode", mode, "ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany", "ReadWriteOncePod")
	}
}

func projection(p *spec.Projection, owner place, field string) {
	if p != nil {
		require(owner.Field(field), field, "name", p.Name)
		items(p.Items, owner.Field(field))
	}
}

func items(list []spec.KeyToPath, owner place) {
	for i, item := range list {
		at := owner.Field("items").Index(i)
		report(item.Flaws(), at)
		mode(at, "mode", item.Mode)
	}
}

func mode(owner place, field string, mode *int32) {
	if mode != nil && (*mode < 0 || *mode > 0o777) {
		owner.Field(field).Errorf("%s must be between 0 and 0777 (511), not %d: write an octal mode with a leading 0", field, *mode)
	}
}

func mounts(list []spec.VolumeMount, owner place) {
	for i, m := range list {
		at := owner.Field("volumeMounts").Index(i)
		require(at, "a volume mount", "name", m.Name)
		atMostOne(at, "the volume mount", "subPath", "subPathExpr")
		report(m.Flaws(), at)
	}
}

// mountedVolumes checks that a container's mounts name volumes, where all volumes are known.
func (w *workflow) mountedVolumes(t *template, list []spec.VolumeMount, container place) {
	if len(list) == 0 || w.stored || w.spec.WorkflowTemplateRef != nil ||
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

// fact checks the fieldRef or the resourceFieldRef of owner. Package support judges the names in them.
func fact(field *spec.FieldRef, amount *spec.ResourceFieldRef, owner place) {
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

func downwardFiles(p *spec.DownwardProjection, owner place) {
	for i, item := range p.Items {
		at := owner.Field("items").Index(i)
		report(item.Flaws(), at)
		mode(at, "mode", item.Mode)
		exactlyOne(at, "the item", "fieldRef", "resourceFieldRef")
		fact(item.FieldRef, item.ResourceFieldRef, at)
	}
}
