// The keeper for Linux on amd64. Run `make generate` after a change.

#define NOSPLIT 4

TEXT keeper(SB), NOSPLIT, $0
	// read(0, sp, 1) returns when standard input ends.
	XORL	DI, DI
	MOVQ	SP, SI
	MOVL	$1, DX
	XORL	AX, AX
	SYSCALL

	// getppid() is 0 only for a process that was started from outside its PID namespace.
	MOVL	$110, AX
	SYSCALL
	TESTL	AX, AX
	JNE	exit

	// kill(-1, SIGKILL)
	MOVL	$-1, DI
	MOVL	$9, SI
	MOVL	$62, AX
	SYSCALL

exit:
	// exit(0)
	XORL	DI, DI
	MOVL	$60, AX
	SYSCALL
