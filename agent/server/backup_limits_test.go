package server_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/internal/limittest"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// streamBackup saves a backup, and calls between after each part but the last.
func streamBackup(c *servertest.Cluster, between func()) (backup []byte, _ error) {
	last, err := transport.OperatorStreamBackup.Call(c.T.Context(), c.Methods(), &msg.BackupRequest{Stream: msg.Stream{Exchange: func(part msg.Part) (msg.Part, error) {
		backup = append(backup, part.Data...)
		between()
		return msg.Part{}, nil
	}}})
	if err != nil {
		return nil, err
	}
	return append(backup, last.Data...), nil
}

func TestABackupsSizeIsBoundedBothWays(t *testing.T) {
	c := servertest.New(t)
	addNoise(c)
	backup, err := streamBackup(c, func() {})
	must(t, err)
	limittest.Edge(t, limits.BackupBytes, 256, func(over int) error {
		limittest.Lower(t, &limits.BackupBytes, len(backup)-over)
		_, err := streamBackup(c, func() {})
		return err
	})
	limittest.Edge(t, limits.BackupBytes, 256, func(over int) error {
		limittest.Lower(t, &limits.BackupBytes, len(backup)-over)
		return streamRestore(c, backup, func(int) {})
	})
}

func TestOnlySoManyBackupsAreInProgress(t *testing.T) {
	c := servertest.New(t)
	addNoise(c)
	limittest.Edge(t, limits.BackupTransfers, 256, func(over int) (inner error) {
		limittest.Lower(t, &limits.BackupTransfers, 2-over)
		_, err := streamBackup(c, func() { _, inner = streamBackup(c, func() {}) })
		must(t, err)
		return inner
	})
}

func TestASlowTransferEndsInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := servertest.New(t)
		addNoise(c)
		backup, err := streamBackup(c, func() {})
		must(t, err)
		for _, took := range []time.Duration{limits.BackupTimeout, limits.BackupTimeout + time.Second} {
			err := streamRestore(c, backup, func(offset int) {
				if offset == 0 {
					<-time.After(took)
				}
			})
			if (err != nil && strings.Contains(err.Error(), "has taken more than 24h")) != (took > limits.BackupTimeout) {
				t.Errorf("after %v: %v", took, err)
			}
		}
	})
}

func TestACheckWhoseCallerHasGoneLeavesItsTurnToTheNext(t *testing.T) {
	c := servertest.New(t)
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	for range 20 {
		if err := errorOf(gone, c.Methods(), transport.OperatorCheck, msg.QueryOptions{Stale: true}); !errors.Is(err, context.Canceled) {
			t.Fatalf("got %v", err)
		}
	}
	if servertest.Call(c, transport.OperatorCheck, msg.QueryOptions{}).Digest == "" {
		t.Error("the next check has no digest")
	}
}
