package http

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/internal/pause"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// serversInterval is how often a waiting request looks again. A server's health is found by asking it, so no event tells of a change.
const serversInterval = time.Second

// listServers needs no leader, since it is what one asks when there is none.
func listServers(c *call) error {
	unchanged := strings.Trim(c.Query.Get("unchanged"), `"`)
	wait, err := time.ParseDuration(cmp.Or(c.Query.Get("wait"), limits.DefaultQueryWait.String()))
	if err != nil || wait < 0 {
		c.Reject("wait", "a duration such as 30s")
	}
	for deadline := time.Now().Add(min(wait, limits.MaxQueryWait)); ; {
		reply, err := ask(c, transport.OperatorMembers, &msg.QueryOptions{Stale: true})
		if err != nil {
			return err
		}
		servers := shapeAll(reply.Members, apiServer)
		tag, left := tagOf(servers), time.Until(deadline)
		if tag != unchanged || left <= 0 {
			c.Writer.Header().Set("ETag", `"`+tag+`"`)
			return c.Reply(servers)
		}
		if err := pause.For(c.Context(), min(serversInterval, left)); err != nil {
			return err
		}
	}
}

// tagOf leaves out the last index, which rises with every write.
func tagOf(servers []api.Server) string {
	sum := sha256.New()
	for _, server := range servers {
		server.LastIndex = 0
		fmt.Fprintf(sum, "%#v", server)
	}
	return fmt.Sprintf("%.8x", sum.Sum(nil))
}
