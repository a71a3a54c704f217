package local

import (
	"context"

	"github.com/weirflow/weir/agent"
	"github.com/weirflow/weir/agent/server"
	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/agentcmd"
	"github.com/weirflow/weir/cli/command"
	"github.com/weirflow/weir/client"
)

// ServeImages points env.Client at a throw-away agent whose node has the images of `weir run`.
// Only a supervisor can unpack them, since their owners are IDs of its user namespace.
func ServeImages(ctx context.Context, env *command.Env, images client.ImageConfig) (stop func(), _ error) {
	running, err := agent.Start(ctx, agent.Config{
		Dev: true, Local: &server.Local{}, Name: "local", Version: env.Version, Drivers: []string{"oci"}, Images: images,
		Network: agent.Network{HTTPAddr: freeLoopbackPort, RPCAddr: freeLoopbackPort},
	})
	if err != nil {
		return nil, err
	}
	stop = func() {
		if err := agentcmd.ShutDown(running); err != nil {
			env.Warnf("%v", err)
		}
	}
	token, _ := running.PrivateToken()
	if env.Client, err = api.New(api.Config{Addresses: []string{running.HTTPAddr()}, Token: token}); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}
