package exec

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/driver"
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
	hidden  []string
}

func newLayout(job *driver.Job, workingDir string) layout {
	var l layout
	for _, path := range job.Hidden {
		l.hidden = append(l.hidden, driver.RealPath(path))
	}
	if dir := realPath(workingDir); dir != "/" {
		if info, err := os.Stat(dir); err != nil || !info.IsDir() || l.isPrivate(dir) {
			l.addFolder(dir)
		}
	}
	for _, output := range job.Task.Outputs {
		path := driver.Resolve(workingDir, output.Path)
		dir := realPath(filepath.Dir(path))
		l.addFolder(dir)
		l.outputs = append(l.outputs, filepath.Join(dir, filepath.Base(path)))
	}
	for _, mount := range job.Task.Mounts {
		// What the host has there can be covered. Anything else needs a mount point.
		path := realPath(filepath.Clean(mount.Path))
		if _, err := os.Stat(path); err != nil || l.isPrivate(path) {
			l.addFolder(filepath.Dir(path))
		}
	}
	return l
}

func (l *layout) addFolder(dir string) {
	if dir != "/" && !withinAny(dir, kernelTops) {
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

// opens reports whether the host's folder dir must be opened up.
func (l layout) opens(dir string) bool {
	return slices.ContainsFunc(l.folders, func(folder string) bool { return within(folder, dir) })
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

func within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}
