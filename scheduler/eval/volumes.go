package eval

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
)

// volume is a volume of the spec, with the scope in which its text is rendered.
type volume struct {
	*spec.Volume
	scope *scope
	// fromClaimTemplate is set for an entry of volumeClaimTemplates, which has a name and no source.
	fromClaimTemplate bool
}

// volumes returns those of the template and of the workflow, by name. Of two with one name, the template's wins.
func (f *fields) volumes() map[string]volume {
	volumes := map[string]volume{}
	task := f.scope
	add := func(list []spec.Volume) {
		for i := range list {
			volumes[f.text("volumes", list[i].Name)] = volume{Volume: &list[i], scope: f.scope}
		}
	}
	f.scope = &scope{Context: f.Context, body: task.body, seesCallers: true}
	for _, claim := range f.Program.Spec.VolumeClaimTemplates {
		name := f.text("volumeClaimTemplates", claim.Metadata.Name)
		volumes[name] = volume{&spec.Volume{Name: name}, f.scope, true}
	}
	add(f.Program.Spec.Volumes)
	f.scope = task
	add(f.Template(task.body).Volumes)
	return volumes
}

// claim returns the claim that a volume stands for, not yet bound, or nil.
func (v volume) claim() (*structs.Claim, error) {
	header, source := v.scope.Header, v.scope.Program.Spec
	ownClaim := func(name string) *structs.Claim {
		outlasts := source.VolumeClaimGC == nil || source.VolumeClaimGC.Strategy != "OnWorkflowCompletion"
		return &structs.Claim{ClaimName: structs.ClaimName{Workflow: header.ID, Name: name}, OutlastsFailure: outlasts}
	}
	if v.fromClaimTemplate {
		return ownClaim(v.Name), nil
	}
	if v.PersistentVolumeClaim == nil {
		return nil, nil
	}
	f := fields{scope: v.scope}
	name := f.text("claimName", v.PersistentVolumeClaim.ClaimName)
	for _, template := range source.VolumeClaimTemplates {
		// This is the name that Argo gives such a claim.
		if short := f.text("volumeClaimTemplates", template.Metadata.Name); name == header.Name+"-"+short {
			return ownClaim(short), f.err
		}
	}
	object := f.Draft.Object(spec.KindPersistentVolumeClaim, header.Namespace, name)
	if object == nil {
		return nil, cmp.Or(f.err, fmt.Errorf("PersistentVolumeClaim %q not found in namespace %s", name, header.Namespace))
	}
	return &structs.Claim{ClaimName: structs.ClaimName{Namespace: header.Namespace, Name: name}, UID: object.UID}, f.err
}

// Claims lists the claims that a task mounts, as they are before they are bound to a node.
func (c *Context) Claims(s *structs.Step) (claims []*structs.Claim, _ error) {
	if len(c.Program.Spec.Volumes)+len(c.Program.Spec.VolumeClaimTemplates)+len(c.Template(s).Volumes) == 0 || c.stubbed(s) {
		return nil, nil
	}
	f := fields{scope: c.bodyScope(s)}
	volumes := f.volumes()
	for _, container := range f.containers() {
		for _, m := range container.mounts {
			name := f.text("volumeMounts", m.Name)
			if v, ok := volumes[name]; ok {
				delete(volumes, name)
				claim, err := v.claim()
				f.fail("volume "+name, err)
				if claim != nil {
					claims = append(claims, claim)
				}
			}
		}
	}
	return claims, f.err
}

// mountFolder mounts a volume that is a folder on the node into the container own, and adds the volume to the task's list.
func (f *fields) mountFolder(task, own *structs.Task, v volume, m spec.VolumeMount) error {
	readOnly := m.ReadOnly || (v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ReadOnly)
	own.VolumeMounts = append(own.VolumeMounts, structs.VolumeMount{Volume: m.Name, Path: m.Path(), SubPath: cleanKey(m.SubPath), ReadOnly: readOnly})
	if slices.ContainsFunc(task.Volumes, func(known structs.Volume) bool { return known.Name == m.Name }) {
		return nil
	}
	folder := structs.Volume{Name: m.Name}
	source := fields{scope: v.scope}
	claim, err := v.claim()
	switch {
	case err != nil:
		return err
	case claim != nil:
		folder.Claim = f.Draft.Claim(claim.ClaimName).Folder
	case v.HostPath != nil:
		folder.HostPath, folder.HostPathType = path.Clean(source.text("hostPath", v.HostPath.Path)), source.text("hostPath", v.HostPath.Type)
		if !path.IsAbs(folder.HostPath) {
			source.fail("hostPath", fmt.Errorf("%.200q is not an absolute path", folder.HostPath))
		}
	case v.EmptyDir == nil && lang.Marshal(v.Volume) != lang.Marshal(spec.Volume{Name: v.Name}):
		return errors.New("its kind of source needs Kubernetes")
	}
	task.Volumes = append(task.Volumes, folder)
	return source.err
}
