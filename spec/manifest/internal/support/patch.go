package support

import (
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest/internal/document"
)

// A pod spec has many more fields than spec.PodPatch. They are refused without being told from misspellings.
var (
	notPatched = &row{verdict: notYet, note: "a patch can set env, nodeSelector, resources and placement"}
	argosOwn   = &row{verdict: ignored, note: "a task has none of Argo's own containers"}
)

// ParsePodPatch reads a podSpecPatch whose tags have been replaced.
func ParsePodPatch(text string) (*spec.PodPatch, error) {
	var report document.Report
	c := checker{running: true}
	patch := c.readPatch(text, &report)
	c.report()
	if problems := errorsOf(&report); problems != "" {
		return nil, errors.New(problems)
	}
	return patch, nil
}

var tag = regexp.MustCompile(`(?s)\{\{[^{].*?\}\}`)

// podPatch checks a patch that is yet to be rendered. With tags in it, it is only searched for fields.
func (c *checker) podPatch(text string, at document.Place) {
	var (
		report document.Report
		inner  checker
	)
	untagged := tag.ReplaceAllString(text, "null")
	inner.readPatch(untagged, &report)
	if problems := errorsOf(&report); problems != "" && untagged == text {
		at.Errorf("%s", problems)
	}
	for _, f := range inner.found {
		if untagged == text || !strings.Contains(f.name, "null") {
			f.name += " in podSpecPatch"
			c.note(f.use, at.Key())
		}
	}
}

func (c *checker) readPatch(text string, report *document.Report) *spec.PodPatch {
	documents := document.Parse([]byte(text), report)
	if len(documents) == 0 {
		return &spec.PodPatch{}
	}
	if len(documents) > 1 {
		documents[1].Errorf("a patch is one document")
	}
	at := documents[0]
	c.takeOthers(at, reflect.TypeFor[spec.PodPatch]())
	for _, list := range []string{"containers", "initContainers"} {
		for container := range at.Field(list).Entries {
			c.takeOthers(container, reflect.TypeFor[spec.ContainerPatch]())
		}
	}
	patch := document.Decode[spec.PodPatch](at)
	c.patchedNames(patch.Containers, at.Field("containers"), "wait", "supervisor")
	c.patchedNames(patch.InitContainers, at.Field("initContainers"), "init")
	c.walk(reflect.ValueOf(patch), at)
	return patch
}

func (c *checker) patchedNames(list []spec.ContainerPatch, at document.Place, ofArgo ...string) {
	for i, container := range list {
		if name := at.Index(i).Field("name"); container.Name == "" {
			name.Errorf("a container needs a name, such as %s", spec.MainContainer)
		} else if slices.Contains(ofArgo, container.Name) {
			c.note(argosOwn.on("the container "+container.Name), name)
		}
	}
}

// takeOthers notes and removes the members of an object that t lacks.
func (c *checker) takeOthers(at document.Place, t reflect.Type) {
	fields := document.FieldsOf(t)
	at.Remove(func(key string, place document.Place) bool {
		_, known := fields[key]
		if !known {
			c.note(notPatched.on(key), place.Key())
		}
		return !known
	})
}

func errorsOf(report *document.Report) string {
	var messages []string
	for _, f := range report.Faults() {
		if !f.Warning {
			messages = append(messages, f.Message)
		}
	}
	if messages == nil {
		return ""
	}
	return "in podSpecPatch: " + strings.Join(messages, "; ")
}
