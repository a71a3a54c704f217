// Package stub replaces templates by given outcomes, so that a workflow's logic is tested without its work. Set.Apply rewrites
// the templates, and the stub driver reads one back with Parse.
//
// A stubbed template is an ordinary script template with a reserved image, so stubs add nothing to the stored format. Only the
// agent of `weir run` gives that image a meaning.
package stub

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/weirflow/weir/spec"
)

// Image marks a stubbed template. No registry can have it, since the top-level domain is reserved.
const Image = "weir.invalid/stub"

// Stub stands in for the templates of one name.
type Stub struct {
	// Name is TEMPLATE, or OBJECT/TEMPLATE to stub it in only one workflow or stored template.
	Name string
	// Origin is where it is written, for messages.
	Origin string
	// Attempts has at least one entry, and the last one repeats.
	Attempts []Attempt
}

// Attempt is how one run of a stub ends. Its texts may hold the tags that the template's own may.
type Attempt struct {
	ExitCode string `json:"exitCode,omitempty"`
	// Error ends the step as Error and not as Failed.
	Error string `json:"error,omitempty"`
	// Result is standard output, and Log standard error.
	Result     string            `json:"result,omitempty"`
	Log        string            `json:"log,omitempty"`
	Parameters map[string]string `json:"parameters,omitempty"`
	// Artifacts are given by their text, and Files by the path of a file or a folder.
	Artifacts map[string]string `json:"artifacts,omitempty"`
	Files     map[string]string `json:"files,omitempty"`
}

// ParseExitCode reads an exit code whose tags have been rendered. None is 0.
func ParseExitCode(text string) (int, error) {
	text = strings.TrimSpace(text)
	if text == "" {
		return 0, nil
	}
	code, err := spec.IntOrString(text).Int()
	if err != nil || code < 0 || code > 255 {
		return 0, fmt.Errorf("an exit code is a number from 0 to 255, not %.40q", text)
	}
	return int(code), nil
}

// Set is the stubs of a run, by name.
type Set map[string]*Stub

// For returns the stub for a template of an object, or nil.
func (s Set) For(object spec.ObjectMeta, template string) *Stub {
	return cmp.Or(s[qualified(object, template)], s[template])
}

func qualified(object spec.ObjectMeta, template string) string {
	return ObjectName(object) + "/" + template
}

// ObjectName is an object's name, or else its generateName without the dash at its end.
func ObjectName(object spec.ObjectMeta) string {
	return cmp.Or(object.Name, strings.TrimSuffix(object.GenerateName, "-"))
}

// Is reports whether a template has been replaced by a stub.
func Is(t *spec.Template) bool { return t.Script != nil && t.Script.Image == Image }

// Note returns the message of a step that ran the stub with the given name.
func Note(name string) string { return fmt.Sprintf("the template %q is a stub", name) }
