package supervisor

import (
	"context"
	"fmt"
	"math"
	"os"
	"sync"
	"syscall"

	"github.com/gofrs/flock"

	"github.com/weirflow/weir/client/driver/registry"
	"github.com/weirflow/weir/client/internal/datadir"
	"github.com/weirflow/weir/client/supervisor/ledger"
	"github.com/weirflow/weir/client/supervisor/proto"
	"github.com/weirflow/weir/structs/msg"
)

// Connect attaches to the supervisor that is to take a node's new tasks, after starting one if none of this binary runs.
// Any other is retired first, and is left for that one to follow.
func Connect(options Options) (conn *Conn, err error) {
	options.build, err = ownBuild()
	if err != nil {
		return nil, fmt.Errorf("looking at the agent's own binary: %w", err)
	}
	options.build += " " + options.Version
	// A supervisor that a killed agent had only just started may get in the way once.
	conn, err = connect(options)
	if isRefusal(err) {
		return connect(options)
	}
	return conn, err
}

// ownBuild tells the running program from any other, even of the same version. No two files that are in use have the same.
var ownBuild = sync.OnceValues(func() (string, error) {
	binary, err := ownBinary()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(binary)
	if err != nil {
		return "", err
	}
	return fmt.Sprint(info.Sys().(*syscall.Stat_t).Ino, info.Size(), info.ModTime().UnixNano()), nil
})

func connect(options Options) (*Conn, error) {
	slots := datadir.Slots(options.Dir)
	own, err := chooseSlot(slots, options.build)
	if err != nil {
		return nil, err
	}
	var predecessors []int
	for _, dir := range slots {
		if dir == own || isUnused(dir) {
			continue
		}
		// One that has gone is started again, to deal with what it left and to report the results in its journal.
		retiring := options
		retiring.slot, retiring.retire, retiring.Retention = dir.Number, true, keepAllLogs
		held, err := attachOrStart(retiring, retirement())
		if err != nil {
			return nil, err
		}
		// Without an agent, it might exit before its successor has attached.
		defer held.Close()
		predecessors = append(predecessors, dir.Number)
	}
	options.slot, options.predecessors = own.Number, predecessors
	return attachOrStart(options, options.hello())
}

// chooseSlot returns that of the supervisor which takes new tasks, if it is of this build, and else the first that has none.
func chooseSlot(slots []datadir.Slot, build string) (datadir.Slot, error) {
	var vacant []datadir.Slot
	for _, dir := range slots {
		switch status, err := probe(dir); {
		case isRefusal(err):
			return dir, err
		case err != nil:
			vacant = append(vacant, dir)
		case status.Build == build && !status.Retiring:
			return dir, nil
		}
	}
	return append(vacant, datadir.Slot{Root: slots[0].Root, Number: len(slots)})[0], nil
}

// probe asks for a log that does not exist, since any other hello would make the caller the supervisor's agent.
func probe(dir datadir.Slot) (proto.Status, error) {
	ctx, cancel := context.WithTimeout(context.Background(), helloPatience)
	defer cancel()
	answer, err := askOnce(ctx, dir, &proto.Hello{Logs: &msg.LogsRequest{}})
	if err != nil {
		return proto.Status{}, err
	}
	return answer.Status, nil
}

// isUnused reports whether a slot has no supervisor, and a journal with nothing in it.
func isUnused(dir datadir.Slot) bool {
	lock := flock.New(dir.Lock())
	defer lock.Close()
	if locked, err := lock.TryLock(); err != nil || !locked {
		return false
	}
	return ledger.IsEmpty(dir.Journal())
}

// keepAllLogs is the retention of a retiring supervisor, which would take the logs of its successor's tasks for finished ones.
var keepAllLogs = proto.Retention{Age: math.MaxInt64, Count: math.MaxInt, Bytes: math.MaxInt64}

// retirement is the hello to a running supervisor that gets no more tasks. It asks for the one driver that is never refused.
func retirement() *proto.Hello {
	return &proto.Hello{Retire: true, Drivers: []string{registry.AlwaysWorks}, Retention: keepAllLogs}
}

// attachOrStart greets the supervisor of the options' slot, or starts one if none runs.
func attachOrStart(options Options, greeting *proto.Hello) (*Conn, error) {
	// Any other error means that there is none, or that it was on its way out.
	if conn, err := attachTo(options.folder(), greeting); err == nil || isRefusal(err) {
		return conn, err
	}
	if err := killAbandoned(options.folder()); err != nil {
		return nil, err
	}
	chosen := len(options.Drivers) > 0
	namespace := registry.UserNamespace(options.Drivers)
	if namespace == nil {
		return spawn(options, nil)
	}
	// A user namespace is worth its side effects only if exec works in it.
	insisting := options
	insisting.needsExec = true
	conn, err := spawn(insisting, namespace)
	if err == nil || (isRefusal(err) && chosen) {
		return conn, err
	}
	return spawn(options, nil)
}
