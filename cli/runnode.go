package cli

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/weirflow/weir/cli/render"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/spec/stub"
)

// checkImages refuses images that the agent would not run, and says so if it will ignore them.
func (a *app) checkImages(bundle *manifest.Bundle, drivers []string, runsImages bool) (noted bool, err error) {
	images, chosen := imagesOf(bundle), drivers[0]
	if len(images) == 0 || slices.ContainsFunc(drivers, driver.RunsImages) {
		return false, nil
	}
	if !runsImages && chosen == driver.Exec {
		return false, fmt.Errorf("a template has the image %s, and no container engine answers on this machine. "+
			"Start Docker or Podman to run it. With `-ignore-images` its command runs as this machine's own program", images[0])
	}
	if !runsImages {
		return false, fmt.Errorf("a template has the image %s, and no driver that keeps tasks apart works on this machine. "+
			"Start Docker or Podman to run it. With `-driver raw_exec` its command runs directly on the host, as you, and the image is ignored", images[0])
	}
	const named = 3
	if len(images) > named {
		images = append(images[:named], "…")
	}
	a.notef("the %s driver ignores images (%s) and runs this machine's own programs", chosen, strings.Join(images, ", "))
	return true, nil
}

func imagesOf(bundle *manifest.Bundle) (images []string) {
	for _, c := range containersOf(bundle) {
		if c.Image != "" && !slices.Contains(images, c.Image) {
			images = append(images, c.Image)
		}
	}
	return images
}

// containersOf lists the containers of all templates: inline ones, and those that a workflow may borrow, too.
func containersOf(bundle *manifest.Bundle) (all []*spec.Container) {
	var visit func(*spec.WorkflowSpec, *spec.Template)
	visit = func(s *spec.WorkflowSpec, t *spec.Template) {
		if stub.Is(t) {
			return
		}
		t = s.Effective(t)
		if t.Main() != nil {
			all = append(all, t.Main())
		}
		for i := 0; t.ContainerSet != nil && i < len(t.ContainerSet.Containers); i++ {
			all = append(all, &t.ContainerSet.Containers[i].Container)
		}
		for _, c := range slices.Concat(t.InitContainers, t.Sidecars) {
			all = append(all, &c.Container)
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
	return all
}

// lacks warns once of each thing that tasks ask for and this machine does not have.
type lacks struct {
	*app
	// screen is that of the workflow that is shown, if any is yet.
	screen atomic.Pointer[render.Screen]
	told   sync.Map
}

func (l *lacks) warn(what string) {
	if _, told := l.told.LoadOrStore(what, true); told {
		return
	}
	say := func() { l.warnf("a task asks for %s, which this machine lacks; it runs all the same", what) }
	if screen := l.screen.Load(); screen != nil {
		screen.Aside(say)
	} else {
		say()
	}
}
