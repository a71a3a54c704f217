package exec

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

var (
	// privateDirs belong to the task alone, and show nothing of the host's.
	privateDirs = []string{"/tmp", "/argo"}
	// kernelDirs are always mounted whole, and never mirrored.
	kernelDirs = []string{"/dev", "/proc", "/sys"}
)

// layout is how one task's view differs from the default. Its paths pass through no symbolic link of the host.
type layout struct {
	// folders must exist and be writable.
	folders []string
	// outputs must be writable even if the host has a file there.
	outputs []string
	// exports are the outputs that are artifacts, and so may be of any size.
	exports []string
	// hidden are the host's paths that the task must not see, such as the node's data folder.
	hidden []string
	// targets maps the declared path of each bind and mount to where it lies in the view.
	targets map[string]string
	// progress is the mount point of the progress file, if that needs a folder of the host mirrored.
	// It is kept apart from folders so that its roots can be reused, since most tasks have it.
	progress string
}

func newLayout(job *driver.Job, workingDir string, mounts []structs.Mount, binds []driver.Bind) layout {
	var l layout
	for _, path := range job.Hidden {
		l.hidden = append(l.hidden, driver.RealPath(path))
	}
	l.addTargets(job, mounts, binds)
	if dir := l.resolve(workingDir); dir != "/" && (!isFolder(dir) || l.isPrivate(dir)) {
		l.addFolder(dir)
	}
	for _, output := range job.Task.Outputs {
		l.addOutput(driver.Resolve(workingDir, output.Path))
	}
	for _, path := range job.Exports {
		l.addExport(driver.Resolve(workingDir, path))
	}
	return l
}

// addTargets resolves the paths of the binds and mounts, and adds the folders that their mount points need.
func (l *layout) addTargets(job *driver.Job, mounts []structs.Mount, binds []driver.Bind) {
	var paths []string
	var progress string
	for _, mount := range mounts {
		paths = append(paths, mount.Path)
	}
	for _, bind := range binds {
		paths = append(paths, bind.Path)
		if driver.IsProgress(job, bind) {
			progress = bind.Path
		}
	}
	slices.Sort(paths)
	l.targets = map[string]string{}
	for _, path := range paths {
		l.targets[path] = l.resolve(path)
	}
	for _, declared := range paths {
		path := l.targets[declared]
		dir := filepath.Dir(path)
		_, err := os.Stat(path)
		// The host's own entry can serve as the mount point, and one inside another mount is made later.
		if (err == nil && !l.isPrivate(path)) || l.isInMount(dir) {
			continue
		}
		if declared == progress && !l.isPrivate(path) && !driver.WithinAny(path, kernelDirs) {
			l.progress = path
		} else {
			l.addFolder(dir)
		}
	}
}

// addOutput makes an output parameter's folder writable, unless a mount provides it.
func (l *layout) addOutput(path string) {
	dir := l.resolve(filepath.Dir(path))
	path = filepath.Join(dir, filepath.Base(path))
	if !l.isInMount(path) {
		l.addFolder(dir)
		l.outputs = append(l.outputs, path)
	}
}

// addExport makes the nearest existing folder of an artifact's path writable. It makes no new folder,
// because the task's own mkdir would then fail.
func (l *layout) addExport(path string) {
	resolved := l.resolve(path)
	if driver.WithinAny(resolved, privateDirs) || l.isInMount(resolved) {
		return
	}
	dir := resolved
	for dir != "/" && !isFolder(dir) {
		dir = filepath.Dir(dir)
	}
	l.addFolder(dir)
	l.outputs, l.exports = append(l.outputs, resolved), append(l.exports, resolved)
}

// resolve returns where a declared path lies in the view. The host's links do not count inside a bind or a mount.
func (l layout) resolve(path string) string {
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if resolved, ok := l.targets[dir]; ok {
			return resolved + path[len(dir):]
		}
	}
	return realPath(path)
}

// isInMount reports whether a resolved path is that of a bind or a mount, or lies inside one.
func (l layout) isInMount(resolved string) bool {
	for _, target := range l.targets {
		if driver.Within(resolved, target) {
			return true
		}
	}
	return false
}

func (l *layout) addFolder(dir string) {
	if dir != "/" && !driver.WithinAny(dir, kernelDirs) && !l.isInMount(dir) {
		l.folders = append(l.folders, dir)
	}
}

// realPath follows the host's links, as far as a task sees them.
func realPath(path string) string {
	if driver.WithinAny(path, privateDirs) {
		return path
	}
	return driver.RealPath(path)
}

// isPrivate reports whether the view shows nothing of what the host has at path.
func (l layout) isPrivate(path string) bool {
	return driver.WithinAny(path, privateDirs) || driver.WithinAny(path, l.hidden)
}

// mirrors reports whether the host's folder dir must be mirrored, because the task writes at or below it.
func (l layout) mirrors(dir string) bool {
	return driver.Within(l.progress, dir) || slices.ContainsFunc(l.folders, func(folder string) bool { return driver.Within(folder, dir) })
}

// canReuseRoot reports whether the task can use a root that was made for no task in particular.
func (l layout) canReuseRoot() bool {
	for _, folder := range l.folders {
		if !driver.WithinAny(folder, privateDirs) {
			return false
		}
	}
	for _, path := range l.outputs {
		if _, err := os.Lstat(path); err == nil && !driver.WithinAny(path, privateDirs) {
			return false
		}
	}
	return true
}

// masked returns the hidden paths that would show in the view unless something is mounted over them.
func (l layout) masked() []string {
	return slices.DeleteFunc(slices.Clone(l.hidden), func(path string) bool { return driver.WithinAny(path, privateDirs) || l.mirrors(path) })
}

func isFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
