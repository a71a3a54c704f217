package local

import (
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
	"github.com/weirflow/weir/structs"
)

// checkImages fails if the bundle has images and the agent takes no task with one. If the agent takes them
// but ignores the images, it prints a note and reports that it has.
func checkImages(env *command.Env, bundle *manifest.Bundle, drivers []string, takesImages bool, whyNot string) (noted bool, err error) {
	images := imagesOf(bundle)
	if len(images) == 0 || registry.Runs(drivers).Has(structs.Images) {
		return false, nil
	}
	chosen := drivers[0]
	if !takesImages && !registry.Lookup(chosen).SharesHostFiles {
		return false, fmt.Errorf("a template has the image %s, no container engine answers on this machine, and %s. "+
			"Start Docker or Podman to run it. With `-driver exec` its command runs as this machine's own program", images[0], whyNot)
	}
	if !takesImages {
		return false, fmt.Errorf("a template has the image %s, and no driver that keeps tasks apart works on this machine (%s). "+
			"Start Docker or Podman to run it. With `-driver raw_exec` its command runs directly on the host, as you, and the image is ignored", images[0], whyNot)
	}
	const maxNamed = 3
	if len(images) > maxNamed {
		images = append(images[:maxNamed], "…")
	}
	env.Notef("the %s driver ignores images (%s) and runs this machine's own programs", chosen, strings.Join(images, ", "))
	return true, nil
}

// imagesOf lists the images of all templates, including inline ones and those that a workflow may borrow.
func imagesOf(bundle *manifest.Bundle) (images []string) {
	var visit func(*spec.WorkflowSpec, *spec.Template)
	visit = func(s *spec.WorkflowSpec, t *spec.Template) {
		if stub.Is(t) {
			return
		}
		t = s.Effective(t)
		for _, c := range t.Containers() {
			if c.Image != "" && !slices.Contains(images, c.Image) {
				images = append(images, c.Image)
			}
		}
		for call := range t.Calls {
			if call.Inline != nil {
				visit(s, call.Inline)
			}
		}
	}
	for _, object := range objectsOf(bundle) {
		for i := range object.Spec.Templates {
			visit(object.Spec, &object.Spec.Templates[i])
		}
	}
	return images
}
