package http

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

func nodeDisk(c *call) (api.NodeDisk, error) {
	return askAs(c, transport.NodeDisk, &msg.DiskRequest{Node: c.name()}, func(u *msg.DiskUsage) api.NodeDisk {
		return api.NodeDisk{
			BudgetBytes: u.Budget, Logs: api.DiskUse(u.Logs), Artifacts: api.DiskUse(u.Artifacts),
			KeepBudgetBytes: u.KeepBudget, ClaimBytes: u.Claims, KeyedBytes: u.Keyed,
		}
	})
}
