package registry

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
)

// The pause program ignores SIGCHLD, which has the kernel collect its orphans, and then sleeps. It is written
// in machine code so that a sandbox needs neither a compiler nor a download to start a pod.
var (
	pauseAMD64 = []byte{
		0x31, 0xc0, // xor eax, eax
		0x50, 0x50, 0x50, 0x6a, 0x01, // push a sigaction whose handler is SIG_IGN
		0x48, 0x89, 0xe6, // mov rsi, rsp
		0x6a, 0x11, 0x5f, // rdi = SIGCHLD
		0x31, 0xd2, // xor edx, edx
		0x6a, 0x08, 0x41, 0x5a, // r10 = the size of a mask
		0xb0, 0x0d, 0x0f, 0x05, // rt_sigaction
		0x6a, 0x22, 0x58, 0x0f, 0x05, // pause
		0xeb, 0xf9, // and again
	}
	pauseARM64 = []uint32{
		0xd2800020, 0xa9bf7fff, 0xa9bf7fe0, // push a sigaction whose handler is SIG_IGN
		0xd2800220, 0x910003e1, 0xd2800002, 0xd2800103, // x0 = SIGCHLD, x1 = sp, x2 = 0, x3 = the size of a mask
		0xd28010c8, 0xd4000001, // rt_sigaction
		0xd2800000, 0xd2800001, 0xd2800002, 0xd2800003, // x0 to x3 = 0
		0xd2800928, 0xd4000001, // ppoll, for nothing and for ever
		0x17fffffa, // and again
	}
)

func pauseProgram(goarch string) ([]byte, error) {
	var code any
	var machine elf.Machine
	switch goarch {
	case "amd64":
		code, machine = pauseAMD64, elf.EM_X86_64
	case "arm64":
		code, machine = pauseARM64, elf.EM_AARCH64
	default:
		return nil, fmt.Errorf("real pods need amd64 or arm64, and this is %s", goarch)
	}
	const address = 0x400000
	headerSize, segmentSize := binary.Size(elf.Header64{}), binary.Size(elf.Prog64{})
	size := uint64(headerSize + segmentSize + binary.Size(code))
	header := elf.Header64{
		Ident: [elf.EI_NIDENT]byte{0x7f, 'E', 'L', 'F', byte(elf.ELFCLASS64), byte(elf.ELFDATA2LSB), byte(elf.EV_CURRENT)},
		Type:  uint16(elf.ET_EXEC), Machine: uint16(machine), Version: uint32(elf.EV_CURRENT),
		Entry: uint64(address + headerSize + segmentSize), Phoff: uint64(headerSize), Ehsize: uint16(headerSize), Phentsize: uint16(segmentSize), Phnum: 1,
	}
	segment := elf.Prog64{Type: uint32(elf.PT_LOAD), Flags: uint32(elf.PF_R | elf.PF_X), Vaddr: address, Paddr: address, Filesz: size, Memsz: size, Align: 1 << 16}
	var program bytes.Buffer
	err := errors.Join(binary.Write(&program, binary.LittleEndian, header), binary.Write(&program, binary.LittleEndian, segment), binary.Write(&program, binary.LittleEndian, code))
	return program.Bytes(), err
}
