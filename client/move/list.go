package move

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/weirflow/weir/client/artifact/held"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
)

// area is a kind of item. All but the records are folders in a folder of their own.
type area string

const (
	areaClaims area = "claims"
	areaKept   area = "kept"
	areaHeld   area = "held"
	areaLogs   area = "logs"
	// areaRecords are the entries of the inventory.
	areaRecords area = "records"
)

// folderAreas is in the order of a sender's list. The claims must be first, since they are sent apart from the rest.
var folderAreas = []area{areaClaims, areaKept, areaHeld, areaLogs}

// batchItems is how many names or records are handled at a time, since a node may have millions.
const batchItems = 4096

// item is what moves whole or not at all: a log, an allocation's artifacts or its record, or a claim.
type item struct {
	Area area
	Name string
}

// allocation returns the allocation that an item is named for, or zero if no node would have made such an item.
func (i item) allocation() structs.AllocationID {
	digits := i.Name
	switch i.Area {
	case areaClaims:
		var number string
		digits, number, _ = strings.Cut(i.Name, "-")
		if _, err := strconv.ParseUint(number, 10, 32); err != nil {
			return 0
		}
	case areaKept, areaHeld, areaLogs, areaRecords:
	default:
		return 0
	}
	id, err := strconv.ParseUint(digits, 10, 64)
	if err != nil {
		return 0
	}
	return structs.AllocationID(id)
}

func (i item) String() string { return string(i.Area) + "/" + i.Name }

func (m *Mover) folder(a area) string {
	switch a {
	case areaClaims:
		return m.Dir.Claims()
	case areaLogs:
		return m.Dir.Logs()
	default:
		return held.Area(m.Dir.Artifacts(), a == areaKept)
	}
}

func (m *Mover) path(i item) string { return filepath.Join(m.folder(i.Area), i.Name) }

// listPath is a move's list, which has a line for each item.
func (m *Mover) listPath(id structs.Index) string {
	return filepath.Join(m.Dir.Moves(), strconv.FormatUint(uint64(id), 10))
}

// readList calls visit for each item of a move's list, if it has one. It passes over a line that a crash has torn.
func (m *Mover) readList(id structs.Index, visit func(item) error) error {
	file, err := os.Open(m.listPath(id))
	if err != nil {
		return ignoreMissing(err)
	}
	defer file.Close()
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadString('\n')
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		// A full stop ends each line, since the beginning of a name may be another item's.
		text, whole := strings.CutSuffix(line, ".\n")
		a, name, _ := strings.Cut(text, "/")
		if i := (item{area(a), name}); whole && i.allocation() != 0 {
			if err := visit(i); err != nil {
				return err
			}
		}
	}
}

// addToList writes a line of a list. The writer keeps any error for its Flush.
func addToList(list *bufio.Writer, i item) { fmt.Fprintf(list, "%s.\n", i) }

// eachName calls visit for the names in a folder, if it exists, in no order.
func eachName(dir string, visit func(name string) error) error {
	folder, err := os.Open(dir)
	if err != nil {
		return ignoreMissing(err)
	}
	defer folder.Close()
	for {
		names, err := folder.Readdirnames(batchItems)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		for _, name := range names {
			if err := visit(name); err != nil {
				return err
			}
		}
	}
}

// discard removes all that a move's list names. It goes on after a failure, and returns the first.
func (m *Mover) discard(ctx context.Context, id structs.Index) error {
	first := m.runStep(ctx, discardStep, id, 0, nil, nil)
	var records []structs.AllocationID
	err := m.readList(id, func(i item) error {
		if i.Area != areaRecords {
			return ctx.Err()
		}
		records = append(records, i.allocation())
		if len(records) == batchItems {
			first, records = cmp.Or(first, m.Inventory.Remove(records...)), nil
		}
		return ctx.Err()
	})
	return cmp.Or(first, err, m.Inventory.Remove(records...), m.sync())
}

// sync returns once all that a move has written or removed would survive a loss of power. Each folder may be on a disk of its own.
func (m *Mover) sync() error {
	if !m.Durable {
		return nil
	}
	err := ignoreMissing(disk.SyncAll(m.Dir.Moves()))
	for _, a := range folderAreas {
		err = cmp.Or(err, ignoreMissing(disk.SyncAll(m.folder(a))))
	}
	return err
}
