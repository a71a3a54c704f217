package process

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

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

// RestrictError says why a process could not be given its Privileges, and so was not started.
type RestrictError struct{ error }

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
