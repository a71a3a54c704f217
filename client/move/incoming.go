package move

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/inventory"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// incoming is a copy that is not in place yet. Each area's items gather in a folder within it, and so on the same disk.
type incoming struct {
	*Mover
	id structs.Index
	// listFile and list are the move's list, and recordFile, recordBuffer and records the spool of records.
	listFile, recordFile *os.File
	list, recordBuffer   *bufio.Writer
	records              *treeWriter
	// claims names the claims whose folder on this node is up to date, and so must not be replaced.
	// The folder of any other incoming claim is left from a move that a purge cut short.
	claims map[string]bool
	// items counts those that are whole. kept is set if any has artifacts that outlast their workflow.
	items int
	kept  bool
	// budgeted is the room that the logs and held artifacts took on the sender.
	budgeted int64
}

func (m *Mover) incomingPath(a area) string { return filepath.Join(m.folder(a), "incoming") }

// draftPath holds a sender's list until it is whole, and a receiver's records until their folders are in place.
func (m *Mover) draftPath() string { return filepath.Join(m.Dir.Moves(), "draft") }

func (m *Mover) clearIncoming() {
	err := ignoreMissing(os.Remove(m.draftPath()))
	for _, a := range folderAreas {
		err = cmp.Or(err, userns.RemoveAll(m.incomingPath(a)))
	}
	if err != nil {
		m.Logger.Warn("cannot remove an unfinished copy of another node's files", "error", err)
	}
}

// openIncoming begins a copy. If the agent has crashed during an earlier one of the same move, what that put in place stays listed.
func (m *Mover) openIncoming(order *msg.MoveOrder) (_ *incoming, err error) {
	in := &incoming{Mover: m, id: order.ID, claims: map[string]bool{}}
	defer func() {
		if err != nil {
			in.close()
		}
	}()
	for _, name := range order.Claims {
		in.claims[name] = true
	}
	err = m.readList(order.ID, func(i item) error {
		if i.Area == areaClaims {
			in.claims[i.Name] = true
		}
		return nil
	})
	if err := cmp.Or(err, os.MkdirAll(m.Dir.Moves(), 0o700)); err != nil {
		return nil, err
	}
	for _, a := range folderAreas {
		if err := os.MkdirAll(m.incomingPath(a), 0o700); err != nil {
			return nil, err
		}
	}
	if in.listFile, err = os.OpenFile(m.listPath(order.ID), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); err != nil {
		return nil, err
	}
	if in.recordFile, err = os.Create(m.draftPath()); err != nil {
		return nil, err
	}
	in.list, in.recordBuffer = bufio.NewWriter(in.listFile), bufio.NewWriter(in.recordFile)
	in.records = newTreeWriter(in.recordBuffer)
	fmt.Fprintln(in.list) // This ends any line that a crash has torn.
	return in, nil
}

// close loses nothing, since install has flushed all that matters.
func (in *incoming) close() {
	_, _ = in.listFile.Close(), in.recordFile.Close()
}

// read takes in the heads that stageFolders passes on, up to the end of the stream. After an error, the next stream may go on from the first item that is not whole.
func (in *incoming) read(r *treeReader) error {
	for {
		h, err := readFrame[head](r)
		if err != nil || h.Area == "" {
			return err
		}
		switch i := (item{h.Area, h.Name}); {
		case h.Record != nil:
			h.Record.ID = i.allocation()
			err = in.addRecord(h)
		case h.HasFolder:
			err = in.addFolder(i)
		}
		if err != nil {
			return err
		}
		in.items++
	}
}

// addRecord lists a record only if it is new here, so that discarding the move leaves what the node had before.
func (in *incoming) addRecord(h *head) error {
	own, err := in.Inventory.Get(h.Record.ID)
	if own == nil {
		addToList(in.list, item{h.Area, h.Name})
	}
	for _, part := range h.Record.Parts {
		in.budgeted += part.Bytes
	}
	return cmp.Or(err, writeFrame(in.records, h))
}

// addFolder takes in an item's folder, unless the node has a true copy already. Logs and artifacts never change, so any copy of those is true.
func (in *incoming) addFolder(i item) error {
	in.kept = in.kept || i.Area == areaKept
	if _, err := os.Lstat(in.path(i)); err == nil {
		if i.Area != areaClaims || in.claims[i.Name] {
			return userns.RemoveAll(in.stagedPath(i))
		}
		if err := userns.RemoveAll(in.path(i)); err != nil {
			return err
		}
	}
	addToList(in.list, i)
	return nil
}

// checkBudget refuses files that the node would begin to evict at once, even if it had no others.
func (in *incoming) checkBudget(usage *msg.DiskUsage) error {
	if in.budgeted > usage.Budget {
		return fmt.Errorf("its -disk-budget of %s is less than the %s of logs and artifacts", inventory.FormatBytes(usage.Budget), inventory.FormatBytes(in.budgeted))
	}
	return nil
}

// install puts the items in place. They are synced with their list first, so whatever is in place after a crash is whole and listed.
func (in *incoming) install(ctx context.Context) error {
	if err := cmp.Or(in.list.Flush(), syncFile(in.listFile), writeFrame(in.records, &head{}), in.recordBuffer.Flush(), in.sync()); err != nil {
		return err
	}
	if err := in.runStep(ctx, installStep, in.id, 0, nil, nil); err != nil {
		return err
	}
	if err := in.installRecords(); err != nil {
		return err
	}
	return in.sync()
}

func (in *incoming) installRecords() error {
	if _, err := in.recordFile.Seek(0, io.SeekStart); err != nil {
		return err
	}
	var batch []inventory.Entry
	for r := newTreeReader(bufio.NewReader(in.recordFile)); ; {
		h, err := readFrame[head](r)
		if err != nil {
			return err
		}
		if h.Record == nil || len(batch) == batchItems {
			if err := in.Inventory.Add(batch...); err != nil || h.Record == nil {
				return err
			}
			batch = nil
		}
		if err := in.dropEvicted(h.Record); err != nil {
			return err
		}
		batch = append(batch, *h.Record)
	}
}

// dropEvicted removes the folders that the sender evicted after it had sent them, or some of them.
// If this node has its own record, the sender's is a leftover whose evictions say nothing of the files here.
func (in *incoming) dropEvicted(record *inventory.Entry) error {
	for kind := range record.Parts {
		if record.Parts[kind].Evicted == nil {
			continue
		}
		own, err := in.Inventory.Get(record.ID)
		if err == nil && own == nil {
			err = driver.RemoveAll(in.Inventory.Folder(record.ID, inventory.Kind(kind)))
		} else {
			record.Parts[kind].Evicted = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}
