package server

import (
	"testing"
	"time"

	"github.com/weirflow/weir/state"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestOnlyAWeekOfWhichADayWasMeasuredPurgesANode(t *testing.T) {
	const day = 24 * time.Hour
	s := &Server{config: Config{DisconnectAfter: 10 * time.Second, LostAfter: 5 * time.Minute}}
	for _, c := range []struct {
		byClock, measured time.Duration
		purged            bool
	}{
		{byClock: 365 * day, measured: day - time.Second},
		{byClock: 7*day - time.Hour, measured: 7*day - time.Hour},
		{byClock: 7*day + time.Second, measured: day, purged: true},
	} {
		node := &structs.Node{ID: "n", Status: structs.NodeLost, Since: structs.TimeOf(time.Now().Add(-c.byClock))}
		if _, purged := s.eventForSilence(state.NewStore().View(), node, c.measured).(msg.PurgeEvent); purged != c.purged {
			t.Errorf("after %s by the clock and %s of silence, purged is %t", c.byClock, c.measured, purged)
		}
	}
}
