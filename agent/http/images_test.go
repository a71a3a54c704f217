package http

import (
	"net/http"
	"strings"
	"testing"

	"github.com/weirflow/weir/agent/server/servertest"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

func TestANodeThatCannotServeImagesSaysWhy(t *testing.T) {
	s := newSite(t)
	for why, node := range map[string]structs.Node{
		"of the first release":  {Name: "old", Drivers: []string{"docker"}},
		"to a container engine": {Name: "engine", Drivers: []string{"docker"}, Abilities: structs.Features | structs.Images},
		"runs only exec":        {Name: "host", Drivers: []string{"exec"}, Abilities: structs.Features | structs.HostPrograms},
		"is away (left)":        {Name: "gone", Drivers: []string{"oci"}, Abilities: structs.Features | structs.Images | structs.ImageCache},
	} {
		node.ID = structs.NodeID(node.Name)
		servertest.Call(s.Cluster, transport.NodeRegister, msg.RegisterRequest{Node: node})
		if node.Name == "gone" {
			servertest.Call(s.Cluster, transport.NodeLeave, msg.LeaveRequest{Node: node.ID})
		}
		for line, body := range map[string]string{"GET ": "", "POST /pull": `{"image": "tool"}`, "POST /load": "an archive", "POST /prune": ""} {
			line = strings.Replace(line, " ", " /v1/node/"+node.Name+"/images", 1)
			if refusal := decode[api.Error](t, s.do(line, body), http.StatusConflict); !strings.Contains(refusal.Message, why) {
				t.Errorf("%s: %q does not say %q", line, refusal.Message, why)
			}
		}
	}
}
