package cluster

import (
	"crypto/sha256"
	"fmt"
	"hash"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

const sharingItems, sharedBytes = 2000, 100_000

// sharing is a workflow whose JSON has 200 MB.
var sharing = fmt.Sprintf(`
metadata: {name: sharing}
spec:
  entrypoint: main
  arguments: {parameters: [{name: shared, value: %s}]}
  templates:
    - name: main
      steps: [[{name: each, template: item, withSequence: {count: "%d"}, arguments: {parameters: [{name: p, value: "{{workflow.parameters.shared}}"}]}}]]
    - {name: item, inputs: {parameters: [{name: p}]}, suspend: {duration: "0"}}
`, strings.Repeat("v", sharedBytes), sharingItems)

// peakResidentMiB is the most memory that a live process has held.
func peakResidentMiB(t *testing.T, pid int) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	harness.Must(t, err)
	kib, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	return kib >> 10
}

// tally is a command's output, of which it keeps only a hash. It calls each before it takes more.
type tally struct {
	hash.Hash
	bytes int
	each  func(bytesSoFar int)
}

func (o *tally) Write(p []byte) (int, error) {
	o.each(o.bytes)
	o.bytes += len(p)
	return o.Hash.Write(p)
}

func TestLargeReadsMultiplyNobodysMemory(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	const mostMiB = 100
	c := testcluster.Start(t, testcluster.Options{})
	c.Run(0, "submit", "--wait", c.File("sharing.yaml", sharing))
	leader := c.Leader()
	agents := []*testcluster.Member{leader, testcluster.Except(c.Servers, leader)[0], c.Clients[0]}
	before := map[*testcluster.Member]int{}
	for _, m := range agents {
		before[m] = peakResidentMiB(t, m.PID())
	}
	var readers []*harness.Process
	outputs := map[string][]*tally{}
	for _, m := range agents {
		for _, format := range []string{"json", "yaml"} {
			out, pid, measured := &tally{Hash: sha256.New()}, make(chan int, 1), false
			out.each = func(bytes int) {
				if measured || bytes < sharingItems*sharedBytes*9/10 {
					return
				}
				measured = true
				if peak := peakResidentMiB(t, <-pid); peak > mostMiB {
					t.Errorf("the command has held %d MiB for %s", peak, format)
				}
			}
			reader := m.StartWith(func(cmd *exec.Cmd) { cmd.Stdout = out }, "get", "sharing", "-o", format)
			pid <- reader.ID()
			readers, outputs[format] = append(readers, reader), append(outputs[format], out)
		}
	}
	for _, reader := range readers {
		reader.Wait(0)
	}
	for format, all := range outputs {
		for _, out := range all {
			if out.bytes < sharingItems*sharedBytes || string(out.Sum(nil)) != string(all[0].Sum(nil)) {
				t.Errorf("one reader got %d bytes of %s, and another %d different ones", out.bytes, format, all[0].bytes)
			}
		}
	}
	for _, m := range agents {
		peak := peakResidentMiB(t, m.PID())
		t.Logf("%s went from %d MiB to %d", m, before[m], peak)
		if peak > before[m]+mostMiB {
			t.Errorf("%s has grown by more than %d MiB", m, mostMiB)
		}
	}
}

func TestALargeReadFailsWithItsServer(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{})
	c.Run(0, "submit", "--wait", c.File("sharing.yaml", sharing))
	leader := c.Leader()
	begun, killed := make(chan struct{}, 2), make(chan struct{})
	var readers []*harness.Process
	for _, m := range []*testcluster.Member{testcluster.Except(c.Servers, leader)[0], c.Clients[0]} {
		out := &tally{Hash: sha256.New(), each: func(bytes int) {
			if bytes == 0 {
				begun <- struct{}{}
				<-killed
			}
		}}
		readers = append(readers, m.StartWith(func(cmd *exec.Cmd) { cmd.Stdout = out }, "get", "sharing", "-o", "yaml"))
		<-begun
	}
	leader.Kill()
	close(killed)
	for _, reader := range readers {
		reader.Wait(3).Says("the workflow sharing broke off")
	}
}
