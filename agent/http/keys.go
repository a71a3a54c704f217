package http

import (
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs/msg"
)

var keyRoutes = []Route{
	route("GET /v1/keyed-artifacts", "listKeyedArtifacts", NeedsRead, listOf(transport.KeyList, apiKeyedArtifact),
		"List the artifacts that nodes keep under a key. Those in a repository are not listed."),
	route("DELETE /v1/keyed-artifact/{name...}", "deleteKeyedArtifact", NeedsAdmin,
		writeNamed(transport.KeyDelete, func(d *msg.KeyDetail) api.KeyedArtifact { return apiKeyedArtifact(*d) }), "Delete the artifact that a node keeps under a key"),
}

func apiKeyedArtifact(d msg.KeyDetail) api.KeyedArtifact {
	return api.KeyedArtifact{Namespace: d.Namespace, Key: d.Key, Bytes: d.Bytes, NodeID: string(d.Node), Node: d.NodeName}
}
