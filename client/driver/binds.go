package driver

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"
)

// ProgressVariable tells a task where its progress file is.
const ProgressVariable = "ARGO_PROGRESS_FILE"

// Binds checks a job's binds, and returns them with each before those that lie inside it. Of two at one path, the later counts.
func Binds(job *Job) ([]Bind, error) {
	var binds []Bind
	for _, bind := range job.Binds {
		path := filepath.Clean(bind.Path)
		if !filepath.IsAbs(path) || path == "/" {
			return nil, MountError(bind.Path, errors.New("the path must be absolute, and not the root"))
		}
		bind.Path = path
		binds = append(slices.DeleteFunc(binds, func(earlier Bind) bool { return earlier.Path == path }), bind)
	}
	slices.SortFunc(binds, func(a, b Bind) int { return cmp.Compare(a.Path, b.Path) })
	return binds, nil
}

// IsProgress reports whether a bind is that of the job's progress file.
func IsProgress(job *Job, bind Bind) bool {
	return bind.Path == job.Task.ProgressFile || slices.Contains(job.Task.Env, ProgressVariable+"="+bind.Path)
}

// Within reports whether a clean path is dir or lies below it.
func Within(path, dir string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && (rest == "" || rest[0] == '/')
}

// Note tells the job's user what a driver cannot honour.
func Note(job *Job, text string) {
	if job.Note != nil {
		job.Note(text)
	}
}
