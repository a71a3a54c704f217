package seccomp

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"

	"github.com/elastic/go-seccomp-bpf/arch"
	profiles "github.com/moby/profiles/seccomp"
	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// architectures are those whose programs a machine can run.
var architectures = map[string][]*arch.Info{"amd64": {arch.X86_64, arch.I386}, "arm64": {arch.AARCH64, arch.ARM}}

// These are offsets in the kernel's struct seccomp_data.
const numberAt, architectureAt, argumentsAt = 0, 4, 16

type code = []bpf.Instruction

var (
	allow = bpf.RetConstant{Val: unix.SECCOMP_RET_ALLOW}
	deny  = failWith(uint(unix.EPERM))
	// unknown is for calls that are newer than the profile. As under runc, a C library then falls back on older ones.
	unknown = failWith(uint(unix.ENOSYS))
)

func failWith(errno uint) bpf.RetConstant {
	return bpf.RetConstant{Val: unix.SECCOMP_RET_ERRNO | uint32(errno)}
}

// Compile returns the filter for a container with these capabilities, named as in CAP_CHOWN. Some of them allow more calls.
// The ignored calls succeed without doing anything.
func Compile(capabilities, ignored []string) ([]bpf.RawInstruction, error) {
	profile, err := profiles.GetDefaultProfile(&specs.Spec{Process: &specs.Process{Capabilities: &specs.LinuxCapabilities{Bounding: capabilities}}})
	if err != nil {
		return nil, err
	}
	rules := map[string]code{}
	for _, name := range ignored {
		rules[name] = code{failWith(0)}
	}
	for _, rule := range profile.Syscalls {
		compiled, err := compileRule(rule)
		if err != nil {
			return nil, err
		}
		for _, name := range rule.Names {
			rules[name] = append(rules[name], compiled...)
		}
	}
	program := code{load(architectureAt)}
	for _, one := range architectures[runtime.GOARCH] {
		program = append(program, when(bpf.JumpEqual, uint32(one.ID), append(code{load(numberAt)}, search(spansOf(one, rules))...))...)
	}
	return bpf.Assemble(append(program, deny))
}

func load(offset uint32) bpf.Instruction { return bpf.LoadAbsolute{Off: offset, Size: 4} }

// when runs the body if the loaded value passes a test, and otherwise skips it.
func when(test bpf.JumpTest, value uint32, body code) code {
	if len(body) <= math.MaxUint8 {
		return append(code{bpf.JumpIf{Cond: test, Val: value, SkipFalse: uint8(len(body))}}, body...)
	}
	return append(code{bpf.JumpIf{Cond: test, Val: value, SkipTrue: 1}, bpf.Jump{Skip: uint32(len(body))}}, body...)
}

// compileRule returns code that gives the rule's verdict if the arguments match, and otherwise runs on.
func compileRule(rule specs.LinuxSyscall) (code, error) {
	var body code
	switch {
	case rule.Action == specs.ActAllow:
		body = code{allow}
	case rule.Action == specs.ActErrno && rule.ErrnoRet != nil:
		body = code{failWith(*rule.ErrnoRet)}
	default:
		return nil, fmt.Errorf("the seccomp action %s is not supported", rule.Action)
	}
	for _, argument := range rule.Args {
		low := argumentsAt + 8*uint32(argument.Index)
		test, compares := map[specs.LinuxSeccompOperator]bpf.JumpTest{specs.OpEqualTo: bpf.JumpEqual, specs.OpLessThan: bpf.JumpLessThan}[argument.Op]
		fits := argument.Value <= math.MaxUint32
		switch {
		case fits && compares:
			body = append(code{load(low)}, when(test, uint32(argument.Value), body)...)
			body = append(code{load(low + 4)}, when(bpf.JumpEqual, 0, body)...)
		case fits && argument.Op == specs.OpMaskedEqual && argument.ValueTwo == 0:
			body = append(code{load(low)}, when(bpf.JumpBitsNotSet, uint32(argument.Value), body)...)
		default:
			return nil, fmt.Errorf("the seccomp test %+v is not supported", argument)
		}
	}
	return body, nil
}

// span is the code for the numbers from first up to the next span's.
type span struct {
	first uint32
	code  code
}

// spansOf covers every number, and joins the neighbours that have the same code.
func spansOf(architecture *arch.Info, rules map[string]code) []span {
	spans := []span{{0, code{unknown}}}
	add := func(first int, body code) {
		if last := len(spans) - 1; spans[last].first == uint32(first) {
			spans = spans[:last]
		}
		if len(spans) == 0 || !slices.Equal(spans[len(spans)-1].code, body) {
			spans = append(spans, span{uint32(first), body})
		}
	}
	for _, number := range slices.Sorted(maps.Keys(architecture.SyscallNumbers)) {
		body := append(slices.Clip(rules[architecture.SyscallNumbers[number]]), deny)
		if _, isVerdict := body[0].(bpf.RetConstant); isVerdict {
			body = body[:1]
		}
		add(number, body)
		add(number+1, code{unknown})
	}
	return spans
}

// search finds the loaded number's span by halving.
func search(spans []span) code {
	if len(spans) == 1 {
		return spans[0].code
	}
	middle := len(spans) / 2
	return append(when(bpf.JumpLessThan, spans[middle].first, search(spans[:middle])), search(spans[middle:])...)
}
