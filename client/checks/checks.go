package checks

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/client/driver"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/machine"
	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
)

// A disk must have a twentieth of its bytes and inodes free, or these amounts if they are less. So neither a large disk that is 97% full nor a tiny one is sick.
const (
	freeShare    = 20
	enoughBytes  = 256 << 20
	enoughInodes = 4096
)

const (
	// probeEvery is how often a well disk is written to. A start that fails brings that forward.
	probeEvery = 30 * time.Second
	probeBytes = 64 << 10
)

const (
	makeRoom   = "remove files from that file system, delete old workflows, or restart the agent with a lower -disk-budget"
	repairDisk = "check that the file system is mounted and writable, and look for disk errors in the kernel's log"
)

// Disk checks that the data folder has room and takes writes. If durable, it must also sync them.
func Disk(dir datadir.Slot, durable bool) Check {
	var probed time.Time
	run := func(_ context.Context, thorough bool) *structs.NodeProblem {
		space, err := disk.SpaceOf(dir.Root)
		if lack := lackOf(space); lack != "" {
			return &structs.NodeProblem{Cause: "the data folder's file system has " + lack, Remedy: makeRoom}
		}
		if err == nil {
			err = unix.Access(dir.Root, unix.W_OK)
		}
		if err == nil && (thorough || time.Since(probed) > probeEvery) {
			// The first probe is not synced, since the node's start waits for it.
			err = probe(dir.Probe(), durable && !probed.IsZero())
			probed = time.Now()
		}
		return writeProblem(err)
	}
	hung := &structs.NodeProblem{Cause: fmt.Sprint("the data folder's disk has not answered for ", hungAfter), Remedy: "find what keeps that disk busy, and look for disk errors in the kernel's log"}
	return Check{Part: structs.PartDisk, Every: time.Second, Run: run, Hung: hung}
}

// lackOf says what a file system has too little of, or returns "". One that does not tell a total has no lack of that.
func lackOf(space disk.Space) string {
	if wanted := min(space.Size/freeShare, enoughBytes); space.Free < wanted {
		return fmt.Sprintf("%s free, and needs %s", size(space.Free), size(wanted))
	}
	if wanted := min(space.Inodes/freeShare, enoughInodes); space.FreeInodes < wanted {
		return fmt.Sprintf("%d inodes free, and needs %d", space.FreeInodes, wanted)
	}
	return ""
}

// probe writes a file and removes it, which finds a spent quota or a failing disk.
func probe(path string, sync bool) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return err
	}
	defer file.Close()
	if err := os.Remove(path); err != nil {
		return err
	}
	if _, err := file.Write(make([]byte, probeBytes)); err != nil || !sync {
		return err
	}
	return file.Sync()
}

func writeProblem(err error) *structs.NodeProblem {
	if err == nil {
		return nil
	}
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err // The health route needs no token, so it names no path.
	}
	problem := &structs.NodeProblem{Cause: "the data folder cannot be written: " + err.Error(), Remedy: repairDisk}
	if disk.IsFull(err) {
		problem.Remedy = makeRoom
	}
	return problem
}

// Memory checks that the machine, and the agent's cgroups, have memory to spare.
func Memory() Check {
	run := func(context.Context, bool) *structs.NodeProblem {
		memory := machine.ReadMemory()
		if memory.Spare() >= 0 {
			return nil
		}
		where := "the machine"
		if memory.OfCgroup {
			where = "the agent's cgroup"
		}
		return &structs.NodeProblem{
			Cause:  fmt.Sprintf("%s is low on memory: it has %s available, and needs %s", where, size(memory.Available), size(memory.Reserve)),
			Remedy: "this passes as tasks end; to avoid it, give them memory requests, lower -max-tasks, or add memory",
		}
	}
	return Check{Part: structs.PartMemory, Every: time.Second, Run: run}
}

// Engine checks that the container engine of a node's driver answers. current returns that driver, which may have no engine.
func Engine(current func() (kind driver.Kind, address string)) Check {
	run := func(ctx context.Context, _ bool) *structs.NodeProblem {
		kind, address := current()
		if address == "" {
			return nil
		}
		if err := kind.PingEngine(ctx, address); err != nil {
			return &structs.NodeProblem{
				Cause:  fmt.Sprintf("the %s driver's engine at %s does not answer", kind.Name, address),
				Remedy: "start that engine again",
				// A task that may have its image ignored is still given to this driver.
				Disables: structs.Images | structs.AnyImage,
			}
		}
		return nil
	}
	return Check{Part: structs.PartDriver, Every: 10 * time.Second, Run: run}
}

// size rounds a number of bytes down to whole KiB or MiB.
func size(bytes int64) string {
	unit := int64(1 << 10)
	if bytes < unit {
		return "nothing"
	}
	if bytes >= 10<<20 {
		unit = 1 << 20
	}
	return structs.FormatAmount(structs.ResourceMemory, bytes/unit*unit)
}
