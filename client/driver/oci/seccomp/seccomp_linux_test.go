package seccomp

import (
	"encoding/binary"
	"runtime"
	"slices"
	"testing"

	profiles "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// verdict reads the profile as its specification says, for a call whose arguments all have one value.
func verdict(t *testing.T, profile *specs.LinuxSeccomp, name string, value uint64) uint32 {
	for _, rule := range profile.Syscalls {
		fails := func(test specs.LinuxSeccompArg) bool {
			passes, known := map[specs.LinuxSeccompOperator]bool{
				specs.OpEqualTo: value == test.Value, specs.OpLessThan: value < test.Value, specs.OpMaskedEqual: value&test.Value == test.ValueTwo,
			}[test.Op]
			if !known {
				t.Fatalf("unknown test %+v", test)
			}
			return !passes
		}
		if !slices.Contains(rule.Names, name) || slices.ContainsFunc(rule.Args, fails) {
			continue
		}
		if rule.Action == specs.ActAllow {
			return unix.SECCOMP_RET_ALLOW
		}
		return unix.SECCOMP_RET_ERRNO | uint32(*rule.ErrnoRet)
	}
	if name == "" {
		return unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS)
	}
	return unix.SECCOMP_RET_ERRNO | uint32(*profile.DefaultErrnoRet)
}

func TestFilterAgreesWithTheProfileOnEveryCall(t *testing.T) {
	for _, capabilities := range [][]string{nil, {"CAP_SYS_CHROOT", "CAP_SYS_ADMIN", "CAP_SYS_PTRACE"}} {
		raw, err := Compile(capabilities, nil)
		if err != nil {
			t.Fatal(err)
		}
		program, _ := bpf.Disassemble(raw)
		machine, err := bpf.NewVM(program)
		if err != nil {
			t.Fatal(err)
		}
		run := func(architecture uint32, number int, value uint64) uint32 {
			// This machine loads big-endian words, where the kernel's loads native ones.
			words := append([]uint32{uint32(number), architecture, 0, 0}, slices.Repeat([]uint32{uint32(value), uint32(value >> 32)}, 6)...)
			data, _ := binary.Append(nil, binary.BigEndian, words)
			result, err := machine.Run(data)
			if err != nil {
				t.Fatal(err)
			}
			return uint32(result)
		}
		profile, _ := profiles.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{Bounding: capabilities}}})
		for _, architecture := range architectures[runtime.GOARCH] {
			for number := range 600 {
				name := architecture.SyscallNumbers[number]
				for _, value := range []uint64{0, 8, unix.AF_INET, unix.AF_ALG, unix.AF_VSOCK, 1<<32 | unix.AF_VSOCK, unix.CLONE_NEWUSER, 0xffffffff} {
					if got, want := run(uint32(architecture.ID), number, value), verdict(t, profile, name, value); got != want {
						t.Fatalf("%s %d %q with %#x: got %#x, want %#x", architecture.Name, number, name, value, got, want)
					}
				}
			}
			if got := run(uint32(architecture.ID), 1<<30, 0); got != unknown.Val {
				t.Errorf("%s: an x32 call gets %#x", architecture.Name, got)
			}
		}
		if got := run(0, 0, 0); got != deny.Val {
			t.Errorf("an unknown architecture gets %#x", got)
		}
		t.Log(len(raw), "instructions")
	}
}
