package ui

import (
	"testing"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
)

func TestTheClusterPageShowsANodesImages(t *testing.T) {
	harness.NeedsDriver(t, "oci")
	a, b := dev(t, "/ui/cluster", "-name", "only", "-driver", "oci")
	name := imagetest.NewRegistry(t).Push("app:1", imagetest.BusyBox(t))
	b.sees(".node", "Disk budget")
	b.click(".node a", "Show images")
	b.sees("p", "0 images")
	a.Submit("metadata: {name: w}\nspec: {entrypoint: m, templates: [{name: m, container: {image: '"+name+"', command: ['true']}}]}\n", "--wait")
	b.click(".node a", "Hide images")
	b.click(".node a", "Show images")
	b.sees("h2", "Images on only")
	b.sees("tr", name, "Pulled")
}
