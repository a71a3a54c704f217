package cli

import (
	"bufio"
	"strings"

	"github.com/weirflow/weir/api"
	"github.com/weirflow/weir/cli/render"
)

// logOutput writes logs where nothing can be redrawn. An unfinished line is written as it grows, so one task's log comes out as it
// would if read afterwards. If another line has to come between, the unfinished one is ended, and is written again once it is whole.
// It ignores errors, since the stream under it reports its own.
type logOutput struct {
	*bufio.Writer
	style      render.Style
	timestamps bool
	// open is the unfinished line that the output ends with, if any.
	open *api.LogLine
	// begun has the streams whose unfinished lines have been written in part.
	begun map[logStream]bool
}

type logStream struct{ step, stream string }

func streamOf(line api.LogLine) logStream { return logStream{line.Step, line.Stream} }

func (o *logOutput) add(line api.LogLine) {
	stream := streamOf(line)
	switch {
	case line.Unfinished && line.Text == "":
		// What has been written cannot be taken back.
		delete(o.begun, stream)
		return
	case o.open != nil && streamOf(*o.open) == stream && strings.HasPrefix(line.Text, o.open.Text):
		_, _ = o.WriteString(line.Text[len(o.open.Text):])
	case line.Unfinished && (o.begun[stream] || o.style.Terminal):
		// Two progress bars take turns, and each turn would otherwise repeat all the earlier states.
		o.endLine()
		line.Text = line.LastState()
		_, _ = o.WriteString(o.style.Log(line, o.timestamps) + "\n")
		return
	default:
		o.endLine()
		_, _ = o.WriteString(o.style.Log(line, o.timestamps))
	}
	if line.Unfinished {
		o.open, o.begun[stream] = new(line), true
		return
	}
	o.open = nil
	delete(o.begun, stream)
	_ = o.WriteByte('\n')
}

func (o *logOutput) endLine() {
	if o.open != nil {
		o.open = nil
		_ = o.WriteByte('\n')
	}
}

func (o *logOutput) flush() { _ = o.Flush() }

func (o *logOutput) close() {
	o.endLine()
	o.flush()
}
