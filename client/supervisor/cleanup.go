package supervisor

import (
	"cmp"
	"context"
	"time"

	"github.com/weirflow/weir/client/artifact/held"
	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	// An artifact's deletion is tried deleteTries times, deletePause apart, within deleteTimeout.
	deleteTries   = 3
	deletePause   = time.Second
	deleteTimeout = 30 * time.Second
	// causeBytes bounds the cause of a failure, which may quote a store's answer.
	causeBytes = 1024
)

// cleanUp removes the logs, artifacts and claims that the servers have no more use for.
// It confirms the order even if something could not be removed, since the workflow could otherwise never be deleted.
func (s *supervisor) cleanUp(cleanup *structs.Cleanup) {
	for _, id := range cleanup.Allocations {
		s.warnIf(driver.RemoveAll(s.dir.Log(id)), "cannot remove a log", "allocation", id)
		s.warnIf(s.store.Forget(id), "cannot remove a task's artifacts", "allocation", id)
	}
	var undeleted error
	for _, order := range cleanup.Artifacts {
		err := s.deleteArtifact(order)
		s.warnIf(err, "cannot delete an artifact", "name", order.Name, "key", order.Key)
		undeleted = cmp.Or(undeleted, err)
	}
	for _, name := range cleanup.Claims {
		path, err := s.dir.Claim(name)
		if err == nil {
			err = driver.RemoveAll(path)
		}
		s.warnIf(err, "cannot remove a claim", "claim", name)
	}

	s.mu.Lock()
	s.noteCleanup(cleanup)
	// Predecessors must forget the allocations too, or the next link to them would bring those back.
	if len(s.predecessors) > 0 && len(cleanup.Allocations) > 0 {
		s.tellPredecessors(&proto.Orders{Cleanups: []*structs.Cleanup{{Allocations: cleanup.Allocations}}})
		s.dropInherited(cleanup.Allocations)
	}
	s.mu.Unlock()

	s.syncRemovals(cleanup)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.agent.tell(func(news *proto.News) {
		news.Cleaned = append(news.Cleaned, cleanup.ID)
		if undeleted != nil {
			if news.Undeleted == nil {
				news.Undeleted = map[uint64]string{}
			}
			news.Undeleted[cleanup.ID] = limits.Shorten(undeleted.Error(), causeBytes)
		}
	})
}

// syncRemovals keeps a loss of power from bringing files back, since the servers forget an order once it is confirmed.
// It ignores errors: the node may have no such folder, and a full disk must not hold up the clean-up that makes room.
func (s *supervisor) syncRemovals(cleanup *structs.Cleanup) {
	if s.options.Ephemeral {
		return
	}
	if len(cleanup.Allocations) > 0 {
		_, _, _ = disk.Sync(s.dir.Logs()), disk.Sync(held.Area(s.dir.Artifacts(), false)), s.ledger.Sync()
	}
	if len(cleanup.Claims) > 0 {
		_ = disk.Sync(s.dir.Claims())
	}
}

func (s *supervisor) deleteArtifact(order structs.ArtifactOrder) error {
	ctx, cancel := context.WithTimeout(context.Background(), deleteTimeout)
	defer cancel()
	err := s.store.Delete(ctx, order)
	for try := 1; err != nil && try < deleteTries; try++ {
		if ended := pause.For(ctx, deletePause); ended != nil {
			break
		}
		err = s.store.Delete(ctx, order)
	}
	return err
}
