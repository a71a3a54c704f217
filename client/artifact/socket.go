package artifact

import (
	"os"
	"path/filepath"

	"github.com/weirflow/weir/structs/msg"
)

// A connection to the agent's socket carries one msg.ArtifactRequest, and then pieces until one is the last.
type piece struct {
	Data []byte
	More bool
	// Code, if set, makes this a failure.
	Code    msg.Code
	Message string
}

// socket lies outside the folders that supervisors empty when they come and go.
func (s *Store) socket() string { return s.dir + ".socket" }

// linkSocket shows the socket where a supervisor of the first release looks for it, which may still be loading a task's inputs.
func (s *Store) linkSocket() {
	old := filepath.Join(filepath.Dir(s.dir), "run", "artifacts")
	if os.Remove(old) == nil {
		_ = os.Symlink(s.socket(), old) // such a task then fails, and says that the agent did not answer
	}
}
