// Package vm boots Debian, with its own kernel and systemd, in QEMU, and runs commands there as root. Start with Boot.
//
// The machine is emulated in software, so it needs no KVM. It has no network device, and forgets what it writes.
package vm
