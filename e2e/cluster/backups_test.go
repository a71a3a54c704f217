package cluster

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"flag"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/e2e/cluster/testcluster"
	"github.com/weirflow/weir/e2e/harness"
	"github.com/weirflow/weir/internal/testenv"
)

var backupMiB = flag.Int("backup-mib", 0, "save and restore a backup of at least this size")

// fillHistory runs workflows until they hold some MiB that do not compress, and returns how many that took.
func fillHistory(t *testing.T, c *testcluster.Cluster, mib int) (workflows int) {
	noise := make([]byte, 512<<10)
	for workflows = 0; workflows*len(noise) < mib<<20; workflows++ {
		_, _ = rand.Read(noise)
		file := fmt.Sprintf(`{"metadata": {"name": "w%d"}, "spec": {"entrypoint": "a", "ttlStrategy": {"secondsAfterCompletion": 86400},
			"templates": [{"name": "a", "suspend": {"duration": "0"}}, {"name": "b", "script": {"command": ["sh"], "source": %q}}]}}`,
			workflows, base64.StdEncoding.EncodeToString(noise))
		_, err := c.API.Submit(t.Context(), []byte(file), api.SubmitOptions{})
		harness.Must(t, err)
	}
	return workflows
}

func TestBackupsStreamThroughAnyAgent(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{Secured: true})
	fillHistory(t, c, 3)
	client, follower := c.Clients[0], testcluster.Except(c.Servers, c.Leader())[0]
	backup := client.Run(0, "operator", "snapshot", "save", "-").Stdout
	c.Run(0, "delete", "w0")
	// A reader that is not a file reaches the command as a pipe.
	follower.StartWith(func(cmd *exec.Cmd) { cmd.Stdin = strings.NewReader(backup) }, "operator", "snapshot", "restore", "-").Wait(0)
	c.Run(0, "get", "w0")
	client.Run(1, "operator", "snapshot", "restore", "/dev/null").Says("nothing was changed")
}

func TestBackupsWorkBetweenTwoReleases(t *testing.T) {
	t.Parallel()
	c := testcluster.Start(t, testcluster.Options{FirstRelease: true})
	fillHistory(t, c, 2)
	saveAndRestore := func(client *testcluster.Member) {
		c.Await("the client knows the leader", client.API.Health)
		client.Run(0, "operator", "snapshot", "save", "backup")
		client.Run(0, "operator", "snapshot", "restore", "backup")
	}
	c.Clients[0].Stop()
	c.Clients[0].Upgrade()
	saveAndRestore(c.Clients[0])
	for _, m := range c.Servers {
		m.Stop()
	}
	for _, m := range c.Servers {
		m.Upgrade()
	}
	c.AwaitServers()
	saveAndRestore(c.Clients[1])
	c.Run(0, "get", "w0")
}

func TestABackupLargerThanMemory(t *testing.T) {
	testenv.OnRequest(t, *backupMiB > 0, "-backup-mib")
	c := testcluster.Start(t, testcluster.Options{Secured: true})
	workflows := fillHistory(t, c, *backupMiB)
	// The memory that the submissions have left would hide any growth.
	for _, m := range c.Servers {
		m.Stop()
		m.Start()
		c.AwaitHealthy()
	}
	path := filepath.Join(c.Dir, "backup")
	for _, verb := range []string{"save", "restore"} {
		began, leader := time.Now(), c.Leader()
		command := c.Clients[0].Shell.Start("operator", "snapshot", verb, path)
		pids := map[string]int{"command": command.ID(), "client": c.Clients[0].PID()}
		for _, m := range c.Servers {
			pids[fmt.Sprintf("%s (leader: %t)", m.Name, m == leader)] = m.PID()
		}
		before, peaks := map[string]int{}, map[string]int{}
		sample := func() {
			for name, pid := range pids {
				peaks[name] = max(peaks[name], anonymousMiB(pid))
			}
		}
		sample()
		maps.Copy(before, peaks)
		for ; !command.Exited(); <-time.After(20 * time.Millisecond) {
			sample()
		}
		t.Logf("%s took %v: %s", verb, time.Since(began), command.Wait(0).Stdout)
		c.Await("the followers have caught up", func(ctx context.Context) error {
			sample()
			return expectOneIndex(ctx, c.Servers)
		})
		for name, peak := range peaks {
			t.Logf("%s went from %d MiB to at most %d", name, before[name], peak)
			if peak-before[name] > maxGrowthMiB {
				t.Errorf("%s grew by more than %d MiB", name, maxGrowthMiB)
			}
		}
	}
	c.Run(0, "get", fmt.Sprint("w", workflows-1))
}

// maxGrowthMiB allows for Raft's cache, the store's buffers and the collector's slack. It does not depend on the backup's size.
const maxGrowthMiB = 400

// expectOneIndex returns nil if all the servers have applied the same plans.
func expectOneIndex(ctx context.Context, servers []*testcluster.Member) error {
	indexes := map[uint64]bool{}
	for _, m := range servers {
		_, meta, err := m.API.Scheduler(ctx, api.Query{Stale: true})
		if err != nil {
			return err
		}
		indexes[meta.Index] = true
	}
	if len(indexes) > 1 {
		return fmt.Errorf("they are at %v", indexes)
	}
	return nil
}

var anonymousKiB = regexp.MustCompile(`RssAnon:\s*(\d+) kB`)

// anonymousMiB is a process's memory without the files that it has mapped. It is zero where there is no /proc.
func anonymousMiB(pid int) int {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	match := anonymousKiB.FindSubmatch(status)
	if match == nil {
		return 0
	}
	kib, _ := strconv.Atoi(string(match[1]))
	return kib >> 10
}
