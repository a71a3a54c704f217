package eval

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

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
		f.failOnFlaw(field, m.Flaws())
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
	if err != nil || len(m.Flaws()) > 0 {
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
			for key, value := range entries {
				files[key] = newFile(mode, value, kind == spec.KindSecret)
			}
			s.charge(rowBytes * len(entries))
		}
	}
	for _, item := range p.Items {
		item.Key, item.Path = f.text("items", item.Key), f.text("items", item.Path)
		f.failOnFlaw("items", item.Flaws())
		if f.err != nil {
			break
		}
		if value, err := o.file(item.Key); err == nil {
			files[path.Clean(item.Path)] = newFile(*cmp.Or(item.Mode, &mode), value, kind == spec.KindSecret)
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
