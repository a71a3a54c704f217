package process

import (
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Privileges say how a process's differ from those of this one. The zero value changes nothing.
type Privileges struct {
	User *syscall.Credential
	// NoNew keeps setuid programs and the like from giving it more.
	NoNew bool
	// Dropped has a bit for each Linux capability that it can never have.
	Dropped uint64
}

// RestrictError says why a process could not be given its Privileges, and so was not started.
type RestrictError struct{ error }

// Restricts reports whether starting a process with them leaves its mark on the thread, which must then be a disposable one.
func (p Privileges) Restricts() bool { return p.NoNew || p.Dropped != 0 }

// OnDisposableThread runs f on a thread that ends with it. The process must keep its main thread out of reach.
func OnDisposableThread(f func() error) error {
	done := make(chan error, 1)
	go func() {
		runtime.LockOSThread()
		done <- f()
	}()
	return <-done
}

// capabilities are Linux's, in the order of their numbers.
var capabilities = strings.Fields(`
	CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST
	NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE
	SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM
	BLOCK_SUSPEND AUDIT_READ PERFMON BPF CHECKPOINT_RESTORE`)

// DroppedCapabilities reads a security context's lists. What is added is kept from ALL, but not from being dropped by name.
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
