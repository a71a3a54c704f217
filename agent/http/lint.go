package http

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

func lint(c *call) error {
	request := &msg.LintRequest{FileRequest: *c.fileRequest(), Submit: c.Flag("submit", false)}
	request.Apply = c.Flag("apply", false)
	return relay(c, transport.FileLint, request,
		func(r *msg.LintReply) api.LintResult { return api.LintResult{Warnings: apiFaults(r.Warnings)} })
}
