package membership

import (
	"testing"

	"github.com/weirflow/weir/structs/msg"
)

func TestAServerCampaignsInItsTurnAndOnlyIfItCanWin(t *testing.T) {
	own := &msg.ServerStatus{ID: "m", LastTerm: 2, LastIndex: 10}
	other := func(id, leader string, term, index uint64) *msg.ServerStatus {
		return &msg.ServerStatus{ID: id, Leader: leader, LastTerm: term, LastIndex: index}
	}
	for name, c := range map[string]struct {
		others       []*msg.ServerStatus
		voters, turn int
		canWin       bool
	}{
		"alone":                     {nil, 3, 0, false},
		"without a vote":            {nil, 0, 0, false},
		"the other has a leader":    {[]*msg.ServerStatus{other("z", "there", 2, 10)}, 3, 0, false},
		"equal logs, the lower ID":  {[]*msg.ServerStatus{other("z", "", 2, 10)}, 3, 0, true},
		"equal logs, the higher ID": {[]*msg.ServerStatus{other("a", "", 2, 10)}, 3, 1, true},
		"the shorter log":           {[]*msg.ServerStatus{other("z", "", 2, 11)}, 3, 1, false},
		"the later term":            {[]*msg.ServerStatus{other("a", "", 1, 99)}, 3, 0, true},
		"two of four":               {[]*msg.ServerStatus{other("z", "", 2, 9)}, 4, 0, false},
		"three of five":             {[]*msg.ServerStatus{other("a", "", 2, 9), other("b", "", 2, 9), other("c", "there", 3, 1)}, 5, 1, true},
	} {
		if turn, canWin := campaignPlan(own, c.others, c.voters); turn != c.turn || canWin != c.canWin {
			t.Errorf("%s: turn %d, can win %t", name, turn, canWin)
		}
	}
}
