package supervisor

import (
	"cmp"
	"context"
	"time"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	// An artifact's deletion is tried deleteTries times, deletePause apart, within deletePatience.
	deleteTries    = 3
	deletePause    = time.Second
	deletePatience = 30 * time.Second
	// causeBytes bounds the cause of a failure, which may quote a store's answer.
	causeBytes = 1024
)

// cleanUp confirms an order even if something could not be removed, which would else keep its workflow for ever. The caller holds mu.
func (s *supervisor) cleanUp(cleanup *structs.Cleanup) {
	// One that the servers gave up as lost may still be running.
	s.after(s.stopAll(cleanup.Allocations), func() {
		for _, id := range cleanup.Allocations {
			if err := driver.RemoveAll(s.dir.Log(id)); err != nil {
				s.logger.Warn("cannot remove a log", "allocation", id, "error", err)
			}
			if err := s.store.Forget(id); err != nil {
				s.logger.Warn("cannot remove a task's artifacts", "allocation", id, "error", err)
			}
		}
		var undeleted error
		for _, order := range cleanup.Artifacts {
			if err := s.deleteArtifact(order); err != nil {
				s.logger.Warn("cannot delete an artifact", "name", order.Name, "key", order.Key, "error", err)
				undeleted = cmp.Or(undeleted, err)
			}
		}
		for _, name := range cleanup.Claims {
			path, err := s.dir.Claim(name)
			if err == nil {
				err = driver.RemoveAll(path)
			}
			if err != nil {
				s.logger.Warn("cannot remove a claim", "claim", name, "error", err)
			}
		}
		s.mu.Lock()
		defer s.mu.Unlock()
		s.ledger.Forget(cleanup.Allocations)
		s.forgetInherited(cleanup.Allocations)
		s.tell(func(news *proto.News) { confirmCleanup(news, cleanup.ID, undeleted) })
	})
}

func confirmCleanup(n *proto.News, cleanup uint64, undeleted error) {
	n.Cleaned = append(n.Cleaned, cleanup)
	if undeleted == nil {
		return
	}
	if n.Undeleted == nil {
		n.Undeleted = map[uint64]string{}
	}
	n.Undeleted[cleanup] = limits.Shorten(undeleted.Error(), causeBytes)
}

func (s *supervisor) deleteArtifact(order structs.ArtifactOrder) error {
	ctx, cancel := context.WithTimeout(context.Background(), deletePatience)
	defer cancel()
	for try := 1; ; try++ {
		if err := s.store.Delete(ctx, order); err == nil || try == deleteTries || pause.For(ctx, deletePause) != nil {
			return err
		}
	}
}
