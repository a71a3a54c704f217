package argo

import (
	"runtime"
	"runtime/debug"

	"github.com/weirflow/weir/rpc/transport"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// token returns the caller's, which is nil if the cluster uses none.
func (c *call) token() (*structs.Token, error) {
	reply, err := ask(c, transport.TokenAccess, &msg.AccessRequest{})
	if err != nil {
		return nil, err
	}
	return reply.Token, nil
}

func nothing(c *call) error {
	if _, err := c.token(); err != nil {
		return err
	}
	return c.Reply(struct{}{})
}

func userInfo(c *call) error {
	token, err := c.token()
	if err != nil {
		return err
	}
	var info struct {
		Subject string `json:"subject,omitempty"`
	}
	if token != nil {
		info.Subject = token.Name
	}
	return c.Reply(info)
}

// version gives Weir's own. Hera requires every key.
func version(c *call) error {
	if _, err := c.token(); err != nil {
		return err
	}
	v := map[string]string{
		"version": "weir-" + c.version, "gitTag": "weir-" + c.version, "buildDate": "", "gitCommit": "", "gitTreeState": "",
		"goVersion": runtime.Version(), "compiler": runtime.Compiler, "platform": runtime.GOOS + "/" + runtime.GOARCH,
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range build.Settings {
			switch setting.Key {
			case "vcs.time":
				v["buildDate"] = setting.Value
			case "vcs.revision":
				v["gitCommit"] = setting.Value
			case "vcs.modified":
				v["gitTreeState"] = map[string]string{"true": "dirty", "false": "clean"}[setting.Value]
			}
		}
	}
	return c.Reply(v)
}
