package raftstore

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
)

// replica is a bare Raft on a server's storage.
type replica struct {
	*raft.Raft
	storage *Store
	fsm     *raft.MockFSM
	network *raft.InmemTransport
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startReplicas(t *testing.T) (all []*replica) {
	var members raft.Configuration
	for _, id := range []string{"a", "b", "c"} {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	for _, member := range members.Servers {
		config, r := raft.DefaultConfig(), &replica{fsm: &raft.MockFSM{}}
		config.LocalID, config.Logger, config.TrailingLogs = member.ID, hclog.NewNullLogger(), 0
		_, r.network = raft.NewInmemTransport(member.Address)
		var err error
		r.storage, err = Open(t.TempDir(), config.Logger)
		check(t, err)
		r.Raft, err = raft.NewRaft(config, r.fsm, r.storage.Logs, r.storage.Stable, r.storage.Snapshots, r.network)
		check(t, err)
		check(t, r.BootstrapCluster(members).Error())
		t.Cleanup(func() { check(t, cmp.Or(r.Shutdown().Error(), r.storage.Close())) })
		all = append(all, r)
	}
	return all
}

// connect lets just these talk to each other, and returns their leader.
func connect(all []*replica, these ...*replica) *replica {
	for _, r := range all {
		r.network.DisconnectAll()
	}
	for _, r := range these {
		for _, other := range these {
			r.network.Connect(other.network.LocalAddr(), other.network)
		}
	}
	<-time.After(30 * time.Second)
	return these[slices.IndexFunc(these, func(r *replica) bool { return r.State() == raft.Leader })]
}

// This is hashicorp/raft#697.
func TestEntriesThatWereNeverCommittedGiveWayToASnapshot(t *testing.T) {
	for _, uncommitted := range []int{3, 50} {
		t.Run(fmt.Sprint(uncommitted), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				all := startReplicas(t)
				old := connect(all, all...)
				old.network.DisconnectAll()
				for range uncommitted {
					old.Apply([]byte("lost"), 0)
				}
				others := slices.DeleteFunc(slices.Clone(all), func(r *replica) bool { return r == old })
				leader := connect(all, others...)
				for i := range 15 {
					check(t, leader.Apply(fmt.Append(nil, i), 0).Error())
					if i == 10 {
						check(t, leader.Snapshot().Error())
					}
				}

				connect(all, all...)
				if got, want := fmt.Sprintf("%s", old.fsm.Logs()), fmt.Sprintf("%s", leader.fsm.Logs()); got != want {
					t.Errorf("the old leader has %s, and the new one %s", got, want)
				}
				first, _ := old.storage.Logs.FirstIndex()
				for index := first; index <= old.LastIndex(); index++ {
					var entry raft.Log
					if err := old.storage.Logs.GetLog(index, &entry); err != nil || string(entry.Data) == "lost" {
						t.Errorf("entry %d of its log is %q: %v", index, entry.Data, err)
					}
				}
			})
		})
	}
}
