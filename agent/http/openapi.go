package http

import (
	"encoding/json"

	"github.com/weirflow/weir/docs"
)

// describe needs neither a token nor a leader, since the document says nothing of the cluster.
func describe(c *call) error { return c.Reply(json.RawMessage(docs.OpenAPI)) }
