package driver

import "golang.org/x/sys/unix"

// reachFlags need no permission to read, and open no device.
const reachFlags = unix.O_PATH | unix.O_CLOEXEC
