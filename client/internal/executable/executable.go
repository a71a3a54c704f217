// Package executable wraps machine code in the smallest file that Linux will run.
package executable

import (
	"debug/elf"
	"encoding/binary"
	"fmt"
)

const (
	fileAddress               = 0x400000
	headerBytes, segmentBytes = 64, 56
	// Address is where the content lies in the process, and where it starts to run.
	Address = fileAddress + headerBytes + segmentBytes
)

// New puts an ELF header before the content, with one read-only segment that maps the whole file.
// The architecture is named as by Go or by uname.
func New(architecture string, content []byte) ([]byte, error) {
	machine, known := machines[architecture]
	if !known {
		return nil, fmt.Errorf("the architecture is %s, not amd64 or arm64", architecture)
	}
	size := uint64(headerBytes + segmentBytes + len(content))
	headers, err := binary.Append(make([]byte, 0, size), binary.LittleEndian, struct {
		elf.Header64
		elf.Prog64
	}{
		elf.Header64{
			Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
			Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
			Entry: Address, Phoff: headerBytes, Ehsize: headerBytes, Phentsize: segmentBytes, Phnum: 1,
		},
		elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: fileAddress, Filesz: size, Memsz: size, Align: 1 << 16},
	})
	return append(headers, content...), err
}

var machines = map[string]elf.Machine{"amd64": elf.EM_X86_64, "x86_64": elf.EM_X86_64, "arm64": elf.EM_AARCH64, "aarch64": elf.EM_AARCH64}
