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

// volume is a volume and the scope of its text. One of volumeClaimTemplates is own, and has no source.
type volume struct {
	*spec.Volume
	scope *scope
	own   bool
}

// volumes are the template's and the workflow's, by name. The template's win.
func (f *fields) volumes() map[string]volume {
	volumes, own := map[string]volume{}, f.scope
	add := func(list []spec.Volume) {
		for i := range list {
			volumes[f.text("volumes", list[i].Name)] = volume{Volume: &list[i], scope: f.scope}
		}
	}
	f.scope = &scope{Context: f.Context, body: own.body, seesCallers: true}
	for _, claim := range f.Program.Spec.VolumeClaimTemplates {
		name := f.text("volumeClaimTemplates", claim.Metadata.Name)
		volumes[name] = volume{&spec.Volume{Name: name}, f.scope, true}
	}
	add(f.Program.Spec.Volumes)
	f.scope = own
	add(f.Template(own.body).Volumes)
	return volumes
}

// claim returns the claim that a volume stands for, not yet bound, or nil.
func (v volume) claim() (*structs.Claim, error) {
	header, source := v.scope.Header, v.scope.Program.Spec
	own := func(name string) *structs.Claim {
		outlasts := source.VolumeClaimGC == nil || source.VolumeClaimGC.Strategy != "OnWorkflowCompletion"
		return &structs.Claim{ClaimName: structs.ClaimName{Workflow: header.ID, Name: name}, OutlastsFailure: outlasts}
	}
	if v.own {
		return own(v.Name), nil
	}
	if v.PersistentVolumeClaim == nil {
		return nil, nil
	}
	f := fields{scope: v.scope}
	name := f.text("claimName", v.PersistentVolumeClaim.ClaimName)
	for _, template := range source.VolumeClaimTemplates {
		// This is the name that Argo gives such a claim.
		if short := f.text("volumeClaimTemplates", template.Metadata.Name); name == header.Name+"-"+short {
			return own(short), f.err
		}
	}
	object := f.Draft.Object(spec.KindPersistentVolumeClaim, header.Namespace, name)
	if object == nil {
		return nil, cmp.Or(f.err, fmt.Errorf("PersistentVolumeClaim %q not found in namespace %s", name, header.Namespace))
	}
	return &structs.Claim{ClaimName: structs.ClaimName{Namespace: header.Namespace, Name: name}, UID: object.UID}, f.err
}

// Claims lists those that a task mounts, as they would be before they are bound.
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

// mountFolder has a container mount a volume that is a folder of the node's, and adds that to the allocation's.
func (f *fields) mountFolder(task, own *structs.Task, v volume, m spec.VolumeMount) error {
	readOnly := m.ReadOnly || (v.PersistentVolumeClaim != nil && v.PersistentVolumeClaim.ReadOnly)
	own.VolumeMounts = append(own.VolumeMounts, structs.VolumeMount{Volume: m.Name, Path: m.Path(), SubPath: cleanKey(m.SubPath), ReadOnly: readOnly})
	if slices.ContainsFunc(task.Volumes, func(known structs.Volume) bool { return known.Name == m.Name }) {
		return nil
	}
	folder, source := structs.Volume{Name: m.Name}, fields{scope: v.scope}
	switch claim, err := v.claim(); {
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
