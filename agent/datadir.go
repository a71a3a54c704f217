package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/internal/disk"
)

// The entries of a data folder.
const (
	lockFile  = "agent.lock"
	keyFile   = "agent-key"
	tokenFile = "private-token"
	// clusterFile holds, in JSON, the ID of a client's cluster and the RPC addresses of its servers.
	clusterFile = "cluster"
	serverDir   = "server"
	clientDir   = "client"
)

// openDataDir locks the data folder and reads the node's key. Without a data folder, the node is a new one at each start.
func (a *Agent) openDataDir() error {
	if a.config.DataDir == "" {
		a.nodeKey = uuid.NewString()
		return a.makeScratch()
	}
	unlock, err := lockDataDir(a.config.DataDir)
	if err != nil {
		return err
	}
	a.closers = append(a.closers, unlock)
	a.nodeKey, err = loadNodeKey(a.config.DataDir)
	return err
}

// makeScratch makes the temporary folder of an agent that has no data folder.
func (a *Agent) makeScratch() (err error) {
	if a.scratch, err = os.MkdirTemp(scratchParent(runtime.GOOS), "weir-"); err != nil {
		return fmt.Errorf("making a temporary folder: %w", err)
	}
	// The supervisor removes it too, in case this process is killed.
	a.closers = append(a.closers, func() error { return userns.RemoveAll(a.scratch) })
	return nil
}

// lockDataDir keeps other agents out of a folder until unlock is called or the process ends.
func lockDataDir(dir string) (unlock func() error, err error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("making the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("locking the data folder %s: %w", dir, err)
	}
	if !locked {
		return nil, fmt.Errorf("the data folder %s is in use by another agent", dir)
	}
	return lock.Unlock, nil
}

const lostKeyAdvice = "put it back, or move it and the folder " + clientDir + " away to start as a new node"

// loadNodeKey returns the secret from which the node's ID derives. The first start makes it.
func loadNodeKey(dir string) (string, error) {
	path := filepath.Join(dir, keyFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		if _, err := os.Stat(filepath.Join(dir, clientDir)); err == nil {
			return "", fmt.Errorf("%s is missing from a data folder that has been used; %s", path, lostKeyAdvice)
		}
		key := uuid.NewString()
		return key, disk.WriteFile(path, []byte(key+"\n"))
	} else if err != nil {
		return "", err
	}
	key := strings.TrimSpace(string(text))
	if uuid.Validate(key) != nil {
		return "", fmt.Errorf("%s does not hold a key; %s", path, lostKeyAdvice)
	}
	return key, nil
}

// dataPath returns the path of an entry of the data folder. It is empty if there is no data folder.
func (a *Agent) dataPath(name string) string {
	if a.config.DataDir == "" {
		return ""
	}
	return filepath.Join(a.config.DataDir, name)
}
