#include "textflag.h"

GLOBL offset<>(SB), NOPTR, $8
GLOBL kernel<>(SB), NOPTR, $8

// func install(seconds *byte)
TEXT ·install(SB), NOSPLIT, $0-8
	MOVQ seconds+0(FP), AX
	MOVQ AX, offset<>(SB)
	MOVQ runtime·vdsoClockgettimeSym(SB), AX
	MOVQ AX, kernel<>(SB)
	LEAQ clockGettime<>(SB), AX
	MOVQ AX, runtime·vdsoClockgettimeSym(SB)
	RET

// clockGettime is called as a C function, with the clock in DI and the timespec in SI. The clock 0 is CLOCK_REALTIME.
TEXT clockGettime<>(SB), NOSPLIT|NOFRAME, $0
	MOVQ  kernel<>(SB), AX
	TESTL DI, DI
	JEQ   realtime
	JMP   AX

realtime:
	PUSHQ SI
	CALL  AX
	POPQ  SI
	MOVQ  offset<>(SB), DX
	MOVQ  (DX), DX
	ADDQ  DX, (SI)
	RET
