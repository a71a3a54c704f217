package spec

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// VolumeMount shows a volume at a path in a container.
type VolumeMount struct {
	Name              string `json:"name,omitempty"`
	MountPath         string `json:"mountPath,omitempty"`
	SubPath           string `json:"subPath,omitempty"`
	SubPathExpr       string `json:"subPathExpr,omitempty"`
	ReadOnly          bool   `json:"readOnly,omitempty"`
	RecursiveReadOnly string `json:"recursiveReadOnly,omitempty"`
	MountPropagation  string `json:"mountPropagation,omitempty"`
}

// Path is the clean mountPath. As in Kubernetes, a relative one starts at the root.
func (m VolumeMount) Path() string { return path.Join("/", m.MountPath) }

// Validate checks the mount's paths.
func (m VolumeMount) Validate() []FieldError {
	var f fieldErrors
	switch {
	case m.MountPath == "":
		f.add("mountPath", "a volume mount needs the field mountPath")
	case m.Path() == "/":
		f.add("mountPath", "a volume cannot be mounted at /")
	default:
		f.check("mountPath", checkConfined("mountPath", m.MountPath))
	}
	f.check("subPath", checkRelative("subPath", m.SubPath))
	return f
}

// KeyToPath places one entry in a volume.
type KeyToPath struct {
	Key  string `json:"key,omitempty"`
	Path string `json:"path,omitempty"`
	Mode *int32 `json:"mode,omitempty"`
}

// Validate checks the item's key and path.
func (k KeyToPath) Validate() []FieldError {
	var f fieldErrors
	if k.Key == "" {
		f.add("key", "an item needs the field key")
	}
	f.check("path", checkFilePath(k.Path))
	return f
}

func checkFilePath(text string) error {
	if path.Clean(text) == "." {
		return errors.New("an item needs the path of a file")
	}
	return checkRelative("path", text)
}

func checkRelative(field, text string) error {
	if path.IsAbs(text) {
		return fmt.Errorf("the %s %.80q must be relative to its volume", field, text)
	}
	return checkConfined(field, text)
}

// checkConfined checks that a path stays below where it starts, and that a file system can hold it.
func checkConfined(field, text string) error {
	const maxPath, maxName = 1024, 255
	names := strings.Split(text, "/")
	switch {
	case slices.Contains(names, ".."):
		return fmt.Errorf(`the %s %.80q may not hold ".."`, field, text)
	case strings.ContainsRune(text, 0):
		return fmt.Errorf("the %s %.80q may not hold a NUL", field, text)
	case len(text) > maxPath || slices.ContainsFunc(names, func(name string) bool { return len(name) > maxName }):
		return fmt.Errorf("the %s %.80q is too long: it may have %d bytes, and %d between slashes", field, text, maxPath, maxName)
	}
	return nil
}
