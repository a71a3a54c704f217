package exec

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/structs"
)

var (
	// privateTops show nothing of the host's.
	privateTops = []string{"/tmp", "/argo"}
	// kernelTops are never opened up.
	kernelTops = []string{"/dev", "/proc", "/sys"}
)

// layout is how one task's view differs from the plain one. Its paths pass through no symbolic link of the host.
type layout struct {
	// folders must exist and be writable.
	folders []string
	// outputs must be writable even if the host has a file there.
	outputs []string
	// exports are those of the outputs that may be of any size.
	exports []string
	hidden  []string
	// covers are the places of the binds and mounts, by declared path.
	covers map[string]string
	// progress is the mount point of the progress file, if that needs a folder of the host opened up.
	// It is apart from folders because most tasks have it, and so roots that have it are reused.
	progress string
}

func newLayout(job *driver.Job, workingDir string, mounts []structs.Mount, binds []driver.Bind) layout {
	var l layout
	for _, path := range job.Hidden {
		l.hidden = append(l.hidden, driver.RealPath(path))
	}
	l.addCovers(job, mounts, binds)
	if dir := l.place(workingDir); dir != "/" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || l.isPrivate(dir) {
			l.addFolder(dir)
		}
	}
	for _, output := range job.Task.Outputs {
		l.addOutput(driver.Resolve(workingDir, output.Path))
	}
	for _, path := range job.Exports {
		l.addExport(driver.Resolve(workingDir, path))
	}
	return l
}

func (l *layout) addCovers(job *driver.Job, mounts []structs.Mount, binds []driver.Bind) {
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
	l.covers = map[string]string{}
	for _, path := range paths {
		l.covers[path] = l.place(path)
	}
	for _, declared := range paths {
		path := l.covers[declared]
		dir := filepath.Dir(path)
		switch _, err := os.Stat(path); {
		case err == nil && !l.isPrivate(path), l.isCovered(dir):
			// What the host has there can be covered, and a mount point in another cover is made later.
		case declared == progress && !l.isPrivate(path) && !withinAny(path, kernelTops):
			l.progress = path
		default:
			l.addFolder(dir)
		}
	}
}

func (l *layout) addOutput(path string) {
	dir := l.place(filepath.Dir(path))
	path = filepath.Join(dir, filepath.Base(path))
	if !l.isCovered(path) {
		l.addFolder(dir)
		l.outputs = append(l.outputs, path)
	}
}

// addExport makes no folder that the host lacks, for the task's own mkdir would fail on it.
func (l *layout) addExport(path string) {
	place := l.place(path)
	if withinAny(place, privateTops) || l.isCovered(place) {
		return
	}
	dir := place
	for info, err := os.Stat(dir); dir != "/" && (err != nil || !info.IsDir()); info, err = os.Stat(dir) {
		dir = filepath.Dir(dir)
	}
	l.addFolder(dir)
	l.outputs, l.exports = append(l.outputs, place), append(l.exports, place)
}

// place returns where a declared path lies in the view. Inside a cover, the host's links do not count.
func (l layout) place(path string) string {
	for dir := path; dir != "/"; dir = filepath.Dir(dir) {
		if place, ok := l.covers[dir]; ok {
			return place + path[len(dir):]
		}
	}
	return realPath(path)
}

// isCovered reports whether a place is that of a bind or a mount, or lies inside one.
func (l layout) isCovered(place string) bool {
	for _, cover := range l.covers {
		if driver.Within(place, cover) {
			return true
		}
	}
	return false
}

func (l *layout) addFolder(dir string) {
	if dir != "/" && !withinAny(dir, kernelTops) && !l.isCovered(dir) {
		l.folders = append(l.folders, dir)
	}
}

// realPath follows the host's links, as far as a task sees them.
func realPath(path string) string {
	if withinAny(path, privateTops) {
		return path
	}
	return driver.RealPath(path)
}

// isPrivate reports whether the view shows nothing of what the host has at path.
func (l layout) isPrivate(path string) bool {
	return withinAny(path, privateTops) || withinAny(path, l.hidden)
}

// isNodes reports whether a bind's source lies in the node's own folders.
func (l layout) isNodes(path string) bool { return withinAny(path, l.hidden) }

// opens reports whether the host's folder dir must be opened up.
func (l layout) opens(dir string) bool {
	return driver.Within(l.progress, dir) || slices.ContainsFunc(l.folders, func(folder string) bool { return driver.Within(folder, dir) })
}

// isPlain reports whether the task can use a root that was made for no task in particular.
func (l layout) isPlain() bool {
	for _, folder := range l.folders {
		if !withinAny(folder, privateTops) {
			return false
		}
	}
	for _, path := range l.outputs {
		if _, err := os.Lstat(path); err == nil && !withinAny(path, privateTops) {
			return false
		}
	}
	return true
}

// masked returns the hidden paths that a mount must cover, as they are not out of sight anyway.
func (l layout) masked() []string {
	return slices.DeleteFunc(slices.Clone(l.hidden), func(path string) bool { return withinAny(path, privateTops) || l.opens(path) })
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return driver.Within(path, dir) })
}
