package docker

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"path/filepath"

	"github.com/moby/moby/api/types/mount"

	"github.com/weirflow/weir/client/driver"
)

// keeperPath is where a container finds the keeper: a program that waits for the end of its standard input,
// and then kills all else in the container. It holds a shared network, and ties a leased task to the supervisor.
//
// It is spelled out in machine code because it must run in any image, even one with no shell, and on an engine whose system
// is not the agent's. It kills only if it has no parent, that is, if an engine started it from outside its process namespace.
const keeperPath = "/.weir-keeper"

var keeperAMD64 = []byte{
	0x31, 0xff, // xor edi, edi
	0x48, 0x89, 0xe6, // mov rsi, rsp
	0xba, 1, 0, 0, 0, // mov edx, 1
	0x31, 0xc0, 0x0f, 0x05, // read(0, sp, 1)
	0xb8, 110, 0, 0, 0, 0x0f, 0x05, // getppid()
	0x85, 0xc0, // test eax, eax
	0x75, 17, // jnz to the exit
	0xbf, 0xff, 0xff, 0xff, 0xff, // mov edi, -1
	0xbe, 9, 0, 0, 0, // mov esi, 9
	0xb8, 62, 0, 0, 0, 0x0f, 0x05, // kill(-1, SIGKILL)
	0x31, 0xff, // xor edi, edi
	0xb8, 60, 0, 0, 0, 0x0f, 0x05, // exit(0)
}

var keeperARM64 = []uint32{
	0xd2800000,             // mov x0, 0
	0x910003e1,             // mov x1, sp
	0xd2800022,             // mov x2, 1
	0xd28007e8, 0xd4000001, // read(0, sp, 1)
	0xd28015a8, 0xd4000001, // getppid()
	0xb50000a0,             // cbnz x0 to the exit
	0x92800000,             // mov x0, -1
	0xd2800121,             // mov x1, 9
	0xd2801028, 0xd4000001, // kill(-1, SIGKILL)
	0xd2800000,             // mov x0, 0
	0xd2800ba8, 0xd4000001, // exit(0)
}

// keeperProgram returns the keeper as a static Linux executable.
func keeperProgram(architecture string) ([]byte, error) {
	var machine elf.Machine
	var code bytes.Buffer
	switch architecture {
	case "x86_64", "amd64":
		machine = elf.EM_X86_64
		code.Write(keeperAMD64)
	case "aarch64", "arm64":
		machine = elf.EM_AARCH64
		if err := binary.Write(&code, binary.LittleEndian, keeperARM64); err != nil {
			return nil, err
		}
	default:
		return nil, fmt.Errorf("leases and tasks of several containers need an engine on amd64 or arm64, and this one is on %s", architecture)
	}
	const address, headerBytes, segmentBytes = 0x400000, 64, 56
	size := uint64(headerBytes + segmentBytes + code.Len())
	program, err := binary.Append(nil, binary.LittleEndian, struct {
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
	return append(program, code.Bytes()...), err
}

// stageKeeper writes the keeper under a name in the sandbox's folder.
func (s *sandbox) stageKeeper(name string) (mount.Mount, error) {
	program, err := keeperProgram(s.engine.architecture)
	if err != nil {
		return mount.Mount{}, err
	}
	bind := driver.Bind{Host: filepath.Join(s.folder, name), Path: keeperPath, ReadOnly: true}
	if err := driver.WriteMounted(bind.Host, string(program), 0o555); err != nil {
		return mount.Mount{}, driver.FileError("preparing the task's files", err)
	}
	return bindMount(bind), nil
}
