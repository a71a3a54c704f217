package eval

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/lang"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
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
		bound := f.Draft.Claim(claim.ClaimName)
		folder.Claim = bound.Folder
		if !bound.Fresh {
			folder.IfMissing = f.missingClaimMessage(bound)
		}
	case v.HostPath != nil:
		folder.HostPath, folder.HostPathType = path.Clean(source.text("hostPath", v.HostPath.Path)), source.text("hostPath", v.HostPath.Type)
		if !path.IsAbs(folder.HostPath) {
			source.fail("hostPath", fmt.Errorf("%.200q is not an absolute path", folder.HostPath))
		}
	case v.EmptyDir != nil:
		folder.Memory = source.text("medium", v.EmptyDir.Medium) == spec.MediumMemory
		if folder.Memory && v.EmptyDir.SizeLimit != "" {
			folder.SizeLimit, err = spec.ParseAmount("memory", source.text("sizeLimit", string(v.EmptyDir.SizeLimit)))
			source.fail("sizeLimit", err)
		}
	case lang.Marshal(v.Volume) != lang.Marshal(spec.Volume{Name: v.Name}):
		return errors.New("its kind of source needs Kubernetes")
	}
	task.Volumes = append(task.Volumes, folder)
	return source.err
}

// folder is files by their clean paths. A file that is mounted alone has the path "".
type folder map[string]projectedFile

type projectedFile struct {
	structs.MountedFile
	secret bool
}

func newFile(mode int32, data string, secret bool) projectedFile {
	return projectedFile{structs.MountedFile{Mode: uint32(mode), Data: data}, secret}
}

// mount gives the container own its volumes. Each is a folder on the node, or else files that the task brings along.
func (f *pod) mount(task, own *structs.Task, c container, env *environment) {
	if len(c.mounts) == 0 {
		return
	}
	const field = "volumeMounts"
	volumes := f.volumes()
	folders, taken := map[string]folder{}, map[string]bool{}
	count := 0
	for _, m := range c.mounts {
		m = rendered(f.fields, field, m)
		if m.SubPathExpr != "" {
			m.SubPath = f.subPath(m, env)
		}
		f.failOnError(field, m.Validate())
		if f.err != nil {
			return
		}
		if taken[m.Path()] {
			f.fail(field, fmt.Errorf("two volumes are mounted at %s", m.Path()))
		}
		taken[m.Path()] = true
		v, ok := volumes[m.Name]
		if !ok {
			f.fail(field, fmt.Errorf("there is no volume named %q", m.Name))
			return
		}
		if v.Projections() == nil {
			f.fail("volume "+m.Name, f.mountFolder(task, own, v, m))
			continue
		}
		files, err := f.files(v, m, c)
		folders[m.Path()] = files
		count += 1 + len(files)
		f.fail("volume "+m.Name, cmp.Or(err, limits.MountedFiles.Check("the number of mounted files", count)))
		f.charge(rowBytes * len(files))
		for _, file := range files {
			if file.secret {
				f.secrets = append(f.secrets, file.Data)
			}
		}
	}
	if f.err == nil && len(folders) > 0 {
		var err error
		own.Mounts, err = flatten(folders)
		f.fail(field, err)
	}
}

// subPath expands a subPathExpr. An error does not quote the result, which may hold a secret.
func (f *fields) subPath(m spec.VolumeMount, env *environment) string {
	var err error
	m.SubPath, err = env.expand(m.SubPathExpr)
	if err != nil || len(m.Validate()) > 0 {
		f.fail("volumeMounts", fmt.Errorf("the subPathExpr %.80q does not give a path inside its volume", m.SubPathExpr))
	}
	return m.SubPath
}

// files returns what a container's mount of the volume shows.
func (f *pod) files(v volume, m spec.VolumeMount, c container) (folder, error) {
	projected := v.Projections()
	files, optional := folder{}, false
	mode := *cmp.Or(projected.DefaultMode, new(int32(0o644)))
	for _, source := range projected.Sources {
		if source.DownwardAPI != nil {
			if err := f.projectDownwardAPI(files, v.scope, source.DownwardAPI, mode, c); err != nil {
				return nil, err
			}
		}
		kind, p := spec.KindConfigMap, source.ConfigMap
		if source.Secret != nil {
			kind, p = spec.KindSecret, source.Secret
		}
		if p == nil {
			continue
		}
		optional = optional || p.Optional
		if err := v.scope.project(files, kind, p, mode); err != nil {
			return nil, err
		}
	}
	subPath := path.Clean(m.SubPath)
	if subPath == "." {
		return files, files.check()
	}
	part := folder{}
	for name, file := range files {
		if rest, ok := below(subPath, name); ok {
			part[rest] = file
		}
	}
	if len(part) == 0 && !optional {
		// What a subPathExpr expands to may hold a secret.
		return nil, fmt.Errorf("it has nothing at the subPath %q", cmp.Or(m.SubPathExpr, subPath))
	}
	return part, files.check()
}

// project adds an object's entries: those that the projection lists, or else all.
func (s *scope) project(files folder, kind string, p *spec.Projection, mode int32) error {
	o, err := s.object(kind, p.Name)
	if isOptionalAndAbsent(err, p.Optional) {
		return nil
	}
	f := fields{scope: s, err: err}
	if len(p.Items) == 0 {
		for _, entries := range []map[string]string{o.data, o.binary} {
			for _, key := range slices.Sorted(maps.Keys(entries)) {
				files[key] = newFile(mode, entries[key], kind == spec.KindSecret)
				s.noteEntry(o, entries[key])
			}
			s.charge(rowBytes * len(entries))
		}
	}
	for _, item := range p.Items {
		item.Key, item.Path = f.text("items", item.Key), f.text("items", item.Path)
		f.failOnError("items", item.Validate())
		if f.err != nil {
			break
		}
		if value, err := o.file(item.Key); err == nil {
			files[path.Clean(item.Path)] = newFile(*cmp.Or(item.Mode, &mode), value, kind == spec.KindSecret)
			s.noteEntry(o, value)
		} else if !p.Optional {
			return err
		}
	}
	return cmp.Or(f.err, limits.MountedFiles.Check("the number of mounted files", len(files)))
}

// check fails if one path is both a file and the folder of another file.
func (files folder) check() error {
	for _, name := range slices.Sorted(maps.Keys(files)) {
		for parent := name; parent != ""; {
			parent = parent[:max(strings.LastIndexByte(parent, '/'), 0)]
			if _, ok := files[parent]; ok {
				return fmt.Errorf("%q would lie inside a file", name)
			}
		}
	}
	return nil
}

// below returns the rest of a path that is at or below dir.
func below(dir, name string) (rest string, ok bool) {
	if name == dir {
		return "", true
	}
	return strings.CutPrefix(name, dir+"/")
}

// flatten merges each mount that lies inside another into the outer one, where it hides what was there.
// The outer one is read-only, so nothing could be mounted in it.
func flatten(folders map[string]folder) ([]structs.Mount, error) {
	var roots []string
	for _, at := range slices.Sorted(maps.Keys(folders)) {
		root := at
		for parent := path.Dir(at); parent != "/"; parent = path.Dir(parent) {
			if folders[parent] != nil {
				root = parent
			}
		}
		if root == at {
			roots = append(roots, at)
			continue
		}
		inside, _ := below(root, at)
		maps.DeleteFunc(folders[root], func(name string, _ projectedFile) bool { _, hidden := below(inside, name); return hidden })
		for name, file := range folders[at] {
			folders[root][path.Join(inside, name)] = file
		}
	}
	mounts := make([]structs.Mount, len(roots))
	for i, root := range roots {
		if err := folders[root].check(); err != nil {
			return nil, fmt.Errorf("at %s: %w", root, err)
		}
		mounts[i].Path = root
		for _, name := range slices.Sorted(maps.Keys(folders[root])) {
			file := folders[root][name].MountedFile
			file.Name = name
			mounts[i].Files = append(mounts[i].Files, file)
		}
	}
	return mounts, nil
}
