package logs

import (
	"bytes"
	"cmp"
	"errors"
	"io/fs"
	"os"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/weirflow/weir/internal/disk"
	"github.com/weirflow/weir/structs"
	"github.com/weirflow/weir/structs/limits"
	"github.com/weirflow/weir/structs/msg"
)

// flushBytes bounds the lines that are gathered for one write.
const flushBytes = 64 << 10

// Writer writes one log. It creates nothing until there is a line to keep.
// Lines that the disk refuses are dropped, so that a full disk never blocks a task; Close reports the first such error.
// Once the disk has been full, all later lines are dropped too. The log is then cut short, and has no hole that nobody would notice.
type Writer struct {
	dir     string
	changed func(error)

	mu       sync.Mutex
	pending  []byte // lines not yet in the file
	file     *os.File
	number   int64 // of the current file
	size     int64 // of the current file
	firstErr error
	sources  []*Source
}

// NewWriter returns a writer of the log in dir. It calls changed whenever readers have more to see, or with the error if lines were dropped.
func NewWriter(dir string, changed func(error)) *Writer {
	return &Writer{dir: dir, changed: changed}
}

// Source is one container's output in a log. It writes only whole lines, so they never mix with another container's.
type Source struct {
	w       *Writer
	label   string
	partial [2][]byte // the unfinished line of standard output, and that of standard error
	// shown is what readers see of each unfinished line. It is zero until ShowUnfinished is called for that line.
	shown [2]msg.LogLine
}

// Source returns a source whose lines start with label.
func (w *Writer) Source(label string) *Source {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := &Source{w: w, label: label}
	w.sources = append(w.sources, s)
	return s
}

// streamOf is a stream's index in the arrays of a Source.
func streamOf(stderr bool) int {
	if stderr {
		return 1
	}
	return 0
}

func (s *Source) prefix(stderr bool) []byte {
	return append(linePrefix(structs.TimeOf(time.Now()), stderr), s.label...)
}

// Add takes the next bytes of the container's standard output or error.
func (s *Source) Add(stderr bool, data []byte) {
	w := s.w
	w.mu.Lock()
	defer w.mu.Unlock()
	stream := streamOf(stderr)
	partial := &s.partial[stream]
	if len(*partial) > 0 {
		data = append(*partial, data...)
	}
	prefix := s.prefix(stderr)
	for {
		line, rest, ok := cutLine(data)
		if !ok {
			break
		}
		// The pieces of a long line are marked for joining, unless each begins with a label.
		prefix[prefixBytes-1] = ' '
		if isSplit := len(line)+len(rest) == len(data); isSplit && s.label == "" {
			prefix[prefixBytes-1] = partialMark
		}
		w.addLine(prefix, line)
		data, s.shown[stream] = rest, msg.LogLine{}
	}
	*partial = append((*partial)[:0], data...)
	w.flush()
}

// cutLine cuts at the first newline, or else at the last boundary between characters within the limit.
func cutLine(data []byte) (line, rest []byte, ok bool) {
	const maxBytes = limits.LogLineBytes
	if end := bytes.IndexByte(data[:min(len(data), maxBytes+1)], '\n'); end >= 0 {
		return data[:end], data[end+1:], true
	}
	if len(data) <= maxBytes {
		return nil, data, false
	}
	for end := maxBytes; end > maxBytes-utf8.UTFMax; end-- {
		if utf8.RuneStart(data[end]) {
			return data[:end], data[end:], true
		}
	}
	return data[:maxBytes], data[maxBytes:], true
}

func (w *Writer) addLine(prefix, text []byte) {
	// A file stays below fileBytes, so that the offset of its end is not that of the next file's start.
	if w.size+int64(len(w.pending)+len(prefix)+len(text)+1) >= fileBytes {
		w.flush()
		w.rotate()
	}
	w.pending = append(append(append(w.pending, prefix...), text...), '\n')
	if len(w.pending) >= flushBytes {
		w.flush()
	}
}

func (w *Writer) flush() {
	if len(w.pending) == 0 {
		return
	}
	err := w.firstErr
	if !disk.IsFull(err) {
		err = w.write(w.pending)
	}
	w.recordError(err)
	w.pending = w.pending[:0]
	w.changed(err)
}

// write appends whole lines to the current file, or nothing.
func (w *Writer) write(lines []byte) (err error) {
	if w.file == nil {
		if err := os.Mkdir(w.dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		if w.file, err = os.OpenFile(filePath(w.dir, w.number), os.O_WRONLY|os.O_CREATE, 0o600); err != nil {
			return err
		}
	}
	if _, err := w.file.WriteAt(lines, w.size); err != nil {
		return errors.Join(err, w.file.Truncate(w.size))
	}
	w.size += int64(len(lines))
	return nil
}

func (w *Writer) rotate() {
	w.closeFile()
	w.number, w.size = w.number+1, 0
	if oldest := w.number - limits.LogFiles; oldest >= 0 {
		w.recordError(os.Remove(filePath(w.dir, oldest)))
	}
}

func (w *Writer) closeFile() {
	if w.file != nil {
		w.recordError(w.file.Close())
		w.file = nil
	}
}

func (w *Writer) recordError(err error) { w.firstErr = cmp.Or(w.firstErr, err) }

// End writes any last lines that have no newline.
func (s *Source) End() {
	s.w.mu.Lock()
	defer s.w.mu.Unlock()
	for stream, line := range s.partial {
		if len(line) > 0 {
			s.w.addLine(s.prefix(stream == 1), line)
		}
	}
	s.partial, s.shown = [2][]byte{}, [2]msg.LogLine{}
	s.w.flush()
}

// Close closes the log, once its sources have ended.
func (w *Writer) Close() error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.closeFile()
	return w.firstErr
}
