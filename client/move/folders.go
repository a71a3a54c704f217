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

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/userns"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/msg"
)

// This file has the steps that reach into claims, whose files may belong to subordinate IDs. Each may run in a process
// of its own, once for a whole stream. So its Mover has only Dir.

var (
	sendStep    = newStep("send", sendClaims)
	stageStep   = newStep("stage", stageFolders)
	installStep = newStep("install", installFolders)
	discardStep = newStep("discard", discardFolders)
)

// step is what a step works on. skip counts the items that the receiver has already.
type step struct {
	*Mover
	userns.Call
	id   structs.Index
	skip int
}

func newStep(name string, work func(context.Context, step) error) userns.Job {
	return userns.NewJob("move-"+name, func(ctx context.Context, call userns.Call) error {
		id, idErr := strconv.ParseUint(call.Args[1], 10, 64)
		skip, skipErr := strconv.Atoi(call.Args[2])
		if err := cmp.Or(idErr, skipErr); err != nil {
			return err
		}
		return work(ctx, step{&Mover{Config: Config{Dir: datadir.Slot{Root: call.Args[0]}}}, call, structs.Index(id), skip})
	})
}

func (m *Mover) runStep(ctx context.Context, job userns.Job, id structs.Index, skip int, in io.Reader, out io.Writer) error {
	call := userns.Call{Args: []string{m.Dir.Root, fmt.Sprint(uint64(id)), strconv.Itoa(skip)}, In: in, Out: out}
	if m.MapsUsers() {
		return job.Run(ctx, call)
	}
	return job.RunHere(ctx, call)
}

// sendClaims writes the claims, with which a list and its stream begin.
func sendClaims(_ context.Context, s step) error {
	out := bufio.NewWriterSize(s.Out, bufferBytes)
	w := newTreeWriter(out)
	w.uids, w.gids = s.IDs.UIDMaps, s.IDs.GIDMaps
	return cmp.Or(s.writeItems(w, s.id, s.skip, true), out.Flush())
}

// stageFolders reads a stream, and makes its folders among the incoming ones. It passes on the head of each item that is whole.
func stageFolders(_ context.Context, s step) error {
	parents := map[area]*os.Root{}
	for _, a := range folderAreas {
		parent, err := os.OpenRoot(s.incomingPath(a))
		if err != nil {
			return err
		}
		defer parent.Close()
		parents[a] = parent
	}
	r, w := newTreeReader(bufio.NewReaderSize(s.In, bufferBytes)), newTreeWriter(s.Out)
	r.uids, r.gids = s.IDs.UIDMaps, s.IDs.GIDMaps
	for {
		h, err := readFrame[head](r)
		if err != nil {
			return err
		}
		switch i := (item{h.Area, h.Name}); {
		case h.Area == "":
			return writeFrame(w, h)
		case i.allocation() == 0 || (i.Area == areaRecords) != (h.Record != nil):
			return fmt.Errorf("the stream has the unknown item %.100q", i)
		case h.Record == nil && h.HasFolder:
			err = s.stageFolder(r, i, parents[i.Area])
		}
		if err != nil {
			return err
		}
		if err := writeFrame(w, h); err != nil {
			return err
		}
	}
}

// stageFolder leaves nothing of an item that another stream may bring again.
func (s step) stageFolder(r *treeReader, i item, parent *os.Root) error {
	err := r.readItem(i, parent)
	if err == nil {
		return nil
	}
	if refusal, ok := errors.AsType[*msg.Error](err); ok {
		return refusal // It is about the stream, and not about the file that was being written.
	}
	return cmp.Or(driver.RemoveAll(s.stagedPath(i)), fmt.Errorf("%s: %w", i, err))
}

// installFolders renames the incoming folders into place.
func installFolders(ctx context.Context, s step) error {
	for _, a := range folderAreas {
		// A file system may skip names in a folder that shrinks while it is read, so it is read until it is empty.
		for found := true; found; {
			found = false
			err := eachName(s.incomingPath(a), func(name string) error {
				found = true
				return cmp.Or(renameFolder(s.stagedPath(item{a, name}), s.path(item{a, name})), ctx.Err())
			})
			if err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Mover) stagedPath(i item) string { return filepath.Join(m.incomingPath(i.Area), i.Name) }

// renameFolder also renames a folder that its owner may not write to, which the kernel asks for when the parent changes.
func renameFolder(from, to string) error {
	err := os.Rename(from, to)
	if !errors.Is(err, os.ErrPermission) {
		return err
	}
	info, err := os.Lstat(from)
	if err != nil {
		return err
	}
	return cmp.Or(os.Chmod(from, info.Mode()|0o200), os.Rename(from, to), os.Chmod(to, info.Mode()))
}

// discardFolders removes the folders that a move's list names. It goes on after a failure, and returns the first.
func discardFolders(ctx context.Context, s step) (first error) {
	err := s.readList(s.id, func(i item) error {
		if i.Area != areaRecords {
			first = cmp.Or(first, driver.RemoveAll(s.path(i)))
		}
		return ctx.Err()
	})
	return cmp.Or(first, err)
}
