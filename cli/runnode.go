package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/spec"
	"github.com/weirflow/weir/spec/manifest"
	"github.com/weirflow/weir/structs"
)

// checkImages refuses images that the agent would not run, and says so if it will ignore them.
func (a *app) checkImages(bundle *manifest.Bundle, chosen string, runsImages bool) (noted bool, err error) {
	images := imagesOf(bundle)
	if len(images) == 0 || chosen == driver.Docker {
		return false, nil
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
		if t = s.Effective(t); t.Main() != nil {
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
	for _, s := range slices.Concat(
		mapped(bundle.Workflows, func(w *spec.Workflow) *spec.WorkflowSpec { return &w.Spec }),
		mapped(bundle.WorkflowTemplates, func(t *spec.WorkflowTemplate) *spec.WorkflowSpec { return &t.Spec }),
		mapped(bundle.ClusterWorkflowTemplates, func(t *spec.ClusterWorkflowTemplate) *spec.WorkflowSpec { return &t.Spec }),
	) {
		for i := range s.Templates {
			visit(s, &s.Templates[i])
		}
	}
	return all
}

// makeRoom lets the node offer as much CPU and memory as the largest task asks for, since no larger node will ever come.
func (a *app) makeRoom(bundle *manifest.Bundle, offered structs.Resources) {
	own := machine.Capacity()
	for _, resource := range []string{structs.ResourceCPU, structs.ResourceMemory} {
		most := own[resource]
		for _, c := range containersOf(bundle) {
			// An amount with a tag in it is not known yet.
			asked, _ := spec.ParseAmount(resource, string(cmp.Or(c.Resources.Requests[resource], c.Resources.Limits[resource])))
			most = max(most, asked)
		}
		if _, given := offered[resource]; !given && most > own[resource] {
			offered[resource] = most
			a.notef("a task asks for %s %s, which is more than this machine has; it runs all the same", structs.FormatAmount(resource, most), resource)
		}
	}
}
