// Package logs keeps what tasks print.
//
// An allocation's log is a folder of files named 0, 1, 2 and so on, of which the last few are kept.
// Each line of a file is "TIME STREAM TEXT": Unix nanoseconds in 19 digits, "out" or "err", and what the task printed.
// An offset into the log is a file's number times limits.LogFileBytes, plus a position in that file.
package logs

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	timeBytes   = 19
	prefixBytes = timeBytes + len(" out ")
	fileBytes   = int64(limits.LogFileBytes)
)

func linePrefix(at structs.Time, stderr bool) []byte {
	stream := "out"
	if stderr {
		stream = "err"
	}
	return fmt.Appendf(nil, "%0*d %s ", timeBytes, at, stream)
}

// parseLine decodes a line that has lost its newline.
func parseLine(line []byte) (structs.LogLine, bool) {
	if len(line) < prefixBytes {
		return structs.LogLine{}, false
	}
	at, err := strconv.ParseInt(string(line[:timeBytes]), 10, 64)
	return structs.LogLine{At: structs.Time(at), Stderr: line[timeBytes+1] == 'e', Text: string(line[prefixBytes:])}, err == nil
}

func filePath(dir string, number int64) string {
	return filepath.Join(dir, strconv.FormatInt(number, 10))
}
