#include "go_asm.h"
#include "textflag.h"

#define SYS_write 64
#define SYS_exit_group 94

// CALL_NEXT makes the call that R9 points at.
#define CALL_NEXT \
	MOVD	call_number(R9), R8; \
	MOVD	(call_args+0)(R9), R0; \
	MOVD	(call_args+8)(R9), R1; \
	MOVD	(call_args+16)(R9), R2; \
	MOVD	(call_args+24)(R9), R3; \
	MOVD	(call_args+32)(R9), R4; \
	MOVD	(call_args+40)(R9), R5; \
	SVC

// The child shares the parent's stack, so it uses only registers.
// func vfork(calls *call, pipe uintptr, failure *syscall.Errno) int
TEXT ·vfork(SB), NOSPLIT, $0-32
	MOVD	calls+0(FP), R9
	MOVD	pipe+8(FP), R10
	MOVD	failure+16(FP), R11
	CALL_NEXT
	CBZ	R0, child
	MOVD	R0, ret+24(FP)
	RET

child:
	ADD	$call__size, R9
	CALL_NEXT
	TBZ	$63, R0, child
	MOVD	call_optional(R9), R1
	CBNZ	R1, child

	NEG	R0, R0
	MOVD	R0, (R11)
	MOVD	R10, R0
	MOVD	R11, R1
	MOVD	$8, R2
	MOVD	$SYS_write, R8
	SVC

exit:
	MOVD	$127, R0
	MOVD	$SYS_exit_group, R8
	SVC
	B	exit
