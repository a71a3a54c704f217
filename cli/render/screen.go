package render

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/weirflow/weir/api"
)

const (
	redrawEvery = 100 * time.Millisecond
	// maxPendingBytes is how much printed text may wait for the next redraw.
	maxPendingBytes = 64 << 10
)

// Frame draws the live part of a screen, within the style's width and height.
type Frame func(style Style, now time.Time) []string

// Screen prints lines, and on a terminal keeps a frame redrawn below them. It is safe for concurrent use.
type Screen struct {
	out   io.Writer
	style func() Style
	live  bool

	mu      sync.Mutex
	frame   Frame
	drawn   []string
	pending bytes.Buffer
	// unfinished are the lines of logs that are drawn above the frame; see Log.
	unfinished []api.LogLine
	// ticker runs while there is a frame, so that durations move between changes.
	ticker *time.Timer
}

// NewScreen returns a screen on out. style is asked before each redraw, since a window can change its size.
func NewScreen(out io.Writer, style func() Style) *Screen {
	return &Screen{out: out, style: style, live: style().Terminal}
}

// Live reports whether frames are drawn at all.
func (s *Screen) Live() bool { return s.live }

// Print adds lines above the frame.
func (s *Screen) Print(lines ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, line := range lines {
		s.pending.WriteString(line)
		s.pending.WriteByte('\n')
	}
	if s.frame == nil || s.pending.Len() > maxPendingBytes {
		s.draw(s.frame)
	}
}

// Aside hides the frame while write prints to the same terminal by another way, such as standard error.
func (s *Screen) Aside(write func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw(nil)
	write()
	s.draw(s.frame)
}

// Show replaces the frame. All but the first appear at the next redraw.
func (s *Screen) Show(frame Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.show(frame)
}

func (s *Screen) show(frame Frame) {
	if !s.live {
		return
	}
	s.frame = frame
	if s.ticker == nil {
		s.ticker = time.AfterFunc(redrawEvery, s.tick)
		s.draw(frame)
	}
}

// Clear takes the frame away for good, and writes what was waiting.
func (s *Screen) Clear() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ticker != nil {
		s.ticker.Stop()
	}
	s.frame, s.ticker = nil, nil
	s.draw(nil)
}

func (s *Screen) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ticker != nil {
		s.draw(s.frame)
		s.ticker.Reset(redrawEvery)
	}
}

// draw erases the old frame and writes the pending lines and the new one, in one write so that nothing flickers.
func (s *Screen) draw(frame Frame) {
	var lines []string
	if frame != nil {
		// The cursor needs a line too, and what has scrolled away cannot be erased.
		style := s.style()
		style.Height = max(style.Height-1, 1)
		lines = append(style.unfinishedRows(s.unfinished), frame(style, time.Now())...)
		lines = lines[max(0, len(lines)-style.Height):]
	}
	if s.pending.Len() == 0 && slices.Equal(lines, s.drawn) {
		return
	}
	var b bytes.Buffer
	if len(s.drawn) > 0 {
		fmt.Fprintf(&b, "\r\x1b[%dA\x1b[J", len(s.drawn))
	}
	_, _ = s.pending.WriteTo(&b)
	for _, line := range lines {
		b.WriteString(line + "\n")
	}
	s.drawn = lines
	// Whoever supplied the writer watches it for failure.
	_, _ = s.out.Write(b.Bytes())
}
