#include "go_asm.h"
#include "textflag.h"

#define SYS_write 1
#define SYS_exit_group 231

// CALL_NEXT makes the call that R12 points at.
#define CALL_NEXT \
	MOVQ	call_number(R12), AX; \
	MOVQ	(call_args+0)(R12), DI; \
	MOVQ	(call_args+8)(R12), SI; \
	MOVQ	(call_args+16)(R12), DX; \
	MOVQ	(call_args+24)(R12), R10; \
	MOVQ	(call_args+32)(R12), R8; \
	MOVQ	(call_args+40)(R12), R9; \
	SYSCALL

// The child shares the parent's stack, so it uses only registers.
// func vfork(calls *call, pipe uintptr, failure *syscall.Errno) int
TEXT ·vfork(SB), NOSPLIT, $0-32
	MOVQ	calls+0(FP), R12
	MOVQ	pipe+8(FP), R13
	MOVQ	failure+16(FP), BX
	CALL_NEXT
	TESTQ	AX, AX
	JEQ	child
	MOVQ	AX, ret+24(FP)
	RET

child:
	ADDQ	$call__size, R12
	CALL_NEXT
	TESTQ	AX, AX
	JGE	child
	CMPQ	call_optional(R12), $0
	JNE	child

	NEGQ	AX
	MOVQ	AX, (BX)
	MOVQ	R13, DI
	MOVQ	BX, SI
	MOVQ	$8, DX
	MOVQ	$SYS_write, AX
	SYSCALL

exit:
	MOVQ	$127, DI
	MOVQ	$SYS_exit_group, AX
	SYSCALL
	JMP	exit
