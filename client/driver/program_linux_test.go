package driver_test

import (
	"context"
	"errors"
	"os"
	"testing"

	"github.com/weirflow/weir/client/driver"
)

func (r *running) probe(ctx context.Context, script string) error {
	return r.Process.(driver.Prober).Probe(ctx, []string{"sh", "-ec", script})
}

func TestProbesRunInTheTasksSurroundings(t *testing.T) {
	underBoth(t, func(t *testing.T, h *host) {
		volume := h.volume("volume")
		r := h.start(h.job(`(setsid sleep 60 & echo $! >orphan); uname -n >~/name; touch ready; exec sleep 60`, driver.Bind{Host: volume, Path: h.visible + "/vol"}))
		eventually(t, "it is ready", func() bool { return r.probe(t.Context(), `test -e ready`) == nil })
		must(t, r.probe(t.Context(), `test -d $V/vol; test "$(cat ~/name)" = "$(uname -n)"; kill -0 $(cat orphan)`))
		mentions(t, r.probe(t.Context(), `exit 3`), "exited with 3")
		mentions(t, r.Process.(driver.Prober).Probe(t.Context(), []string{"weir-none"}), "not found")

		hang := func(ctx context.Context, name string) chan error {
			ended := make(chan error, 1)
			go func() { ended <- r.probe(ctx, `touch $V/vol/`+name+`; sleep 60`) }()
			eventually(t, "the probe runs", func() bool { _, err := os.Stat(volume + "/" + name); return err == nil })
			return ended
		}
		ctx, cancel := context.WithCancel(t.Context())
		ended := hang(ctx, "first")
		cancel()
		equal(t, "a probe that is given up", errors.Is(<-ended, context.Canceled), true)
		ended = hang(t.Context(), "second")
		r.close()
		mentions(t, <-ended, "exited with 137")
		mentions(t, r.probe(t.Context(), `true`), "the task has ended")
	})
}
