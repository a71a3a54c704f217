package process

import (
	"fmt"
	"math"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/net/bpf"

	"github.com/weirflow/weir/client/internal/panics"
)

// Privileges says how a new process's privileges differ from this one's. The zero value changes nothing.
type Privileges struct {
	User *syscall.Credential
	// NoNew keeps setuid programs and the like from giving it more privileges.
	NoNew bool
	// Dropped has a bit for each Linux capability that it must never have.
	Dropped uint64
}

// Confinement is what a container's process is denied, besides what its namespaces hide. Its Privileges.User counts inside UserNamespace.
type Confinement struct {
	// UserNamespace is one that this process's user owns, or nil to stay in this process's.
	UserNamespace *os.File
	// Capabilities has a bit for each one that it may ever have.
	Capabilities uint64
	// Filter is a seccomp program, or empty for none.
	Filter []bpf.RawInstruction
}

// RestrictError says why a process could not be given its Privileges or its Confinement, and so was not started.
type RestrictError struct{ error }

func (e *RestrictError) Unwrap() error { return e.error }

// Restricts reports whether starting a process with them restricts the calling thread for good. Use OnDisposableThread if so.
func (p Privileges) Restricts() bool { return p.NoNew || p.Dropped != 0 }

// OnDisposableThread runs f on a thread that ends with it. The main goroutine must be locked to the main thread, which cannot end.
func OnDisposableThread(f func() (*Tree, error)) (tree *Tree, err error) {
	var done sync.WaitGroup
	done.Go(func() {
		runtime.LockOSThread()
		defer panics.Recover(&err)
		tree, err = f()
	})
	done.Wait()
	return tree, err
}

// capabilities are the names of Linux's capabilities, in the order of their numbers.
var capabilities = strings.Fields(`
	CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST
	NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE
	SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM
	BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)

// DroppedCapabilities turns a security context's lists into Privileges.Dropped.
// Adding a capability exempts it from dropping ALL, but not from being dropped by name.
func DroppedCapabilities(drop, add []string) (uint64, error) {
	dropped, all, err := capabilityBits(drop)
	if err != nil {
		return 0, err
	}
	added, _, err := capabilityBits(add)
	if all {
		dropped |= math.MaxUint64 &^ added
	}
	return dropped, err
}

// DefaultCapabilities are those that a container has unless it asks otherwise, as under Docker.
var DefaultCapabilities = strings.Fields(`
	AUDIT_WRITE CHOWN DAC_OVERRIDE FOWNER FSETID KILL MKNOD NET_BIND_SERVICE NET_RAW SETFCAP SETGID SETPCAP SETUID SYS_CHROOT`)

// ContainerCapabilities turns a security context's lists into Confinement.Capabilities.
func ContainerCapabilities(drop, add []string) (uint64, error) {
	dropped, err := DroppedCapabilities(drop, add)
	kept, all, _ := capabilityBits(slices.Concat(DefaultCapabilities, add))
	if all {
		kept = math.MaxUint64
	}
	return kept &^ dropped, err
}

// CapabilityNames lists a set's capabilities by their full names, such as CAP_CHOWN.
func CapabilityNames(set uint64) (names []string) {
	for number, name := range capabilities {
		if set&(1<<number) != 0 {
			names = append(names, "CAP_"+name)
		}
	}
	return names
}

func capabilityBits(names []string) (bits uint64, all bool, err error) {
	for _, name := range names {
		plain := strings.TrimPrefix(strings.ToUpper(name), "CAP_")
		switch number := slices.Index(capabilities, plain); {
		case plain == "ALL":
			all = true
		case number < 0:
			return 0, false, fmt.Errorf("there is no capability %q", name)
		default:
			bits |= 1 << number
		}
	}
	return bits, all, nil
}
