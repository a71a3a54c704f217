package ui

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/weirflow/weir/e2e/cluster/testcluster"
)

func TestSigningInAndLosingTheLeader(t *testing.T) {
	start(t)
	c := testcluster.Start(t, testcluster.Options{Secured: true})
	leader := c.Leader()
	follower := testcluster.Except(c.Servers, leader)[0]
	token := strings.TrimSpace(c.Run(0, "acl", "create", "viewer", "--read", "default").Stdout)
	signIn := func(m *testcluster.Member, path string) *tab {
		b := open(t, "https://"+m.Address, path)
		b.fill("input[name=token]", "a-guess")
		b.press(kb.Enter)
		b.sees("[role=alert]", "token is not known")
		b.fill("input[name=token]", token)
		b.press(kb.Enter)
		b.sees("button", "Sign out viewer")
		return b
	}
	onLeader, onFollower := signIn(leader, "/ui/workflows"), signIn(follower, "/ui/cluster")
	onFollower.sees("tr", leader.Name, "Leader", "Healthy")
	onFollower.counts(2, ".node", "Ready", "Tasks", "0 used · 3 free", testcluster.Device)

	leader.Kill()
	onLeader.sees(".outage", "Reconnecting")
	onFollower.sees("tr", c.Leader(leader).Name, "Leader")
	c.Run(0, "submit", c.File("w.yaml", fmt.Sprintf(approval, "meanwhile")))
	leader.Start()
	onLeader.sees("tr", "meanwhile")
	onLeader.counts(0, ".outage")
	onFollower.counts(3, "tr", "Healthy")

	onLeader.click("a", "meanwhile")
	onLeader.click("button", "Suspend")
	onLeader.sees(".toast", "viewer lacks submit rights")
	c.Run(0, "acl", "revoke", "viewer")
	c.Run(0, "suspend", "meanwhile")
	onLeader.sees(".sign-in", "revoked")
}
