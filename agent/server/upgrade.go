package server

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/weirflow/weir/fsm"
	"github.com/weirflow/weir/structs/msg"
)

// A server writes only its own format, and an older one stops when it meets that. So a newer server serves as the leader
// only once a majority of the voters read its format. It may still win elections before that, since its log may be the
// only one that is long enough. It then brings an older voter up to date, and hands over.

var errTooFewUpgraded = fmt.Errorf("fewer than a majority of the voters are up and read format %d", fsm.FormatVersion)

// declineFor is how long a server that had to hand over reports itself as not healthy. An old leader does not know why it
// got the leadership back, and a request to transfer it is repeated at each new leader, so the two would pass it to and fro.
const declineFor = 3 * time.Second

func (s *Server) declinesToLead() bool {
	at := s.declinedAt.Load()
	return at != nil && time.Since(*at) < declineFor
}

// checkFormat returns nil if this leader may write. Otherwise it tries to hand over to a server that may.
func (s *Server) checkFormat(ctx context.Context) error {
	if s.store.View().Cluster().DataFormat() == fsm.FormatVersion {
		return nil
	}
	members := s.Members(ctx)
	if mostAreUpgraded(members) {
		return nil
	}
	older := slices.DeleteFunc(members, func(m msg.Member) bool { return m.Format >= fsm.FormatVersion })
	heir, err := chooseHeir(older, "")
	if err == nil {
		s.log.Info("handing over to an older server", "name", heir.Name, "reason", errTooFewUpgraded)
		s.declinedAt.Store(new(time.Now()))
		err = s.handTo(heir)
	}
	return msg.Elsewheref("%v", errors.Join(errTooFewUpgraded, err))
}

// mostAreUpgraded counts only the voters that have just answered, since they must carry the cluster once the older ones stop.
func mostAreUpgraded(members []msg.Member) bool {
	voters, upgraded := 0, 0
	for _, m := range members {
		if m.Voter {
			voters++
		}
		if answered := m.Data.Format != 0; m.Voter && answered && m.Format >= fsm.FormatVersion {
			upgraded++
		}
	}
	return 2*upgraded > voters
}
