package spec

import (
	"fmt"
	"strings"
)

// FieldRef names a property of the task, such as metadata.name.
type FieldRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	FieldPath  string `json:"fieldPath,omitempty"`
}

// The paths that stand for all labels or all annotations. A file can hold them, and a variable cannot.
const (
	AllLabels      = "metadata.labels"
	AllAnnotations = "metadata.annotations"
)

// ResourceFieldRef names a request or a limit of a container, such as limits.cpu.
type ResourceFieldRef struct {
	ContainerName string   `json:"containerName,omitempty"`
	Resource      string   `json:"resource,omitempty"`
	Divisor       Quantity `json:"divisor,omitempty"`
}

// Target returns the resource, and whether its limit is meant or its request.
func (r ResourceFieldRef) Target() (resource string, limit bool, err error) {
	side, resource, _ := strings.Cut(r.Resource, ".")
	if (side != "limits" && side != "requests") || (resource != "cpu" && resource != "memory") {
		return "", false, fmt.Errorf("the resource must be limits.cpu, limits.memory, requests.cpu or requests.memory, not %.80q", r.Resource)
	}
	return resource, side == "limits", nil
}

// Unit returns the divisor in the units of ParseAmount. If it is unset or zero, as kubectl prints it, it is one core or one byte.
func (r ResourceFieldRef) Unit(resource string) (int64, error) {
	if r.Divisor != "" {
		if unit, err := ParseAmount(resource, string(r.Divisor)); unit != 0 || err != nil {
			return unit, err
		}
	}
	return ParseAmount(resource, "1")
}

// DownwardVolume shows properties of the task as files.
type DownwardVolume struct {
	DownwardProjection
	DefaultMode *int32 `json:"defaultMode,omitempty"`
}

// DownwardProjection lists the files of a downwardAPI volume.
type DownwardProjection struct {
	Items []DownwardFile `json:"items,omitempty"`
}

// DownwardFile is a file that holds one property of the task.
type DownwardFile struct {
	Path             string            `json:"path,omitempty"`
	FieldRef         *FieldRef         `json:"fieldRef,omitempty"`
	ResourceFieldRef *ResourceFieldRef `json:"resourceFieldRef,omitempty"`
	Mode             *int32            `json:"mode,omitempty"`
}

// Validate checks the item's path.
func (d DownwardFile) Validate() []FieldError {
	var f fieldErrors
	f.check("path", checkFilePath(d.Path))
	return f
}
