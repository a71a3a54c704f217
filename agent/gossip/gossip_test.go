package gossip

import (
	"net/netip"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"

	"github.com/weirflow/weir/internal/testenv"
)

func start(t *testing.T, id string, join ...string) *Gossip {
	t.Helper()
	free := netip.MustParseAddrPort("127.0.0.1:0")
	g, err := Start(Config{Self: Member{ID: id}, Bind: free, Advertise: free, Join: join, Roster: &Roster{}, Logger: hclog.NewNullLogger()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = g.Close() })
	return g
}

func until(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for end := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(end) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// News of being forgotten may reach the others only after a server has come back.
func TestAForgottenServerIsListedForAsLongAsItAnswers(t *testing.T) {
	testenv.Slow(t)
	a := start(t, "a")
	roster := a.config.Roster
	address := roster.Find("a").SerfAddr
	b := start(t, "b", address)
	until(t, "it has joined", func() bool { return roster.Find("b").Alive })
	a.Forget("b")
	b.Announce("later")
	until(t, "its news arrives", func() bool { m := roster.Find("b"); return m.Alive && m.Cluster == "later" })

	if err := b.Close(); err != nil {
		t.Fatal(err)
	}
	a.Forget("b")
	until(t, "it is off the roster", func() bool { return len(roster.All()) == 1 })
	start(t, "b", address)
	until(t, "it is back", func() bool { return roster.Find("b").Alive })
}
