package driver_test

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/driver/exec"
	"github.com/weirflow/weir/internal/testenv"
	"github.com/weirflow/weir/structs"
)

func swapForLink(t *testing.T, path, target string) {
	must(t, errors.Join(os.Rename(path, path+".old"), os.Symlink(target, path)))
}

func TestExecMountsNothingThroughALink(t *testing.T) {
	for _, swapped := range []string{"a", "a/b"} {
		h := newHost(t, exec.Kind.Name)
		h.file("outside/a/b/file", "outside")
		sandbox, err := h.Prepare(t.Context(), h.job("true", driver.Bind{Host: h.volume("volume/a/b"), Path: "/work"}))
		must(t, err)
		swapForLink(t, filepath.Join(h.data, "volume", swapped), filepath.Join(h.data, "outside", swapped))
		started, err := sandbox.Start(driver.Stdio{In: os.Stdin, Out: os.Stdout, Err: os.Stderr})
		if err == nil {
			started.Wait()
		}
		mentions(t, err, "cannot mount /work: a link has taken the place of")
		must(t, sandbox.Close())
	}
}

func TestExecChownsNothingThroughALink(t *testing.T) {
	testenv.NeedsRoot(t)
	h := newHost(t, exec.Kind.Name)
	outside, sub := h.file("outside/file", ""), h.volume("volume/sub")
	swapForLink(t, sub, filepath.Dir(outside))
	job := h.job("true", driver.Bind{Host: sub, Path: "/work"})
	job.Task.Security = &structs.Security{}
	job.Task.Security.RunAsUser = new(int64(4321))
	_, err := h.try(job)
	mentions(t, err, "a link has taken the place of")
	info, err := os.Stat(outside)
	must(t, err)
	equal(t, "the owner of a file outside", info.Sys().(*syscall.Stat_t).Uid, 0)
}
