// Package seccomp compiles Docker's default seccomp profile for this machine. It needs Linux on amd64 or arm64.
//
// The profile and the numbers of the system calls come from libraries. The compiler does not: the one that needs no C covers only
// one architecture and tests the calls one by one, and the kernel then takes longer to load the filter than a short task runs.
package seccomp
