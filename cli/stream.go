package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

// stream is standard output or standard error.
type stream struct {
	out io.Writer
	// broken, if set, is told of a failed write, so that no command need check its own.
	broken func(error)
}

func (s *stream) Write(p []byte) (int, error) {
	n, err := s.out.Write(p)
	if err != nil && s.broken != nil {
		s.broken(err)
	}
	return n, err
}

func (s *stream) style() render.Style { return render.Detect(s.out) }

// page is the style for text that may scroll.
func (s *stream) page() render.Style {
	style := s.style()
	style.Height = 0
	return style
}

func (s *stream) print(lines ...string) {
	if len(lines) > 0 {
		fmt.Fprintln(s, strings.Join(lines, "\n"))
	}
}

// say writes a labelled message to standard error.
func (a *app) say(color render.Color, label, format string, args ...any) {
	a.stderr.print(a.stderr.style().Paint(color, label+":") + " " + render.Printable(fmt.Sprintf(format, args...)))
}

func (a *app) warnf(format string, args ...any) { a.say(render.Yellow, "warning", format, args...) }
func (a *app) notef(format string, args ...any) { a.say(render.Cyan, "note", format, args...) }

func (a *app) clientOf(w *api.Workflow) *api.Client {
	return a.client.InNamespace(w.Metadata.Namespace)
}
