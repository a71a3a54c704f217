package cache

import "golang.org/x/sys/unix"

const setLock, awaitLock, testLock = unix.F_OFD_SETLK, unix.F_OFD_SETLKW, unix.F_OFD_GETLK
