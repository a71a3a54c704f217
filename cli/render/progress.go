package render

import (
	"io"
	"maps"
	"slices"
	"sync"
	"time"
)

// progressEvery is the least time between two lines about one piece of work, where lines cannot be redrawn.
const progressEvery = 2 * time.Second

// Progress shows how far several named pieces of work have got. It is safe for concurrent use.
type Progress struct {
	screen *Screen

	mu      sync.Mutex
	texts   map[string]string
	printed map[string]time.Time
}

// NewProgress takes the arguments of NewScreen.
func NewProgress(out io.Writer, style func() Style) *Progress {
	return &Progress{screen: NewScreen(out, style), texts: map[string]string{}, printed: map[string]time.Time{}}
}

// Set replaces what is shown for a name.
func (p *Progress) Set(name, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.texts[name] = name + ": " + text
	if p.screen.Live() {
		p.show()
	} else if time.Since(p.printed[name]) >= progressEvery {
		p.printed[name] = time.Now()
		p.screen.Print(OneLine(p.texts[name]))
	}
}

// End stops showing a name.
func (p *Progress) End(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.texts, name)
	delete(p.printed, name)
	p.show()
}

// Close leaves the terminal to other output.
func (p *Progress) Close() { p.screen.Clear() }

func (p *Progress) show() {
	texts := slices.Sorted(maps.Values(p.texts))
	p.screen.Show(func(style Style, _ time.Time) (lines []string) {
		for _, text := range texts {
			if style.Height == 0 || len(lines) < style.Height-1 {
				lines = append(lines, style.line(plain(text)))
			}
		}
		return lines
	})
}
