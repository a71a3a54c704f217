package e2e

import (
	"os"
	"testing"

	"github.com/weirflow/weir/client/image/imagetest"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

func TestOCITasksReachTheirOwnDaemons(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	image, f := imagetest.NewRegistry(t).Push("busybox:1", imagetest.BusyBox(t)), newFleet(t)
	for _, name := range []string{"a", "b"} {
		f.join(name, "-driver", "oci", "-allow-host-network", "-max-tasks", "2")
	}
	for _, spec := range []string{"", "hostNetwork: true"} {
		requireOneNodeEach(t, f.Agent, runFourAtOnce(f.Agent, ownDaemon(image, spec, freePort(t))))
	}
}

func TestHostNetworkUnderOCINeedsConsent(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	harness.NeedsDriver(t, "oci")
	image, s := imagetest.NewRegistry(t).Push("busybox:1", imagetest.BusyBox(t)), harness.NewShell(t)
	const prints = `command: [/bin/busybox, readlink, /proc/self/ns/net]`
	file := s.File("w.yaml", workflow("hostNetwork: true",
		`{name: main, container: {image: "`+image+`", `+prints+`}, initContainers: [{name: first, image: "`+image+`", `+prints+`}]}`))
	own, err := os.Readlink("/proc/self/ns/net")
	harness.Must(t, err)
	s.Run(0, "run", "-driver", "oci", "-allow-host-network", file).Prints("[first] "+own, own)
	s.Run(1, "run", "-driver", "oci", file).Says("hostNetwork needs a node whose agent has -allow-host-network")
	s.Run(0, "run", "-driver", "exec", file).Prints(own)
}
