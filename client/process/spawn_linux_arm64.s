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

// FOLLOW makes the calls after the one that R9 points at. If one fails, it fills in the failure at R11, writes that to the pipe in R10, and exits.
#define FOLLOW \
next: \
	ADD	$call__size, R9; \
	CALL_NEXT; \
	TBZ	$63, R0, next; \
	MOVD	call_optional(R9), R1; \
	CBNZ	R1, next; \
	NEG	R0, R0; \
	MOVD	R0, failure_errno(R11); \
	MOVD	R8, failure_call(R11); \
	MOVD	R10, R0; \
	MOVD	R11, R1; \
	MOVD	$failure__size, R2; \
	MOVD	$SYS_write, R8; \
	SVC; \
exit: \
	MOVD	$127, R0; \
	MOVD	$SYS_exit_group, R8; \
	SVC; \
	B	exit

// The child shares the parent's stack, so it uses only registers. It may be slow to exec, which must not hold up the garbage collector.
// func vfork(calls *call, pipe uintptr, failed *failure) int
TEXT ·vfork(SB), NOSPLIT, $0-32
	BL	runtime·entersyscall(SB)
	MOVD	calls+0(FP), R9
	MOVD	pipe+8(FP), R10
	MOVD	failed+16(FP), R11
	CALL_NEXT
	CBZ	R0, next
	MOVD	R0, ret+24(FP)
	BL	runtime·exitsyscall(SB)
	RET
	FOLLOW

// entry is never called here. It is copied to the start of each standalone program.
// The address is built from halves, since the assembler would keep a whole one outside the code.
TEXT entry<>(SB), NOSPLIT|NOFRAME, $0
	MOVZ	$(const_headerAddress&0xffff0000), R0
	MOVK	$(const_headerAddress&0xffff), R0
	MOVD	header_calls(R0), R9
	MOVD	header_pipe(R0), R10
	SUB	$call__size, R9
	MOVD	RSP, R11
	FOLLOW

// func entryCode() *[entryBytes]byte
TEXT ·entryCode(SB), NOSPLIT, $0-8
	MOVD	$entry<>(SB), R0
	MOVD	R0, ret+0(FP)
	RET
