package task

import (
	"bytes"
	"errors"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/weirflow/weir/client/internal/redact"
	"github.com/weirflow/weir/client/logs"
	"github.com/weirflow/weir/structs/limits"
)

const (
	readBytes = 32 << 10
	// pipeBytes is the most that an unprivileged task can make a pipe hold.
	pipeBytes = 1 << 20
	// unfinishedDelay is how long a line has to lack its newline before it is shown, and the least time between two showings.
	unfinishedDelay = 500 * time.Millisecond
)

var readBuffers = sync.Pool{New: func() any { return new([readBytes]byte) }}

// capture copies a task's standard output and error to its log.
type capture struct {
	stdout, stderr pipe
	log            *logs.Source
	wantsResult    bool
	result         []byte
	pumps          sync.WaitGroup
	guarded        func(func()) func()
}

type pipe struct{ read, write *os.File }

func newCapture(log *logs.Source, wantsResult bool) (_ *capture, err error) {
	c := &capture{log: log, wantsResult: wantsResult}
	if c.stdout.read, c.stdout.write, err = os.Pipe(); err != nil {
		return nil, err
	}
	if c.stderr.read, c.stderr.write, err = os.Pipe(); err != nil {
		return nil, errors.Join(err, c.stdout.read.Close(), c.stdout.write.Close())
	}
	return c, nil
}

// begin starts copying. It must be called after the task has got its own ends of the pipes. guarded is the task's.
func (c *capture) begin(mask *redact.Mask, guarded func(func()) func()) {
	c.guarded = guarded
	c.pumps.Go(guarded(func() { c.copy(c.stdout, false, mask) }))
	c.pumps.Go(guarded(func() { c.copy(c.stderr, true, mask) }))
}

// copy masks one stream and adds it to the log. It also keeps the start of standard output, unmasked, as the result.
func (c *capture) copy(from pipe, stderr bool, mask *redact.Mask) {
	stream := &logStream{log: c.log, stderr: stderr, guarded: c.guarded, masked: redact.Stream{Mask: mask}}
	defer stream.end()
	from.pump(func(data []byte) {
		stream.add(data)
		if c.wantsResult && !stderr {
			// Two more bytes show that the limit is exceeded even without the last newline.
			room := limits.ParameterBytes.Max + 2 - len(c.result)
			c.result = append(c.result, data[:min(len(data), room)]...)
		}
	})
}

// logStream takes one stream of a container to its log, masked, and shows a line that stays unfinished.
type logStream struct {
	log     *logs.Source
	stderr  bool
	guarded func(func()) func()

	mu     sync.Mutex
	masked redact.Stream
	// timer calls show. due is set while it runs.
	timer *time.Timer
	due   bool
}

func (s *logStream) add(data []byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.log.Add(s.stderr, s.masked.Next(data))
	newline := bytes.LastIndexByte(data, '\n')
	if newline >= 0 {
		s.stopTimer()
	}
	if newline < len(data)-1 && !s.due {
		s.timer, s.due = time.AfterFunc(unfinishedDelay, s.guarded(s.show)), true
	}
}

func (s *logStream) stopTimer() {
	if s.due {
		s.timer.Stop()
		s.due = false
	}
}

func (s *logStream) show() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.due {
		s.stopTimer()
		s.log.ShowUnfinished(s.stderr, s.masked.Peek())
	}
}

func (s *logStream) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopTimer()
	if rest := s.masked.End(); len(rest) > 0 {
		s.log.Add(s.stderr, rest)
	}
}

// finish reads what is left in the pipes and returns the result. It does not wait for a stray process that holds them open.
func (c *capture) finish() string {
	for _, p := range []pipe{c.stdout, c.stderr} {
		_ = p.read.SetReadDeadline(time.Unix(1, 0)) // It fails if the pump has reached the end.
	}
	c.pumps.Wait()
	c.log.End()
	return string(bytes.TrimSuffix(c.result, []byte("\n")))
}

// pump passes on what is written to the pipe, until all writers have closed it or finish is called.
func (p pipe) pump(add func([]byte)) {
	_ = p.write.Close() // The task has its own copy, and this one would keep the pipe from ever ending.
	defer p.read.Close()
	raw, err := p.read.SyscallConn()
	if err != nil {
		return
	}
	// A buffer is borrowed for each read, so that a silent task holds none.
	read := func(fd uintptr) (int, error) {
		buffer := readBuffers.Get().(*[readBytes]byte)
		defer readBuffers.Put(buffer)
		n, err := syscall.Read(int(fd), buffer[:])
		if n > 0 {
			add(buffer[:n])
		}
		return n, err
	}
	for err == nil {
		n := 0
		err = raw.Read(func(fd uintptr) (done bool) {
			var err error
			n, err = read(fd)
			return !errors.Is(err, syscall.EAGAIN)
		})
		if err == nil && n <= 0 {
			return
		}
	}
	// The deadline that finish sets has passed. What the pipe holds by now is still read, but no more.
	_ = raw.Control(func(fd uintptr) {
		for n, left := 1, pipeBytes; n > 0 && left > 0; left -= n {
			n, _ = read(fd) // An empty pipe gives -1.
		}
	})
}
