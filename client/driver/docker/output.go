package docker

import (
	"bytes"
	"io"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/moby/moby/api/pkg/stdcopy"

	"github.com/weirflow/weir/client/driver"
)

// stream reads through a buffer or a decoder, and closes what lies below that.
type stream struct {
	io.Reader
	io.Closer
}

// output copies what a container prints to the supervisor's pipes.
type output struct {
	stdout, stderr sink
	// until is the time up to which everything has been copied.
	until time.Time
	// cutMidOutput is set if the container was printing when the last stream ended. until may then be off by some lines.
	cutMidOutput bool
}

// After quietTime without output, no more is taken to be on its way from the engine.
const quietTime = time.Second

// headBytes is enough to hold the error that the engine's init prints.
const headBytes = 4096

// sink writes one of the two streams to its pipe.
type sink struct {
	file *os.File
	// head is the start of the stream, and last is the time of the latest write.
	head []byte
	last time.Time
	// midLine is set if the latest write left a line unfinished.
	midLine bool
	// logged is an upper bound on the room that the current stream's writes take in the engine's log.
	logged int
}

func newOutput(stdio driver.Stdio) (*output, error) {
	stdout, stderr, err := stdio.Duplicate()
	return &output{stdout: sink{file: stdout}, stderr: sink{file: stderr}, until: time.Now()}, err
}

// Write never fails, because a container must not be held up when nobody reads.
func (s *sink) Write(data []byte) (int, error) {
	s.head, s.last = append(s.head, data[:min(len(data), headBytes-len(s.head))]...), time.Now()
	s.midLine = !bytes.HasSuffix(data, []byte("\n"))
	s.logged += logRecordBytes + len(data) + len(data)/100 // the parts of a long line have a larger header
	_, _ = s.file.Write(data)
	return len(data), nil
}

// copy returns when the container has ended or the connection has broken. Only the container's state tells which.
func (o *output) copy(from io.ReadCloser) {
	defer from.Close()
	o.stdout.logged, o.stderr.logged = 0, 0
	_, _ = stdcopy.StdCopy(&o.stdout, &o.stderr, from)
	o.cutMidOutput = o.stdout.midLine || min(time.Since(o.stdout.last), time.Since(o.stderr.last)) < quietTime
	for _, last := range []time.Time{o.stdout.last, o.stderr.last} {
		if last.After(o.until) {
			o.until = last
		}
	}
}

// mayHaveRotated reports whether the engine's log, just copied, is so large that it may have dropped its oldest lines.
func (o *output) mayHaveRotated() bool {
	return o.stdout.logged+o.stderr.logged >= (logFiles-1)*logFileBytes
}

func (o *output) close() {
	_, _ = o.stdout.file.Close(), o.stderr.file.Close()
}

// initError is all that Docker's init, or Podman's, prints when it cannot run the command.
var initError = regexp.MustCompile(`^(?:\[FATAL tini \(\d+\)\] exec .* failed|ERROR \(catatonit:\d+\): failed to exec pid1): ([^:\n]+)\n$`)

// runtimeError is all that runc prints when the arguments and variables are too long even for the init to be run.
var runtimeError = regexp.MustCompile(`^(?:standard_init_linux\.go:\d+: exec user process caused|exec /\S+init): argument list too long\n$`)

// whyNotRun tells from the output why the command could not be run. It returns "" if the command did run.
func (o *output) whyNotRun() string {
	if len(o.stdout.head) == 0 && runtimeError.Match(o.stderr.head) {
		return driver.TooLongReason
	}
	match := initError.FindSubmatch(o.stderr.head)
	if match == nil || len(o.stdout.head) > 0 {
		return ""
	}
	if why := strings.ToLower(string(match[1])); why != "no such file or directory" {
		return why
	}
	return "not found in the image"
}
