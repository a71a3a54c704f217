// Package nomad turns a Nomad batch job into a workflow. docs/workflows/nomad.md lists what a job may hold.
//
// The entrypoint runs all groups at once. A group is a loop over its count, and each item runs the group's tasks at once.
package nomad

import (
	"regexp"
	"strconv"
	"sync"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/textfile"
)

// Load reads a jobspec in HCL. The workflow is nil unless all the faults are warnings.
// It is ready to compile, and has names that a manifest could not, such as those with underscores.
func Load(name string, data []byte) (*spec.Workflow, []textfile.Fault) {
	f := &file{Report: textfile.Report{File: name}, data: data}
	var workflow *spec.Workflow
	if root := f.parse(); root != nil {
		if job := root.only("job", true); job != nil {
			workflow = readJob(job)
		}
		root.refuseRest()
	}
	if f.Failed() {
		return nil, f.Faults()
	}
	return workflow, f.Faults()
}

// Place is where a task stands in its job. Index counts the copies of the group from 0.
type Place struct {
	Group string
	Index int
	Task  string
}

var taskPath = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`^\[0\]\.(` + word + `)\((\d+):\d+\)\[0\]\.(` + word + `)$`)
})

// Locate returns the place of the task whose step has this path: its name without the workflow's.
// ok is false if the path is not of a job's shape.
func Locate(path string) (place Place, ok bool) {
	match := taskPath().FindStringSubmatch(path)
	if match == nil {
		return place, false
	}
	index, err := strconv.Atoi(match[2])
	return Place{Group: match[1], Index: index, Task: match[3]}, err == nil
}
