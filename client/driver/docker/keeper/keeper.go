// Package keeper builds a tiny program that the docker driver mounts into containers. The program waits for the end
// of its standard input, and then kills everything else in the container. That ties a leased task to its supervisor.
// It also serves as the idle process that holds a network for several containers.
//
// It is written in assembly, in asm/, because it must run in any image, even one with no shell, and on an engine whose
// system is not the agent's. For safety it kills only if an engine started it, from outside its PID namespace.
package keeper

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
)

// Path is where a container finds the program.
const Path = "/.weir-keeper"

// Program returns a static Linux executable for an architecture as an engine names it.
func Program(architecture string) ([]byte, error) {
	switch architecture {
	case "x86_64", "amd64":
		return executable(elf.EM_X86_64, amd64)
	case "aarch64", "arm64":
		return executable(elf.EM_AARCH64, arm64)
	}
	return nil, fmt.Errorf("leases and tasks of several containers need an engine on amd64 or arm64, and this one is on %s", architecture)
}

// executable puts an ELF header before the code, with one segment that maps the whole file.
func executable(machine elf.Machine, code string) ([]byte, error) {
	const address, headerBytes, segmentBytes = 0x400000, 64, 56
	size := uint64(headerBytes + segmentBytes + len(code))
	headers, err := binary.Append(nil, binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
			Entry: address + headerBytes + segmentBytes, Phoff: headerBytes, Ehsize: headerBytes, Phentsize: segmentBytes, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Filesz: size, Memsz: size, Align: 1 << 16},
	})
	return append(headers, code...), err
}
