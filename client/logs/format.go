// Package logs keeps what tasks print, on the disk of their node. Start with Writer and Read.
//
// An allocation's log is a folder of files named 0, 1, 2 and so on, of which the last few are kept.
// Each line of a file is "TIME STREAM TEXT": Unix nanoseconds in 19 digits, "out" or "err", and what the task printed.
// A "+" in place of the second space marks a long line that continues in the next line of the same stream.
// An offset into the log is a file's number times limits.LogFileBytes, plus a position in that file.
package logs

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strconv"
	"time"

	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

const (
	timeBytes   = 19
	prefixBytes = timeBytes + len(" out ")
	fileBytes   = int64(limits.LogFileBytes)
	partialMark = '+'
)

func linePrefix(at structs.Time, stderr bool) []byte {
	stream := "out"
	if stderr {
		stream = "err"
	}
	return fmt.Appendf(nil, "%0*d %s ", timeBytes, at, stream)
}

// parseLine decodes a line with its newline.
func parseLine(line []byte) (msg.LogLine, bool) {
	line, whole := bytes.CutSuffix(line, []byte("\n"))
	if !whole || len(line) < prefixBytes {
		return msg.LogLine{}, false
	}
	at, err := strconv.ParseUint(string(line[:timeBytes]), 10, 63)
	stream, separator := string(line[timeBytes:prefixBytes-1]), line[prefixBytes-1]
	parsed := msg.LogLine{At: structs.Time(at), Stderr: stream == " err", Text: string(line[prefixBytes:]), Partial: separator == partialMark}
	return parsed, err == nil && (parsed.Stderr || stream == " out") && (parsed.Partial || separator == ' ')
}

// parsePage decodes lines of the file at path. A log is never synced, so a loss of power may leave any of it damaged.
// Each run of damaged lines becomes one line that says so, since an error would hide all the rest.
func parsePage(page []byte, path string) (lines []msg.LogLine) {
	previousOK := true
	for text := range bytes.Lines(page) {
		line, ok := parseLine(text)
		if ok {
			lines = append(lines, line)
		} else if previousOK {
			notice := msg.LogLine{At: structs.TimeOf(time.Now()), Stderr: true, Text: "weir: lines are missing here, as the node's file " + path + " is damaged"}
			if len(lines) > 0 {
				notice.At = lines[len(lines)-1].At
			}
			lines = append(lines, notice)
		}
		previousOK = ok
	}
	return lines
}

func filePath(dir string, number int64) string {
	return filepath.Join(dir, strconv.FormatInt(number, 10))
}
