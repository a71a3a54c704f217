package skew

import (
	"os"
	"syscall"
)

func init() {
	name := os.Getenv("TEST_CLOCK_FILE")
	if name == "" {
		return
	}
	file, err := os.Open(name)
	if err != nil {
		panic(err)
	}
	defer file.Close()
	seconds, err := syscall.Mmap(int(file.Fd()), 0, 8, syscall.PROT_READ, syscall.MAP_SHARED)
	if err != nil {
		panic(err)
	}
	install(&seconds[0])
}

// install has the runtime add the 64-bit number at seconds to each reading of the time of day.
func install(seconds *byte)
