package support

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
	"github.com/weirflow/weir/spec/textfile"
)

// A pod spec has many more fields than spec.PodPatch, so an unknown field of a patch is refused and not taken for a misspelling.
var (
	notPatched    = &row{verdict: refused, note: "a patch can set only env, resources, placement, hostNetwork and terminationGracePeriodSeconds"}
	argoContainer = &row{verdict: ignored, note: "a task has none of Argo's own containers"}
)

// ParsePodPatch reads a podSpecPatch whose tags have been replaced. Its error counts lines from the start of the patch.
func ParsePodPatch(text string) (*spec.PodPatch, error) {
	var c checker
	file := document.Parse("", []byte(text))
	patch := c.readPatch(file.Documents)
	c.report()
	var problems []string
	for _, f := range textfile.Errors(file.Faults()) {
		problems = append(problems, fmt.Sprintf("line %d, column %d: %s", f.Line, f.Column, f.Message))
	}
	if len(problems) > 0 {
		return nil, errors.New(strings.Join(problems, "; "))
	}
	return patch, nil
}

// tag matches a {{...}}, which checkPodPatch replaces by null so that the rest of the patch can be parsed.
var tag = regexp.MustCompile(`(?s)\{\{[^{].*?\}\}`)

// checkPodPatch checks a patch before it is rendered. A patch with tags may not parse yet, so only its fields are judged.
func (c *checker) checkPodPatch(text string, at document.Position) {
	var inner checker
	untagged := tag.ReplaceAllString(text, "null")
	file := document.Parse("", []byte(untagged))
	inner.readPatch(file.Documents)
	if untagged == text {
		for _, f := range textfile.Errors(file.Faults()) {
			at.WithinAt(f.Point).Errorf("in podSpecPatch: %s", f.Message)
		}
	}
	for _, u := range inner.uses {
		// A name that held a tag is not known yet.
		if untagged == text || !strings.Contains(u.Field, "null") {
			c.record(Use{u.Verdict, u.Field + " in podSpecPatch", u.Reason, at.Key()})
		}
	}
}

// readPatch decodes a parsed patch, and records the uses of its fields.
func (c *checker) readPatch(documents []document.Position) *spec.PodPatch {
	if len(documents) == 0 {
		return &spec.PodPatch{}
	}
	if len(documents) > 1 {
		documents[1].Errorf("a patch is one document")
	}
	at := documents[0]
	c.removeUnknown(at, reflect.TypeFor[spec.PodPatch]())
	for _, list := range []string{"containers", "initContainers"} {
		for container := range at.Field(list).Entries {
			c.removeUnknown(container, reflect.TypeFor[spec.ContainerPatch]())
		}
	}
	patch := document.Decode[spec.PodPatch](at)
	c.checkContainerNames(patch.Containers, at, "containers")
	c.checkContainerNames(patch.InitContainers, at, "initContainers")
	c.walk(reflect.ValueOf(patch), at)
	return patch
}

// IsArgoContainer reports whether Argo puts a container of that name in a pod's containers or initContainers.
func IsArgoContainer(field, name string) bool {
	if field == "initContainers" {
		return name == "init"
	}
	return name == "wait" || name == "supervisor"
}

func (c *checker) checkContainerNames(list []spec.ContainerPatch, patch document.Position, field string) {
	for i, container := range list {
		if name := patch.Field(field).Index(i).Field("name"); container.Name == "" {
			name.Errorf("a container needs a name, such as %s", spec.MainContainer)
		} else if IsArgoContainer(field, container.Name) {
			c.record(argoContainer.use("the container "+container.Name, name))
		}
	}
}

// removeUnknown refuses and removes the members of an object that the type t lacks.
func (c *checker) removeUnknown(at document.Position, t reflect.Type) {
	fields := document.FieldsOf(t)
	at.Remove(func(key string, member document.Position) bool {
		_, known := fields[key]
		if !known {
			c.record(notPatched.use(key, member.Key()))
		}
		return !known
	})
}
