package rawexec

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

// source is what a link leads to: a bind's path on the host, or else a mounted file.
type source struct {
	host string
	mode uint32
	data string
}

// plan is what a job's mounts and binds need on the host, by declared path.
type plan struct {
	folders []string
	links   map[string]source
	// binds has each before those that lie inside it.
	binds []driver.Bind
}

// newPlan lets an inner mount's file win.
func newPlan(mounts []structs.Mount, binds []driver.Bind) plan {
	p := plan{links: map[string]source{}, binds: binds}
	for _, bind := range binds {
		if bind.Path != filepath.Clean(bind.Host) {
			p.links[bind.Path] = source{host: bind.Host}
		}
	}
	for _, mount := range mounts {
		if !driver.IsOneFile(mount) {
			p.folders = append(p.folders, mount.Path)
		}
		for _, file := range mount.Files {
			p.links[filepath.Join(mount.Path, file.Name)] = source{mode: file.Mode, data: file.Data}
		}
	}
	return p
}

func (p plan) paths() []string { return slices.AppendSeq(slices.Clone(p.folders), maps.Keys(p.links)) }

// isBound reports whether a path is that of a bind, or lies inside one.
func (p plan) isBound(path string) bool {
	return slices.ContainsFunc(p.binds, func(bind driver.Bind) bool { return driver.Within(path, bind.Path) })
}

// onHost returns where a path will be once the binds that it lies inside are made.
func (p plan) onHost(path string) string {
	for _, bind := range slices.Backward(p.binds) {
		if path != bind.Path && driver.Within(path, bind.Path) {
			return bind.Host + path[len(bind.Path):]
		}
	}
	return path
}
