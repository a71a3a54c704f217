package artifact

import (
	"net"
	"os"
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

// atSocket calls use with an address of a socket. An address holds only about 100 bytes,
// so a deep folder is reached through a short-lived link.
func atSocket[T any](socket string, use func(*net.UnixAddr) (T, error)) (none T, _ error) {
	const addressBytes = 100
	if len(socket) > addressBytes {
		short, err := os.MkdirTemp("/tmp", "weir-")
		if err != nil {
			return none, err
		}
		defer os.RemoveAll(short)
		link := filepath.Join(short, "run")
		if err := os.Symlink(filepath.Dir(socket), link); err != nil {
			return none, err
		}
		socket = filepath.Join(link, filepath.Base(socket))
	}
	return use(&net.UnixAddr{Net: "unix", Name: socket})
}
