package supervisor

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/structs"
)

// folder is a node's data folder, as one supervisor uses it. Supervisors that run side by side have different slots.
// They share the logs, the artifacts and the claims, and each has the rest to itself.
type folder struct {
	node string
	slot int
}

// suffix ends the names of what is the slot's own. The first slot has none.
func (f folder) suffix() string {
	if f.slot == 0 {
		return ""
	}
	return "." + strconv.Itoa(f.slot)
}

func (f folder) shared(name string) string { return filepath.Join(f.node, name) }
func (f folder) own(name string) string    { return f.shared(name + f.suffix()) }

func (f folder) stderr() string  { return f.shared("supervisor.log") }
func (f folder) logs() string    { return f.shared("logs") }
func (f folder) claims() string  { return f.shared("claims") }
func (f folder) journal() string { return f.own("journal") }
func (f folder) lock() string    { return f.own("supervisor.lock") }
func (f folder) run() string     { return f.own("run") }
func (f folder) socket() string  { return filepath.Join(f.run(), "socket") }
func (f folder) tasks() string   { return f.own("tasks") }
func (f folder) pins() string    { return f.own("pins") }
func (f folder) docker() string  { return f.own("docker") }

func (f folder) log(id structs.AllocationID) string { return filepath.Join(f.logs(), id.String()) }

func (f folder) claim(name string) (string, error) {
	if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." {
		return "", fmt.Errorf("the claim %q is not a plain file name", name)
	}
	return filepath.Join(f.claims(), name), nil
}

// slotsOf returns the first slot of a node's folder, and all others that have ever been used.
func slotsOf(node string) []folder {
	slots := []folder{{node: node}}
	for {
		next := folder{node, len(slots)}
		if !exists(next.lock()) && !exists(next.journal()) {
			return slots
		}
		slots = append(slots, next)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
