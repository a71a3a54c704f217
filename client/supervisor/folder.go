package supervisor

import (
	"fmt"
	"path/filepath"

	"github.com/weirflow/weir/structs"
)

// folder is a node's data folder.
type folder string

func (f folder) join(name string) string { return filepath.Join(string(f), name) }

func (f folder) journal() string { return f.join("journal") }
func (f folder) lock() string    { return f.join("supervisor.lock") }
func (f folder) stderr() string  { return f.join("supervisor.log") }
func (f folder) run() string     { return f.join("run") }
func (f folder) socket() string  { return f.join("run/socket") }
func (f folder) tasks() string   { return f.join("tasks") }
func (f folder) logs() string    { return f.join("logs") }
func (f folder) claims() string  { return f.join("claims") }
func (f folder) pins() string    { return f.join("pins") }
func (f folder) docker() string  { return f.join("docker") }

func (f folder) log(id structs.AllocationID) string { return filepath.Join(f.logs(), id.String()) }

func (f folder) claim(name string) (string, error) {
	if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." {
		return "", fmt.Errorf("the claim %q is not a plain file name", name)
	}
	return filepath.Join(f.claims(), name), nil
}
