package agent

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/agent/http"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/internal/sockowner"
	"github.com/weirflow/weir/structs"
)

// chooseOwnerCheck decides how the HTTP port recognises the agent's own user. It asks the kernel who is calling,
// and on a system that does not tell, it writes a private token for that user to show.
func (a *Agent) chooseOwnerCheck() error {
	reason := sockowner.Available()
	// With -insecure, or with TLS and tokens, nobody depends on being recognised.
	if reason == nil || a.config.missingFlags() == "" {
		a.owner = http.Owner{Check: sockowner.CheckDialer}
		return nil
	}
	dir := a.config.DataDir
	if dir == "" {
		var err error
		if dir, err = os.MkdirTemp("", "weir-"); err != nil {
			return fmt.Errorf("making a folder for the private token: %w", err)
		}
		a.closers = append(a.closers, func() error { return os.RemoveAll(dir) })
	}
	// The token derives from the node's key, so that it lasts as long as the data folder.
	a.owner = http.Owner{Token: structs.HashSecret("private token " + a.nodeKey), TokenFile: filepath.Join(dir, tokenFile)}
	a.config.Logger.Info("this system does not tell who is calling, so the agent's own user needs its private token", "file", a.owner.TokenFile, "reason", reason)
	return disk.WriteFile(a.owner.TokenFile, []byte(a.owner.Token+"\n"))
}

// PrivateToken returns the token that the agent's own user must show, and the file that holds it.
// Both are empty where the system tells who is calling.
func (a *Agent) PrivateToken() (token, file string) { return a.owner.Token, a.owner.TokenFile }
