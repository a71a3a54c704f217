package cgroup

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

// A login's cgroup holds the user's shell, and usually belongs to root. So when a task first has a limit, this process asks
// the user's systemd for a scope of its own, as `systemd-run --user --scope` would. systemd removes that once it is empty.

const scopeTimeout = 10 * time.Second

// leaveLogin moves this process out of a login's group, and returns the parent for its tasks' groups.
func leaveLogin(own string) (parent, error) {
	for _, file := range []string{"memory.max", "memory.high", "cpu.max"} {
		if text, err := os.ReadFile(filepath.Join(own, file)); err == nil && !strings.HasPrefix(string(text), "max") {
			return parent{}, fmt.Errorf("the task would need a cgroup outside the agent's, and so would escape its %s", file)
		}
	}
	dir, err := ownScope()
	if err != nil {
		return parent{}, fmt.Errorf("asking systemd for a cgroup: %w", err)
	}
	return parent{dir: filepath.Join(dir, tasksGroup), unified: true}, nil
}

// ownScope returns the folder of this process's scope. The process itself is one level below, so that the scope can have controllers.
var ownScope = sync.OnceValues(func() (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), scopeTimeout)
	defer cancel()
	group, err := startScope(ctx, fmt.Sprintf("weir-%d.scope", os.Getpid()))
	if err != nil {
		return "", err
	}
	dir := filepath.Join("/sys/fs/cgroup", group)
	leaf := filepath.Join(dir, "supervisor")
	if err := os.Mkdir(leaf, 0o755); err != nil {
		return "", err
	}
	// Tasks that have started meanwhile are in the scope too, and may fork.
	for ctx.Err() == nil {
		members, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		if len(members) == 0 {
			return dir, err
		}
		for member := range strings.FieldsSeq(string(members)) {
			_ = write(leaf, "cgroup.procs", member) // It may have ended. If not, the next round finds it.
		}
	}
	return "", fmt.Errorf("moving to %s: %w", leaf, ctx.Err())
})

// startScope has systemd move this process into a new, delegated scope, and returns the name of its cgroup.
func startScope(ctx context.Context, unit string) (string, error) {
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return dialSystemd(ctx) })
	if err != nil {
		return "", err
	}
	defer conn.Close()
	done := make(chan string, 1)
	_, err = conn.StartTransientUnitContext(ctx, unit, "fail", []systemd.Property{
		systemd.PropDescription("Weir's tasks"),
		systemd.PropPids(uint32(os.Getpid())),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "TasksMax", Value: dbus.MakeVariant(uint64(math.MaxUint64))},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}, done)
	if err != nil {
		return "", err
	}
	select {
	case result := <-done:
		if result != "done" {
			return "", fmt.Errorf("the start of %s ended as %q", unit, result)
		}
	case <-ctx.Done():
		return "", ctx.Err()
	}
	property, err := conn.GetUnitTypePropertyContext(ctx, unit, "Scope", "ControlGroup")
	if err != nil {
		return "", err
	}
	group, _ := property.Value.Value().(string)
	if group == "" {
		return "", fmt.Errorf("%s has no cgroup", unit)
	}
	return group, nil
}

// dialSystemd connects straight to the user's systemd, or to the system's for root. That needs no session bus, and never launches one.
func dialSystemd(ctx context.Context) (*dbus.Conn, error) {
	uid, run := strconv.Itoa(os.Geteuid()), "/run"
	if uid != "0" {
		run += "/user/" + uid
	}
	conn, err := dbus.Dial("unix:path="+run+"/systemd/private", dbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(uid)}); err != nil {
		_ = conn.Close() // The first error says more.
		return nil, err
	}
	return conn, nil
}
