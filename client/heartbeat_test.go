package client

import (
	"slices"
	"testing"

	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/client/supervisor/proto"
)

func TestRenewalsGoOnlyToASupervisorThatWantsThem(t *testing.T) {
	var got []machine.Instant
	r := renewals{send: func(orders *proto.Orders) { got = append(got, orders.Renew) }}
	r.confirm(1)
	r.confirm(2)
	r.want(true)
	r.confirm(4)
	r.confirm(3)
	r.want(false)
	r.confirm(5)
	if want := []machine.Instant{2, 4, 4}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
