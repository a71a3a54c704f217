package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/structs"
)

// Slot is a node's data folder, as one supervisor uses it. Supervisors that run side by side have different slots.
// They share the logs, the artifacts and the claims, and each has the rest to itself.
type Slot struct {
	Root   string
	Number int
}

// Suffix ends the names of what is the slot's own. The first slot has none.
func (f Slot) Suffix() string {
	if f.Number == 0 {
		return ""
	}
	return "." + strconv.Itoa(f.Number)
}

func (f Slot) shared(name string) string { return filepath.Join(f.Root, name) }
func (f Slot) own(name string) string    { return f.shared(name + f.Suffix()) }

func (f Slot) Stderr() string  { return f.shared("supervisor.log") }
func (f Slot) Logs() string    { return f.shared("logs") }
func (f Slot) Claims() string  { return f.shared("claims") }
func (f Slot) Journal() string { return f.own("journal") }
func (f Slot) Lock() string    { return f.own("supervisor.lock") }
func (f Slot) Run() string     { return f.own("run") }
func (f Slot) Socket() string  { return filepath.Join(f.Run(), "socket") }
func (f Slot) Tasks() string   { return f.own("tasks") }
func (f Slot) Pins() string    { return f.own("pins") }

func (f Slot) Driver(name string) string { return f.own(name) }

func (f Slot) Log(id structs.AllocationID) string { return filepath.Join(f.Logs(), id.String()) }

func (f Slot) Claim(name string) (string, error) {
	if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." {
		return "", fmt.Errorf("the claim %q is not a plain file name", name)
	}
	return filepath.Join(f.Claims(), name), nil
}

// Slots returns the first slot of a node's folder, and all others that have ever been used.
func Slots(node string) []Slot {
	slots := []Slot{{Root: node}}
	for {
		next := Slot{node, len(slots)}
		if !exists(next.Lock()) && !exists(next.Journal()) {
			return slots
		}
		slots = append(slots, next)
	}
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
