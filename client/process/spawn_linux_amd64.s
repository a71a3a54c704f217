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

// FOLLOW makes the calls after the one that R12 points at. If one fails, it fills in the failure at BX, writes that to the pipe in R13, and exits.
#define FOLLOW \
next: \
	ADDQ	$call__size, R12; \
	CALL_NEXT; \
	TESTQ	AX, AX; \
	JGE	next; \
	CMPQ	call_optional(R12), $0; \
	JNE	next; \
	NEGQ	AX; \
	MOVQ	AX, failure_errno(BX); \
	MOVQ	call_number(R12), AX; \
	MOVQ	AX, failure_call(BX); \
	MOVQ	R13, DI; \
	MOVQ	BX, SI; \
	MOVQ	$failure__size, DX; \
	MOVQ	$SYS_write, AX; \
	SYSCALL; \
exit: \
	MOVQ	$127, DI; \
	MOVQ	$SYS_exit_group, AX; \
	SYSCALL; \
	JMP	exit

// The child shares the parent's stack, so it uses only registers. It may be slow to exec, which must not hold up the garbage collector.
// func vfork(calls *call, pipe uintptr, failed *failure) int
TEXT ·vfork(SB), NOSPLIT, $0-32
	CALL	runtime·entersyscall(SB)
	MOVQ	calls+0(FP), R12
	MOVQ	pipe+8(FP), R13
	MOVQ	failed+16(FP), BX
	CALL_NEXT
	TESTQ	AX, AX
	JEQ	next
	MOVQ	AX, ret+24(FP)
	CALL	runtime·exitsyscall(SB)
	RET
	FOLLOW

// entry is never called here. It is copied to the start of each standalone program.
TEXT entry<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ	$const_headerAddress, AX
	MOVQ	header_calls(AX), R12
	MOVQ	header_pipe(AX), R13
	SUBQ	$call__size, R12
	MOVQ	SP, BX
	FOLLOW

// func entryCode() *[entryBytes]byte
TEXT ·entryCode(SB), NOSPLIT, $0-8
	LEAQ	entry<>(SB), AX
	MOVQ	AX, ret+0(FP)
	RET
