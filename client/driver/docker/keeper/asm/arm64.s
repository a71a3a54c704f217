// The keeper for Linux on arm64. Run `make generate` after a change.

#define NOSPLIT 4

TEXT keeper(SB), NOSPLIT, $0
	// read(0, sp, 1) returns when standard input ends.
	MOVD	$0, R0
	MOVD	RSP, R1
	MOVD	$1, R2
	MOVD	$63, R8
	SVC

	// getppid() is 0 only for a process that was started from outside its PID namespace.
	MOVD	$173, R8
	SVC
	CBNZ	R0, exit

	// kill(-1, SIGKILL)
	MOVD	$-1, R0
	MOVD	$9, R1
	MOVD	$129, R8
	SVC

exit:
	// exit(0)
	MOVD	$0, R0
	MOVD	$93, R8
	SVC
