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

// stream is a container's standard output and error, as the engine interleaves them.
type stream struct {
	io.Reader
	io.Closer
}

// output takes what a container prints to the supervisor's pipes.
type output struct {
	stdout, stderr sink
	// until is the time up to which all has been copied.
	until time.Time
	// busy is set if the last stream ended amid output, so that until may be off by some lines.
	busy bool
}

// quietTime without output means that none is on its way from the engine.
const quietTime = time.Second

// headBytes is enough for the complaint of the engine's init.
const headBytes = 4096

type sink struct {
	file *os.File
	// head is the start of all that was written, and last is when the latest was.
	head []byte
	last time.Time
	// midLine is set if the latest write left a line unfinished.
	midLine bool
	// logged is the most room that the writes take in the engine's log, if they come from there.
	logged int
}

func newOutput(stdio driver.Stdio) (*output, error) {
	stdout, stderr, err := stdio.Duplicate()
	return &output{stdout: sink{file: stdout}, stderr: sink{file: stderr}, until: time.Now()}, err
}

// Write never fails: a container must not be held up because nobody reads.
func (s *sink) Write(data []byte) (int, error) {
	s.head, s.last = append(s.head, data[:min(len(data), headBytes-len(s.head))]...), time.Now()
	s.midLine = !bytes.HasSuffix(data, []byte("\n"))
	s.logged += logRecordBytes + len(data) + len(data)/100 // the parts of a long line have a larger header
	_, _ = s.file.Write(data)
	return len(data), nil
}

// copy returns when the container has ended or the engine has broken off. Only the container's state tells which.
func (o *output) copy(from io.ReadCloser) {
	defer from.Close()
	o.stdout.logged, o.stderr.logged = 0, 0
	_, _ = stdcopy.StdCopy(&o.stdout, &o.stderr, from)
	o.busy = o.stdout.midLine || min(time.Since(o.stdout.last), time.Since(o.stderr.last)) < quietTime
	for _, last := range []time.Time{o.stdout.last, o.stderr.last} {
		if last.After(o.until) {
			o.until = last
		}
	}
}

// mayHaveRotated reports whether the engine's log, which was the last stream, may have dropped its oldest lines.
func (o *output) mayHaveRotated() bool {
	return o.stdout.logged+o.stderr.logged >= (logFiles-1)*logFileBytes
}

func (o *output) close() {
	_, _ = o.stdout.file.Close(), o.stderr.file.Close() // pipes have nothing to flush
}

// initComplaint is all that Docker's init, or Podman's, prints when it cannot run the command.
var initComplaint = regexp.MustCompile(`^(?:\[FATAL tini \(\d+\)\] exec .* failed|ERROR \(catatonit:\d+\): failed to exec pid1): ([^:\n]+)\n$`)

// runtimeComplaint is all that runc prints when the arguments and variables are too long even for the init to be run.
var runtimeComplaint = regexp.MustCompile(`^(?:standard_init_linux\.go:\d+: exec user process caused|exec /\S+init): argument list too long\n$`)

// notRun returns why the command could not be run, or nothing if it was.
func (o *output) notRun() string {
	if len(o.stdout.head) == 0 && runtimeComplaint.Match(o.stderr.head) {
		return driver.TooLongReason
	}
	match := initComplaint.FindSubmatch(o.stderr.head)
	if match == nil || len(o.stdout.head) > 0 {
		return ""
	}
	if why := strings.ToLower(string(match[1])); why != "no such file or directory" {
		return why
	}
	return "not found in the image"
}
