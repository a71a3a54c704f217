package harness

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/internal/testenv"
)

// NeedsDriver skips the test on a machine where the driver does not work.
func NeedsDriver(t testing.TB, driver string) {
	t.Helper()
	s, file := NewShell(t), Path("examples", "hello.yaml")
	if driver == "oci" {
		// Only a task in an image shows whether the kernel can give it a network.
		image := imagetest.NewRegistry(t).Push("probe:1", imagetest.BusyBox(t))
		file = s.File("probe.yaml", fmt.Sprintf("metadata: {name: probe}\nspec: {entrypoint: m, templates: [{name: m, container: {image: %q, command: ['true']}}]}", image))
	}
	s.Start("run", "-driver", driver, file).ProbesDriver(driver)
}

// ProbesDriver waits for a command that uses a driver, and skips the test if it says that the machine lacks what the driver needs.
func (p *Process) ProbesDriver(driver string) {
	p.t.Helper()
	Until(p.t, "the probe has ended", p.Exited)
	result := p.result()
	if said := result.Stdout + result.Stderr; strings.Contains(said, "driver does not work here") || strings.Contains(said, "veth module") {
		testenv.Lacks(p.t, "the "+driver+" driver", errors.New(said))
	}
}
