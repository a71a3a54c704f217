package server_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestAFailedSnapshotIsMadeUpFor(t *testing.T) {
	for _, restart := range []bool{false, true} {
		t.Run(fmt.Sprint("restart=", restart), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				dir := t.TempDir()
				var errorLog strings.Builder
				start := func() *servertest.Cluster {
					config := servertest.Config(t)
					config.DataDir, config.Logger = dir, hclog.New(&hclog.LoggerOptions{Output: &errorLog, Level: hclog.Error})
					return servertest.Start(t, config)
				}
				c, folder := start(), filepath.Join(dir, "snapshots")
				must(t, os.Remove(folder))
				must(t, os.WriteFile(folder, nil, 0o600))
				for i := range 100 {
					row := &structs.ConfigMap{Namespace: "default", Name: "a", Data: map[string]string{"key": fmt.Sprintf("%100000d", i)}}
					_, err := c.Write(t.Context(), msg.Write{Event: msg.ApplyEvent{ConfigMaps: []*structs.ConfigMap{row}}})
					must(t, err)
				}
				// As after a move to another port, the log ends with a change of members.
				must(t, c.Raft().AddVoter("server-1", "elsewhere", 0, 0).Error())
				synctest.Wait()
				if errorLog.Len() == 0 {
					t.Fatal("no snapshot failed")
				}

				errorLog.Reset()
				must(t, os.Remove(folder))
				must(t, os.Mkdir(folder, 0o700))
				if restart {
					must(t, c.Shutdown())
					start()
				}
				<-time.After(time.Minute) // Raft's own timer needs longer.
				synctest.Wait()
				if taken, err := os.ReadDir(folder); len(taken) != 1 || errorLog.Len() > 0 {
					t.Errorf("%d snapshots (%v), and the log has:\n%s", len(taken), err, &errorLog)
				}
			})
		})
	}
}
