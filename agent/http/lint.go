package http

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
)

func lint(c *call) error {
	return relay(c, transport.FileLint, &structs.LintRequest{FileRequest: *c.fileRequest()},
		func(r *structs.LintReply) api.LintResult { return api.LintResult{Warnings: apiFaults(r.Warnings)} })
}
