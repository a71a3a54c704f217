package docker

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/docker/keeper"
	"github.com/weirflow/weir/internal/testenv"
)

// The keeper kills all that it can, so even an emulated one is run only in a container.
func TestEachKeeperKillsAtTheEndOfItsInputUnlessItHasAParent(t *testing.T) {
	t.Parallel()
	for _, architecture := range []string{"x86_64", "aarch64"} {
		t.Run(architecture, func(t *testing.T) {
			t.Parallel()
			n := newNode(t)
			emulator, err := exec.LookPath("qemu-" + architecture + "-static")
			if err != nil {
				testenv.Lacks(t, "Debian's qemu-user-static", err)
			}
			program := filepath.Join(n.data, "keeper")
			check(t, os.WriteFile(program, must(keeper.Program(architecture)), 0o755))
			job := n.shell("/qemu /keeper </dev/null; echo exit $?; sleep 600")
			job.Binds = []driver.Bind{{Host: emulator, Path: "/qemu", ReadOnly: true}, {Host: program, Path: "/keeper", ReadOnly: true}}
			r := n.start(job).await("exit")

			_, attached, err := r.startExec(t.Context(), []string{"/qemu", "/keeper"}, true)
			check(t, err)
			defer attached.Close()
			// With no input yet, it sleeps.
			until(t, "the keeper waits", func() bool {
				return r.Probe(t.Context(), []string{"sh", "-c", "ps -o stat,args | grep -q '^S.*/[k]eeper$'"}) == nil
			})
			check(t, attached.CloseWrite())
			r.ends(137, "exit 0\n")
		})
	}
}
