package membership

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/google/uuid"
	"github.com/hashicorp/raft"

	"github.com/weirflow/weir/rpc/transport"
)

const (
	serverKey  = "ServerID"
	clusterKey = "ClusterID"
)

// identity is a server's ID and the ID of its cluster. Raft knows no cluster IDs, and would mix the logs of two clusters.
type identity struct {
	id     string
	stable raft.StableStore

	// deciding is held while the server founds a cluster or is taken into one.
	deciding sync.Mutex
	cluster  atomic.Pointer[string]
}

// loadIdentity reads the IDs, and stores the server's at its first start. They lie in the same file as the log and the votes,
// because a server that has lost those must come back under a new ID.
func loadIdentity(stable raft.StableStore, given string) (*identity, error) {
	stored, _ := stable.Get([]byte(serverKey))
	i := &identity{id: cmp.Or(given, string(stored), uuid.NewString()), stable: stable}
	cluster, _ := stable.Get([]byte(clusterKey))
	i.cluster.Store(new(string(cluster)))
	if len(stored) > 0 {
		return i, nil
	}
	return i, stable.Set([]byte(serverKey), []byte(i.id))
}

// Detach gives a stopped server a new cluster ID, and returns the server's own ID.
// The servers of its old cluster can then neither outvote it nor send it their log.
func Detach(stable raft.StableStore) (raft.ServerID, error) {
	i, err := loadIdentity(stable, "")
	if err != nil {
		return "", err
	}
	return raft.ServerID(i.id), i.joinNewCluster()
}

// clusterID is empty while the server belongs to none.
func (i *identity) clusterID() string { return *i.cluster.Load() }

// joinNewCluster generates the ID of a cluster that this server has founded. Once the port is open, the caller must hold deciding.
func (i *identity) joinNewCluster() error { return i.join(uuid.NewString()) }

func (i *identity) join(cluster string) error {
	if err := i.stable.Set([]byte(clusterKey), []byte(cluster)); err != nil {
		return fmt.Errorf("recording the cluster's ID: %w", err)
	}
	i.cluster.Store(&cluster)
	return nil
}

// checkServer checks a server that has dialled this one. If this one has no cluster, it joins that of the first to speak Raft to it.
func (i *identity) checkServer(hello transport.Hello) error {
	switch hello.Protocol {
	case transport.ProtocolServer:
		return i.checkCluster(hello.Cluster)
	case transport.ProtocolRaft:
		if hello.Target != i.id {
			return fmt.Errorf("this is server %s, not %.80s", i.id, hello.Target)
		}
		i.deciding.Lock()
		defer i.deciding.Unlock()
		if hello.Cluster == "" {
			return errors.New("the dialer names no cluster")
		}
		if i.clusterID() == "" {
			return i.join(hello.Cluster)
		}
		return i.checkCluster(hello.Cluster)
	}
	return fmt.Errorf("protocol %d is not known here; is this server of an older version?", hello.Protocol)
}

func (i *identity) checkCluster(cluster string) error {
	if i.isForeign(cluster) {
		return fmt.Errorf("this server belongs to cluster %s, and the dialer to %.80s", i.clusterID(), cluster)
	}
	return nil
}

// isForeign reports whether both cluster IDs are known, and differ.
func (i *identity) isForeign(cluster string) bool {
	own := i.clusterID()
	return own != "" && cluster != "" && cluster != own
}
