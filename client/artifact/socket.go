package artifact

import (
	"path/filepath"

	"github.com/hashicorp/go-msgpack/v2/codec"

	"github.com/weirflow/weir/structs"
)

// A connection to the agent's socket carries one structs.ArtifactRequest, and then pieces until one is the last.
type piece struct {
	Data []byte
	More bool
	// Code, if set, makes this a failure.
	Code    structs.Code
	Message string
}

var msgpack = &codec.MsgpackHandle{WriteExt: true}

func (s *Store) socket() string { return filepath.Join(filepath.Dir(s.dir), "run", "artifacts") }
