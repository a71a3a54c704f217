// Package datadir names the files in a node's data folder.
package datadir

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/structs"
)

// Slot is the data folder as one supervisor uses it. Supervisors that run side by side have different numbers.
// They share the logs, the artifacts and the claims, and each has the rest to itself.
type Slot struct {
	Root   string
	Number int
}

// Slots returns the first slot of a data folder, and all others that have ever been used.
func Slots(root string) []Slot {
	slots := []Slot{{Root: root}}
	for {
		next := Slot{root, len(slots)}
		_, noLock := os.Lstat(next.Lock())
		_, noJournal := os.Lstat(next.Journal())
		if noLock != nil && noJournal != nil {
			return slots
		}
		slots = append(slots, next)
	}
}

// Suffix ends the names of the slot's own files. The first slot has none.
func (s Slot) Suffix() string {
	if s.Number == 0 {
		return ""
	}
	return "." + strconv.Itoa(s.Number)
}

func (s Slot) shared(name string) string { return filepath.Join(s.Root, name) }
func (s Slot) own(name string) string    { return s.shared(name + s.Suffix()) }

// Inventory is the agent's index of the finished allocations.
func (s Slot) Inventory() string { return s.shared("inventory") }

// Probe is the file that the check of the disk writes and removes.
func (s Slot) Probe() string { return s.shared("probe") }

// Moves has a list for each move of files that the node takes part in.
func (s Slot) Moves() string { return s.shared("moves") }

// Images is the cache of images, unless the agent names another folder.
func (s Slot) Images() string { return s.shared("images") }

// Artifacts is the folder of the artifacts that the node holds.
func (s Slot) Artifacts() string { return s.shared("artifacts") }

func (s Slot) Stderr() string  { return s.shared("supervisor.log") }
func (s Slot) Logs() string    { return s.shared("logs") }
func (s Slot) Claims() string  { return s.shared("claims") }
func (s Slot) Journal() string { return s.own("journal") }
func (s Slot) Lock() string    { return s.own("supervisor.lock") }
func (s Slot) Run() string     { return s.own("run") }
func (s Slot) Socket() string  { return filepath.Join(s.Run(), "socket") }
func (s Slot) Tasks() string   { return s.own("tasks") }
func (s Slot) Pins() string    { return s.own("pins") }

// Driver is the folder that the named driver has to itself.
func (s Slot) Driver(name string) string { return s.own(name) }

// Log is the folder of one allocation's log.
func (s Slot) Log(id structs.AllocationID) string { return filepath.Join(s.Logs(), id.String()) }

// Claim is the folder of a volume claim. It refuses a name that would lead anywhere else.
func (s Slot) Claim(name string) (string, error) {
	if !filepath.IsLocal(name) || name != filepath.Base(name) || name == "." {
		return "", fmt.Errorf("the claim %q is not a plain file name", name)
	}
	return filepath.Join(s.Claims(), name), nil
}
