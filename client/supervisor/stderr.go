package supervisor

import (
	"os"

	"golang.org/x/sys/unix"

	"github.com/weirflow/weir/structs/limits"
)

// All supervisors of a node append their standard error to one file. Whichever first finds it too large renames it.

// openStderr opens that file, after it has set a full one aside in place of the one before.
func openStderr(path string) (*os.File, error) {
	if isFull(os.Stat(path)) {
		_ = os.Rename(path, path+".1") // If this fails, the log goes on in the full file.
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
}

func isFull(info os.FileInfo, err error) bool {
	return err == nil && info.Size() > int64(limits.SupervisorLogBytes.Max)
}

// rotatingLog writes to a file that came from openStderr. It replaces a full one under the same descriptor, so a crash's trace follows too.
type rotatingLog struct {
	file *os.File
	path string
}

func (l rotatingLog) Write(line []byte) (int, error) {
	if isFull(l.file.Stat()) {
		if next, err := openStderr(l.path); err == nil {
			_, _ = unix.Dup2(int(next.Fd()), int(l.file.Fd())), next.Close() // After a failure the next line tries again.
		}
	}
	return l.file.Write(line)
}
